"""How Django and allauth learn who may do what."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from django.http import HttpRequest

from scanledger.accounts.roles import PERMISSIONS


class RoleBackend(AuthenticationBackend):  # type: ignore[misc]
    def get_all_permissions(self, user: Any, obj: object = None) -> set[str]:
        return {name for role in user.roles for name in PERMISSIONS[role]} if user.is_active else set()


class ClosedSignUp(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False
