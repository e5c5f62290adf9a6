"""Groups, to which a tool or an ID set can be limited. Those name them, so none is renamed."""

from collections import Counter
from collections.abc import Collection, Iterable

from django.contrib.auth.models import Group
from django.db import transaction

from receipts import ledger
from receipts.proofs import sha256
from scanbase.actors import Actor, Conflict
from scanbase.audiences import SET_PREFIX, Audience, origin_of_set
from scanledger.accounts.models import User
from scanledger.accounts.stale import Stale
from scanloop.errors import Refusal
from scanloop.records.values import canonical_json
from scans.models import NamedSet


def find_or_add(actor: Actor, name: str) -> Group:
    return Group.objects.filter(name__iexact=name).first() or add(actor, name)


@transaction.atomic
def add(actor: Actor, name: str) -> Group:
    actor.require_or_command("accounts.manage")
    if not (name.isprintable() and name == name.strip() and len(name) <= 150):
        raise Refusal(
            "A group's name is one line of up to 150 characters, with no space at either end.",
            "name",
        )
    ledger.lock()
    if Group.objects.filter(name__iexact=name).exists():
        raise Conflict("There is already a group with this name.", "name")
    ledger.append(actor, "group.added", f"group:{name}")
    return Group.objects.create(name=name)


def _member_names(group: Group) -> list[str]:
    return sorted(group.user_set.values_list("username", flat=True))


def fingerprint(group: Group) -> str:
    return sha256(canonical_json(_member_names(group)))


@transaction.atomic
def set_members(actor: Actor, group: Group, members: Collection[User], seen: str = "") -> None:
    """`seen` is the group's fingerprint when a form was opened, so it undoes no later change."""
    actor.require("accounts.manage")
    ledger.lock()
    if seen and seen != fingerprint(group):
        raise Stale(group.name)
    before = _member_names(group)
    group.user_set.set(members)
    after = _member_names(group)
    taken_out = sorted(set(before) - set(after))
    subject = f"group:{group.name}"
    ledger.append(actor, "group.members_set", subject, members=after, taken_out=taken_out)


def tool_counts() -> Counter[str]:
    """How many tools are limited to each group, by its name."""
    return _counts(Audience.objects.exclude(tool_name__startswith=SET_PREFIX))


def set_counts() -> Counter[str]:
    """The same for ID sets. A deleted set leaves its audience behind, which does not count."""
    origins = NamedSet.objects.values_list(origin_of_set("id_set_id"))
    return _counts(Audience.objects.filter(tool_name__in=origins))


def _counts(audiences: Iterable[Audience]) -> Counter[str]:
    return Counter(name for audience in audiences for name in set(audience.groups))


@transaction.atomic
def remove(actor: Actor, group: Group) -> None:
    actor.require("accounts.manage")
    ledger.lock()
    if tool_counts()[group.name]:
        raise Conflict("A tool is limited to this group. Take the group from the tool first.")
    if set_counts()[group.name]:
        raise Conflict("An ID set is limited to this group. Take the group from the set first.")
    taken_out = _member_names(group)
    group.delete()
    ledger.append(actor, "group.removed", f"group:{group.name}", taken_out=taken_out)
