"""Fitting Django and allauth to this site: roles, no sign-up, and plain forms."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from allauth.account.forms import ChangePasswordForm, LoginForm
from django.db import transaction
from django.http import HttpRequest

from receipts import ledger
from receipts.actors import Actor, Narrowing
from scanledger.accounts.roles import NARROWED, PERMISSIONS, READ_ONLY


class RoleBackend(AuthenticationBackend):  # type: ignore[misc]
    def get_all_permissions(self, user: Any, obj: object = None) -> set[str]:
        if not user.is_active:
            return set()
        held = {name for role in user.roles for name in PERMISSIONS[role]}
        if user.narrowing.read_only:
            return held & READ_ONLY
        return held if user.narrowing == Narrowing() else held & NARROWED


class ClosedSignUp(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, request: HttpRequest, level: int, template: str = "", *args: Any, **options: Any) -> None:
        if not template.endswith(("logged_in.txt", "logged_out.txt")):  # The page itself shows both.
            super().add_message(request, level, template, *args, **options)


class SignInForm(LoginForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for field in self.fields.values():
            field.help_text = ""
            field.widget.attrs.pop("placeholder", None)
        self.fields["login"].widget.attrs["autofocus"] = not self.is_bound


class PasswordForm(ChangePasswordForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for field in self.fields.values():
            field.label, field.help_text = field.label.capitalize(), ""
            field.widget.attrs.pop("placeholder", None)
        self.fields["password1"].help_text = "At least 8 characters, and not a common password."

    @transaction.atomic
    def save(self) -> None:
        super().save()
        ledger.append(Actor(self.user, "page"), "user.password_set", f"user:{self.user.username}")
