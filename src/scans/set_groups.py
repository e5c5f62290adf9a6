"""Limiting an ID set to groups.

A set is among its own origins, so all that comes of it is as closed as it is.
"""

from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db import transaction

from receipts import ledger
from scanbase.actors import Actor, Conflict, Narrowing
from scanbase.audiences import Audience, require_member
from scanloop.errors import Refusal, suggest
from scans.models import NamedSet


def _is_in_charge(person: Any, named: NamedSet) -> bool:
    """Not any operator: the groups open or close other people's contracts too."""
    if person.narrowing != Narrowing():
        return False
    is_theirs = named.created_by_id == person.pk and person.has_perm("scans.operate")
    return bool(is_theirs or person.has_perm("scans.register_tools"))


def require_changer(actor: Actor, named: NamedSet) -> None:
    if not _is_in_charge(actor.person, named):
        raise PermissionDenied(
            "Only the operator who made an ID set, or an administrator, can change its groups, "
            "and not with a narrowed token."
        )
    require_member(actor.person, named.origin)


def may_change(person: Any, named: NamedSet) -> bool:
    try:
        require_changer(Actor(person, "page"), named)
    except PermissionDenied:
        return False
    return named.can_be_limited


@transaction.atomic
def change(actor: Actor, named: NamedSet, groups: Collection[str]) -> None:
    """They apply to all of the set's history. With none, it is open to every user."""
    ledger.lock()  # Before the checks, so that they see a change that has just been made.
    require_changer(actor, named)
    if groups and not named.can_be_limited:
        raise Conflict(
            "This set is from an earlier release, which did not record what came of it. "
            "Make the set again, with groups.",
            "groups",
        )
    limit(actor, named, groups)


def limit(actor: Actor, named: NamedSet, groups: Collection[str]) -> None:
    """Call it inside a transaction."""
    ledger.lock()  # Removing a group takes it too.
    names = sorted(set(groups))
    audience = Audience.objects.filter(tool_name=named.origin)
    if names == (audience.values_list("groups", flat=True).first() or []):
        return
    check(actor.person, names)
    audience.delete()
    if names:
        Audience.objects.create(tool_name=named.origin, groups=names)
    ledger.append(actor, "id_set.groups_set", f"id_set:{named.pk}", groups=names)


def check(person: Any, names: list[str]) -> None:
    known = list(Group.objects.values_list("name", flat=True))
    for name in names:
        if name not in known:
            raise Refusal(f"There is no group {name!r:.80}. {suggest(name, known)}", "groups")
    if names and not person.groups.filter(name__in=names).exists():
        raise Refusal(
            "You are in none of these groups, so you could not see the set. Add one of yours.",
            "groups",
        )
