"""Creating and changing users."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from receipts import ledger
from receipts.proofs import sha256
from scanbase.actors import Actor, Conflict
from scanledger.accounts import lockouts, tokens
from scanledger.accounts.groups import find_or_add
from scanledger.accounts.models import User
from scanledger.accounts.roles import ROLES
from scanledger.accounts.stale import Stale
from scanloop.errors import Refusal
from scanloop.records.values import canonical_json


class _Access(NamedTuple):
    """What an administrator sets, as it stands."""

    email: str
    sso_identity: str | None
    roles: list[str]
    groups: list[str]

    @classmethod
    def of(cls, user: User) -> Self:
        groups = sorted(user.groups.values_list("name", flat=True)) if user.pk else []
        return cls(user.email, user.sso_identity, user.roles, groups)


def fingerprint(user: User) -> str:
    """It changes whenever something that their form shows does."""
    return sha256(canonical_json(list(_Access.of(user))))


@transaction.atomic
def add_user(actor: Actor, name: str, **details: Any) -> User:
    """As `save_user`, but it refuses a name that is taken."""
    actor.require_or_command("accounts.manage")
    ledger.lock()  # Or the second of two who add one name would change the first's user.
    if User.objects.filter(username__iexact=name).exists():
        raise Conflict("There is already a user with this name.", "name")
    return save_user(actor, name, **details)


def require_a_password(user: User) -> None:
    """Someone with only single sign-on must not gain a way in that the provider cannot close."""
    if not user.has_usable_password():
        raise PermissionDenied(
            "You have no password. An administrator can give you a link to choose one."
        )


@transaction.atomic
def save_user(
    actor: Actor,
    name: str,
    roles: Iterable[str] | None,
    password: str | None = None,
    email: str | None = None,
    groups: Iterable[str] | None = None,
    sso_identity: str | None = None,
    seen: str = "",
) -> User:
    """Sets what is given, and keeps the rest. With no password, a new user can use only tokens.

    `seen` is the user's fingerprint when a form was opened, so that it undoes no later change.
    """
    actor.require_or_command("accounts.manage")
    ledger.lock()  # So that two changes to one user take turns.
    user = User.objects.filter(username__iexact=name).first()
    if user is None:
        if roles is None:
            raise Refusal(f"There is no user {name!r}. To create one, give a role.")
        user = User(username=name)
        user.set_unusable_password()
    if seen and seen != fingerprint(user):
        raise Stale(user.username)
    before = _Access.of(user)
    if roles is not None:
        user.roles = [role for role in ROLES if role in set(roles)]
    if user == actor.person and "admin" not in user.roles:
        raise Refusal(
            "You cannot take the admin role from yourself. Another administrator can.", "roles"
        )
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
    _record(actor, user, before, password_set=password is not None)
    if password is not None:
        follow_new_password(actor, user)
    if user.sso_identity != before.sso_identity:
        tokens.revoke_made_by_others(actor, user)
        if before.sso_identity and user != actor.person:
            _sign_out(user)
    return user


def _record(actor: Actor, user: User, before: _Access, *, password_set: bool) -> None:
    after = _Access.of(user)
    ledger.append(
        actor,
        "user.saved",
        user.subject,
        roles=after.roles,
        groups=after.groups,
        groups_left=sorted(set(before.groups) - set(after.groups)),
        password_set=password_set,
        sso_identity=after.sso_identity,
        sso_cleared=bool(before.sso_identity and not after.sso_identity),
    )
    if after.email != before.email:
        _record_email(actor, user, after.email)


def _record_email(actor: Actor, user: User, email: str) -> None:
    """Without the address, since nothing can be erased from the ledger."""
    own = user == actor.person
    ledger.append(actor, "user.email_set", user.subject, own=own, cleared=not email)


def follow_new_password(actor: Actor, user: User) -> None:
    tokens.revoke_made_by_others(actor, user)
    lockouts.lift_for_password(user)


def _sign_out(user: User) -> None:
    sessions = Session.objects.iterator()
    theirs = [one.pk for one in sessions if one.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()


def _identity(user: User, identity: str) -> str | None:
    if not (identity.isprintable() and len(identity) <= 255):
        raise Refusal("An identity is one line of up to 255 characters.", "sso_identity")
    other = User.objects.filter(sso_identity__iexact=identity).exclude(pk=user.pk).first()
    if other:
        raise Conflict(
            f"{other.username} already signs in as that. Clear it there first.", "sso_identity"
        )
    return identity or None


@transaction.atomic
def set_active(actor: Actor, user: User, active: bool) -> None:
    """A user is never deleted, since the ledger names them.

    Switching off ends their sign-ins, tokens and password link for good. Switching on does too, for
    those that an earlier version only suspended.
    """
    actor.require_or_command("accounts.manage")
    if user == actor.person:
        raise Refusal("You cannot switch yourself off. Another administrator can.")
    ledger.lock()
    user.refresh_from_db(fields=["is_active", "password"])
    if user.is_active == active:
        return
    user.is_active = active
    if not user.has_usable_password():
        user.set_unusable_password()  # A link is signed over this random text, so this voids it.
    user.save(update_fields=["is_active", "password"])
    _sign_out(user)
    ledger.append(actor, "user.switched_on" if active else "user.switched_off", user.subject)
    tokens.revoke_all(actor, user)


@transaction.atomic
def set_own_email(actor: Actor, email: str) -> None:
    email = _address(email)
    ledger.lock()
    if User.objects.filter(pk=actor.person.pk).exclude(email=email).update(email=email):
        _record_email(actor, actor.person, email)


def _address(email: str) -> str:
    try:
        return str(User._meta.get_field("email").clean(email, None))
    except ValidationError:
        raise Refusal("Give one address, such as name@example.com.", "email") from None


def find_user(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first()
    if user is None:
        raise Refusal(
            f"There is no user {name!r}. Create one with: scanledger user NAME --role ROLE"
        )
    if not user.is_active:
        raise Refusal(
            f"{user.username} is switched off. Let them in with: scanledger user NAME --switch-on"
        )
    return user
