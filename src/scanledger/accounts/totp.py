"""Codes from an authenticator app. Anyone may set one up, and the roles in TOTP_ROLES must."""

from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.account.utils import get_next_redirect_url
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.base.forms import AuthenticateForm, ReauthenticateForm
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.views import ActivateTOTPView, DeactivateTOTPView
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from receipts import ledger
from scanbase.actors import Actor
from scanbase.web.forms import go_to
from scanledger.accounts import lockouts
from scanledger.accounts.backend import Plain, has_just_signed_in
from scanledger.accounts.models import User
from scanloop.errors import Refusal
from scanloop.secrets import Vault

_SET_UP_HERE = "totp_set_up"
_OPEN_MEANWHILE = {
    "mfa_activate_totp",
    "mfa_reauthenticate",
    "account_reauthenticate",
    "account_logout",
}


def is_required(user: User) -> bool:
    return bool(set(user.roles) & set(settings.TOTP_ROLES))


def is_set_up(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user).exists())


@transaction.atomic
def reset(actor: Actor, user: User) -> None:
    actor.require_or_command("accounts.manage")
    if Authenticator.objects.filter(user=user).delete()[0]:
        ledger.append(actor, "user.totp_removed", user.subject)
    lockouts.lift_for_codes(user)


class CodeRequired(MiddlewareMixin):
    """A sign-in from before the code was required, or before it was set up elsewhere, has not given
    one.
    """

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        user = request.user
        match = request.resolver_match
        if not (
            getattr(view, "login_required", True) and isinstance(user, User) and is_required(user)
        ):
            return None
        if match and (match.namespace == "api" or match.url_name in _OPEN_MEANWHILE):
            return None
        if not is_set_up(user):
            step = "mfa_activate_totp"
        elif _SET_UP_HERE in request.session or any(
            one["method"] == "mfa" for one in get_authentication_records(request, user)
        ):
            return None
        else:
            step = "mfa_reauthenticate"
        plain_visit = request.method == "GET" and "HX-Request" not in request.headers
        return go_to(
            request, redirect_to_login(request.get_full_path() if plain_visit else "/", step).url
        )


class LockedSecrets(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return Vault(settings.SECRET_KEY, "totp").encrypt({"secret": text})

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return Vault(settings.SECRET_KEY, "totp").decrypt(encrypted_text)["secret"]
        except Refusal:  # The secret key has changed.
            raise self.validation_error("incorrect_code") from None

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not is_required(authenticator.user)


class _Code(Plain):
    labels = {"code": "Code"}
    hints = {"code": "The six digits that your authenticator app shows for Scanledger."}


class CodeForm(_Code, AuthenticateForm):  # type: ignore[misc]
    pass


class CodeAgainForm(_Code, ReauthenticateForm):  # type: ignore[misc]
    pass


class _FirstCodeForm(_Code, ActivateTOTPForm):  # type: ignore[misc]
    pass


class SetUp(ActivateTOTPView):  # type: ignore[misc]
    form_class = _FirstCodeForm

    def dispatch(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        """Someone with no password to confirm proves who they are by signing in again."""
        if not (Actor.of(request).person.has_usable_password() or has_just_signed_in(request)):
            logout(request)
            return redirect_to_login(request.path)
        return super().dispatch(request, *args, **options)

    def get_success_url(self) -> str:
        return str(get_next_redirect_url(self.request) or super().get_success_url())

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        response = super().form_valid(form)
        self.request.session[_SET_UP_HERE] = True
        ledger.append(Actor.of(self.request), "user.totp_set_up", self.request.user.subject)
        return response


class Remove(DeactivateTOTPView):  # type: ignore[misc]
    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        response = super().form_valid(form)
        ledger.append(Actor.of(self.request), "user.totp_removed", self.request.user.subject)
        return response
