"""Groups, to which a tool can be limited. A tool's versions name them, so one is never renamed."""

from collections.abc import Collection

from django.contrib.auth.models import Group
from django.db import transaction

from receipts import ledger
from receipts.actors import Actor, Conflict
from receipts.audiences import Audience
from scanledger.accounts.models import User
from scanloop.errors import Refusal


def find_or_add(actor: Actor, name: str) -> Group:
    return Group.objects.filter(name__iexact=name).first() or add(actor, name)


@transaction.atomic
def add(actor: Actor, name: str) -> Group:
    actor.require_or_command("accounts.manage")
    if not (name.isprintable() and name == name.strip() and len(name) <= 150):
        raise Refusal("A group's name is one line of up to 150 characters, with no space at either end.", "name")
    ledger.lock()
    if Group.objects.filter(name__iexact=name).exists():
        raise Conflict("There is already a group with this name.", "name")
    ledger.append(actor, "group.added", f"group:{name}")
    return Group.objects.create(name=name)


@transaction.atomic
def set_members(actor: Actor, group: Group, members: Collection[User]) -> None:
    actor.require("accounts.manage")
    ledger.lock()
    group.user_set.set(members)
    ledger.append(actor, "group.members_set", f"group:{group.name}", members=sorted(one.username for one in members))


def tools_limited_to(group: Group) -> int:
    return Audience.objects.filter(groups__contains=[group.name]).count()


@transaction.atomic
def remove(actor: Actor, group: Group) -> None:
    actor.require("accounts.manage")
    if tools_limited_to(group):
        raise Conflict("A tool is limited to this group. Take the group from the tool first.")
    group.delete()
    ledger.append(actor, "group.removed", f"group:{group.name}")
