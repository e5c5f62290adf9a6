"""Single sign-on.

The provider says who someone is; only an administrator says which user that is, and their roles.
"""

from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from requests import RequestException

from scanledger.accounts.models import User

_FAILED = (
    "The provider did not sign you in. Try again, or ask an administrator to check its settings."
)


def _refusal(request: HttpRequest, why: str, status: int) -> HttpResponse:
    return render(request, "account/sso_refused.html", {"why": why}, status=status)


class KnownPeopleOnly(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """An address counts only if the provider has verified it, since some let
        people type any.
        """
        subject = sociallogin.account.uid
        verified = [one.email for one in sociallogin.email_addresses if one.verified]
        user = User.objects.filter(sso_identity=subject).first()
        for address in verified:
            user = user or User.objects.filter(sso_identity__iexact=address).first()
        if user is None:
            why = (
                f"No user here signs in as {next(iter(verified), subject)}. "
                "Ask an administrator to add you with that."
            )
            raise ImmediateHttpResponse(_refusal(request, why, 403))
        sociallogin.user = user
        sociallogin.state["process"] = "login"

    def on_authentication_error(self, request: HttpRequest, *_: Any, **__: Any) -> NoReturn:
        raise ImmediateHttpResponse(_refusal(request, _FAILED, 401))


def _reaching_the_provider(view: Any) -> Any:
    @login_not_required
    def guarded(request: HttpRequest, provider_id: str) -> HttpResponse:
        try:
            return view(request, provider_id)  # type: ignore[no-any-return]
        except RequestException:
            return _refusal(
                request, "The provider cannot be reached. Try again, or tell an administrator.", 502
            )

    return guarded


start, callback = map(_reaching_the_provider, (views.login, views.callback))
