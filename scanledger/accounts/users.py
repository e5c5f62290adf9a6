"""Creating and changing users."""

from collections.abc import Iterable

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction

from receipts import ledger
from receipts.actors import Actor, Conflict
from scanledger.accounts.groups import find_or_add
from scanledger.accounts.models import User
from scanledger.accounts.roles import ROLES
from scanloop.errors import Refusal


@transaction.atomic
def save_user(
    actor: Actor,
    name: str,
    roles: Iterable[str] | None,
    password: str | None = None,
    email: str | None = None,
    groups: Iterable[str] | None = None,
    sso_identity: str | None = None,
) -> User:
    """Sets what is given, and keeps the rest. With no password, a new user can use only tokens."""
    actor.require_or_command("accounts.manage")
    ledger.lock()  # So that two changes to one user take turns.
    user = User.objects.filter(username__iexact=name).first()
    if user is None:
        if roles is None:
            raise Refusal(f"There is no user {name!r}. To create one, give a role.")
        user = User(username=name)
        user.set_unusable_password()
    if roles is not None:
        user.roles = [role for role in ROLES if role in set(roles)]
    if user == actor.person and "admin" not in user.roles:
        raise Refusal("You cannot take the admin role from yourself. Another administrator can.", "roles")
    try:
        User._meta.get_field("username").clean(name, user)
    except ValidationError:
        raise Refusal("A user's name is up to 150 letters, digits and @ . + - _.", "name") from None
    if password is not None:
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise Refusal(" ".join(error.messages)) from None
        user.set_password(password)
    if email is not None:
        user.email = _address(email)
    if sso_identity is not None:
        user.sso_identity = _identity(user, sso_identity)
    user.save()
    if groups is not None:
        user.groups.set(find_or_add(actor, name) for name in groups if name)
    detail = {"roles": user.roles, "groups": sorted(user.groups.values_list("name", flat=True))}
    signing_in = {"password_set": password is not None, "sso_identity": user.sso_identity}
    ledger.append(actor, "user.saved", user.subject, **detail, **signing_in)
    return user


def _identity(user: User, identity: str) -> str | None:
    if not (identity.isprintable() and len(identity) <= 255):
        raise Refusal("An identity is one line of up to 255 characters.", "sso_identity")
    if other := User.objects.filter(sso_identity__iexact=identity).exclude(pk=user.pk).first():
        raise Conflict(f"{other.username} already signs in as that. Clear it there first.", "sso_identity")
    return identity or None


@transaction.atomic
def set_active(actor: Actor, user: User, active: bool) -> None:
    """A user is never deleted, since the ledger names them. Switching off ends sign-ins, and suspends tokens."""
    actor.require_or_command("accounts.manage")
    if user == actor.person:
        raise Refusal("You cannot switch yourself off. Another administrator can.")
    if User.objects.filter(pk=user.pk, is_active=not active).update(is_active=active):
        user.is_active = active
        theirs = [one.pk for one in Session.objects.iterator() if one.get_decoded().get(SESSION_KEY) == str(user.pk)]
        Session.objects.filter(pk__in=theirs).delete()
        ledger.append(actor, "user.switched_on" if active else "user.switched_off", user.subject)


@transaction.atomic
def set_own_email(actor: Actor, email: str) -> None:
    User.objects.filter(pk=actor.person.pk).update(email=_address(email))
    ledger.append(actor, "user.email_set", actor.person.subject)


def _address(email: str) -> str:
    try:
        return str(User._meta.get_field("email").clean(email, None))
    except ValidationError:
        raise Refusal("Give one address, such as name@example.com.", "email") from None


def find_user(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first()
    if user is None:
        raise Refusal(f"There is no user {name!r}. Create one with: scanledger user NAME --role ROLE")
    if not user.is_active:
        raise Refusal(f"{user.username} is switched off. Let them in with: scanledger user NAME --switch-on")
    return user
