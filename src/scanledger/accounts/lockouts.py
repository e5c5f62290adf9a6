"""Too many wrong passwords or codes lock a user out for some minutes. A reset lifts that."""

from contextlib import suppress
from functools import partial

from allauth.account import app_settings
from allauth.core.internal import ratelimit
from django.db import transaction
from django.http import HttpRequest
from redis import RedisError

from scanledger.accounts.models import User

_ACTION = "login_failed"


def password_key(username: str) -> str:
    """allauth's own key holds the Host header, so each spelling of the host would count apart."""
    return f"password:{username.lower()}"


def lift_for_password(user: User, request: HttpRequest | None = None) -> None:
    """With their own request, the count for the address that they come from is cleared too."""
    transaction.on_commit(partial(_clear, password_key(user.username), request))


def lift_for_codes(user: User) -> None:
    transaction.on_commit(partial(_clear, f"mfa-auth-user-{user.pk}", None))  # allauth's key.


def _clear(key: str, request: HttpRequest | None) -> None:
    rates = app_settings.RATE_LIMITS[_ACTION].split(",")
    if request is None:
        rates = [rate for rate in rates if rate.endswith("/key")]
    config = {_ACTION: ",".join(rates)}
    with suppress(RedisError):  # The reset stands, and the count runs out by itself.
        ratelimit.clear(request, app="allauth.account", action=_ACTION, config=config, key=key)
