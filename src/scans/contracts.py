"""Saving and editing contracts."""

import uuid
from datetime import datetime
from typing import Any, TypeVar

from django.contrib.auth import get_user_model
from django.db import IntegrityError, transaction
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from receipts.models import Receipt
from scanbase.actors import Actor, Conflict
from scanbase.audiences import is_member, require_member
from scanloop.contracts.contract import Contract, Ids, Related
from scanloop.contracts.plan import Plan
from scanloop.errors import Refusal
from scanloop.records.ids import from_list
from scans import id_sets, sides, tools
from scans.models import (
    ContractVersion,
    PackSchedule,
    RegisteredTool,
    SavedContract,
    SavedPack,
    Schedule,
)
from scans.models.contracts import SEVERITIES

Limited = TypeVar("Limited", Contract, Related)


@transaction.atomic
def create(
    actor: Actor, contract: Contract, *, listed: bool = True, as_of: datetime | None = None
) -> SavedContract:
    """`as_of` is the time for examples that state none."""
    actor.require("scans.operate")
    saved = SavedContract(listed=listed)
    _add_version(actor, saved, contract, None, as_of)
    return saved


@transaction.atomic
def edit(
    actor: Actor, saved: SavedContract, contract: Contract, based_on: int | None = None
) -> SavedContract:
    """Makes a new version, unless nothing changed. Runs keep the version that they started with."""
    actor.require("scans.operate")
    # Before the contract, as an edit of a pack locks them.
    of_packs = PackSchedule.objects.filter(pack__in=SavedPack.objects.holding(saved))
    list(of_packs.order_by("pk").select_for_update(no_key=True))
    saved = SavedContract.objects.select_for_update(no_key=True).get(pk=saved.pk)
    require_member(actor.person, *saved.tool_names)
    saved.require_in_use()
    saved.require_current(based_on)
    if saved.current.definition.accepting_needs_review and not contract.accepting_needs_review:
        _require_administrator(actor)
    if contract.tool != saved.tool.name and saved.tool.current.definition.is_limited:
        raise Refusal(
            "Its tool is limited to groups, and so are its versions so far. Write a new contract.",
            "tool",
        )
    contract = with_its_set(saved, contract)
    if saved.differs_from(contract):
        # Nobody's schedule may go on in their name with what another person wrote.
        Schedule.objects.filter(contract=saved).update(owner=actor.person)
        of_packs.update(owner=actor.person)
        _add_version(actor, saved, contract, saved.current, None)
    return SavedContract.objects.get(pk=saved.pk)


def with_its_set(saved: SavedContract, edited: Contract) -> Contract:
    """A list is stored as a set. If the edit lists just what that holds, it stands for the set."""
    before = saved.current.definition
    id_set = saved.current.id_set
    if edited.ids.list is None or before.ids.set is None or id_set is None:
        return edited
    same = edited.model_copy(update={"ids": before.ids})
    if not _same_ids(before, same) or id_set.gaps or id_set.warnings:
        return edited
    listed = from_list(edited.ids.list, edited.inputs)
    is_alike = len(listed) == id_set.count and list(listed) == list(id_sets.every_entry(id_set))
    return same if is_alike else edited


def _require_administrator(actor: Actor) -> None:
    """Or an operator could take the second person away, and then accept a risk alone."""
    if not actor.person.has_perm("accounts.manage"):
        raise Refusal(
            "Only an operator who is also an administrator can turn the second person off.",
            "accepting_needs_review",
        )


def _owner(contract: Contract, tool_names: list[str]) -> Any:
    if contract.owner is None:
        return None
    person = get_user_model().objects.filter(username__iexact=contract.owner).first()
    if not (person and person.has_perm("receipts.read") and is_member(person, *tool_names)):
        raise Refusal(f"No user called {contract.owner!r} may see this contract.", "owner")
    return person


