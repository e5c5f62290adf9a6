"""Creating and changing users."""

from collections.abc import Iterable

from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from receipts import ledger
from receipts.actors import Actor
from scanledger.accounts.models import User
from scanledger.accounts.roles import ROLES
from scanloop.errors import Refusal


@transaction.atomic
def save_user(
    actor: Actor,
    name: str,
    roles: Iterable[str],
    password: str | None = None,
    email: str | None = None,
    groups: Iterable[str] | None = None,
) -> User:
    """Sets exactly these roles, and any groups given. With no password, a new user can use only tokens."""
    user = User.objects.filter(username__iexact=name).first()
    if user is None:
        user = User(username=name)
        user.set_unusable_password()
    user.roles = [role for role in ROLES if role in set(roles)]
    try:
        User._meta.get_field("username").clean(name, user)
    except ValidationError:
        raise Refusal("A user's name is up to 150 letters, digits and @ . + - _.") from None
    if password is not None:
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise Refusal(" ".join(error.messages)) from None
        user.set_password(password)
    if email is not None:
        user.email = _address(email)
    user.save()
    if groups is not None:
        user.groups.set(map(_group, filter(None, groups)))
    detail = {"roles": user.roles, "groups": sorted(user.groups.values_list("name", flat=True))}
    ledger.append(actor, "user.saved", f"user:{user.username}", **detail, password_set=password is not None)
    return user


def _group(name: str) -> Group:
    if not (name.isprintable() and name == name.strip() and len(name) <= 150):
        raise Refusal("A group's name is one line of up to 150 characters, with no space at either end.")
    return Group.objects.filter(name__iexact=name).first() or Group.objects.create(name=name)


@transaction.atomic
def set_own_email(actor: Actor, email: str) -> None:
    User.objects.filter(pk=actor.person.pk).update(email=_address(email))
    ledger.append(actor, "user.email_set", f"user:{actor.person.username}")


def _address(email: str) -> str:
    try:
        return str(User._meta.get_field("email").clean(email, None))
    except ValidationError:
        raise Refusal("Give one address, such as name@example.com.", "email") from None


def find_user(name: str) -> User:
    user = User.objects.filter(username__iexact=name, is_active=True).first()
    if user is None:
        raise Refusal(f"There is no user {name!r}. Create one with: scanledger user NAME --role ROLE")
    return user
