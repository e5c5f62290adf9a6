"""Fitting Django and allauth to this site: roles, no sign-up, and plain forms."""

import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from allauth.account.authentication import get_authentication_records
from allauth.account.forms import ChangePasswordForm, LoginForm, ReauthenticateForm
from django import forms
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from receipts import ledger
from scanbase.actors import Actor, Narrowing
from scanledger.accounts import lockouts, tokens
from scanledger.accounts.roles import NARROWED, PERMISSIONS, READ_ONLY

PASSWORD_ADVICE = "At least 8 characters, and not a common password."


class RoleBackend(AuthenticationBackend):  # type: ignore[misc]
    def get_all_permissions(self, user: Any, obj: object = None) -> set[str]:
        if not user.is_active:
            return set()
        held = {name for role in user.roles for name in PERMISSIONS[role]}
        if user.narrowing.read_only:
            return held & READ_ONLY
        return held if user.narrowing == Narrowing() else held & NARROWED


def has_just_signed_in(request: HttpRequest) -> bool:
    return any(
        one["at"] > time.time() - 300 for one in get_authentication_records(request, request.user)
    )


class ClosedSignUp(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_reauthentication_required(self, *, app: str) -> bool:
        return app == "allauth.mfa" and not has_just_signed_in(self.request)

    def login(self, request: HttpRequest, user: Any) -> None:
        first_by_sso = user.last_login is None and not user.has_usable_password()
        tokens.revoke_made_by_others(Actor(user, "page"), user, commands_too=first_by_sso)
        super().login(request, user)

    def set_password(self, user: Any, password: str) -> None:
        """allauth saves every column, which would undo a change of roles made meanwhile."""
        user.set_password(password)
        ledger.lock()
        user.save(update_fields=["password"])

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        return lockouts.password_key(credentials.get("username", ""))

    def add_message(
        self, request: HttpRequest, level: int, template: str = "", *args: Any, **options: Any
    ) -> None:
        # The page itself shows these.
        if not template.endswith(("logged_in.txt", "logged_out.txt", "activated.txt")):
            super().add_message(request, level, template, *args, **options)


class Plain(forms.BaseForm):
    """Another package's form, with this site's wording and no placeholders."""

    labels: dict[str, str] = {}
    hints: dict[str, str] = {}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name, field in self.fields.items():
            field.label = self.labels.get(name, str(field.label).capitalize())
            field.help_text = self.hints.get(name, "")
            field.widget.attrs.pop("placeholder", None)
        next(iter(self.fields.values())).widget.attrs["autofocus"] = not self.is_bound


class SignInForm(Plain, LoginForm):  # type: ignore[misc]
    @property
    def offers_sso(self) -> bool:
        return bool(settings.SOCIALACCOUNT_PROVIDERS)


class PasswordAgainForm(Plain, ReauthenticateForm):  # type: ignore[misc]
    pass


class PasswordForm(Plain, ChangePasswordForm):  # type: ignore[misc]
    hints = {"password1": PASSWORD_ADVICE}

    @transaction.atomic
    def save(self) -> None:
        super().save()
        ledger.append(Actor(self.user, "page"), "user.password_set", self.user.subject)