def _add_version(
    actor: Actor,
    saved: SavedContract,
    contract: Contract,
    previous: ContractVersion | None,
    as_of: datetime | None,
) -> None:
    tool = tools.find(actor, contract.tool)
    others = tools.related_to(actor, contract)
    as_of = as_of or timezone.now()
    plan = Plan(tool.current.definition, contract, as_of, others=tools.definitions(others))
    plan.check_examples()
    if previous and _same_ids(previous.definition, contract):
        id_set = previous.id_set
    else:
        id_set = id_sets.for_contract(actor, tool, contract)
    if id_set and contract.ids.list is not None:
        contract = contract.model_copy(update={"ids": Ids(set=str(id_set.id))})
    if contract.ids.receipt:  # In the one spelling that links use.
        ids = contract.ids.model_copy(update={"receipt": str(uuid.UUID(contract.ids.receipt))})
        contract = contract.model_copy(update={"ids": ids})
    origins = set(saved.tool_names if previous else ())
    with transaction.atomic():  # Only to check them: each run freezes the other sides' IDs.
        origins |= sides.origins(sides.other_readings(actor, plan, others, as_of))
        transaction.set_rollback(True)
    if id_set:
        origins |= id_set.tool_names
    saved.origins = sorted(origins - {tool.name})
    saved.name = contract.name
    saved.tool = tool
    saved.severity = SEVERITIES.index(contract.severity)
    if not (previous and previous.definition.owner == contract.owner):
        saved.owner = _owner(contract, saved.tool_names)
    try:
        saved.save()
    except IntegrityError:
        raise Conflict(
            f"A contract called {contract.name!r} exists, and may be archived. "
            "Choose another name, or edit that one.",
            "name",
        ) from None
    version = saved.add_version(actor, contract, id_set=id_set)
    action = "contract.edited" if previous else "contract.saved"
    ledger.append(
        actor, action, f"contract:{saved.id}", name=Erasable(saved.name), **version.ledger_detail
    )


def _same_ids(one: Contract, other: Contract) -> bool:
    return one.tool == other.tool and one.ids == other.ids and one.inputs == other.inputs


def why_it_cannot_run(saved: SavedContract) -> str | None:
    """Because of what has since become of its tools."""
    contract = saved.current.definition
    named = RegisteredTool.objects.filter(name__in=[contract.tool, *contract.related_tools])
    found = {one.name: one for one in named.with_current()}
    others = {name: found[name].current.definition for name in contract.related_tools}
    try:
        for one in found.values():
            one.require_in_use()
        if saved.current.id_set:
            saved.current.id_set.require_whole()
        Plan(found[contract.tool].current.definition, contract, timezone.now(), others=others)
    except Refusal as refusal:
        return refusal.problems[0].message
    return None


def raise_max_items(
    actor: Actor, saved: SavedContract, max_items: int, based_on: int | None
) -> SavedContract:
    """Changes only the limits on items that are lower, on every side, in a new version."""
    contract = saved.current.definition
    related = {name: _with_room(one, max_items) for name, one in contract.related.items()}
    raised = _with_room(contract, max_items).model_copy(update={"related": related})
    return edit(actor, saved, raised, based_on)


def _with_room(side: Limited, max_items: int) -> Limited:
    if not (side.limits and side.limits.max_items and side.limits.max_items < max_items):
        return side
    limits = side.limits.model_copy(update={"max_items": max_items})
    return side.model_copy(update={"limits": limits})


@transaction.atomic
def expect_warning(
    actor: Actor, saved: SavedContract, receipt: Receipt, code: str
) -> SavedContract:
    """Settles one of a receipt's warnings for later runs, in a new version.

    The receipt keeps it.
    """
    if code not in {warning.code for warning in receipt.scan_warnings}:
        raise Refusal("This receipt has no such warning.")
    contract = saved.current.definition
    expected = list(dict.fromkeys([*contract.expected_warnings, code]))
    changed = Contract.parse(contract.definition() | {"expected_warnings": expected})
    return edit(actor, saved, changed, saved.current.number)
