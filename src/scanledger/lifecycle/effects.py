"""What an edit of a tool, contract or action will break, by the checks that would then fail."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.dispatch import receiver
from django.urls import reverse
from django.utils import dateformat, timezone

from approvals.action import Action
from approvals.composing import Composer
from approvals.models import (
    ActionVersion,
    Proposal,
    RegisteredAction,
    Request,
    RequestState,
    Standing,
)
from approvals.models.requests import UNDECIDED
from receipts.models import Receipt
from scanbase.actors import Actor
from scanbase.consequences import Consequence, editing
from scanledger.followups.choosing import blank_receipt
from scanledger.followups.models import FollowUp
from scanledger.lifecycle.base import MAX_NAMED
from scanloop.contracts.contract import Contract
from scanloop.contracts.pack import Pack
from scanloop.contracts.parameters import read_parameters
from scanloop.contracts.plan import Plan
from scanloop.contracts.relative_dates import resolved
from scanloop.contracts.shared_values import share_of
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import examples, samples, tools
from scans.id_sets import as_uuid
from scans.models import PackSchedule, RegisteredTool, SavedContract, SavedPack, Schedule


def in_force() -> QuerySet[Standing]:
    states = [RequestState.PENDING, RequestState.APPROVED]
    return Standing.objects.filter(state__in=states, expires_at__gt=Now())


def of_requests(
    actor: Actor, found: QuerySet[Any], noun: str, effect: str
) -> Iterator[Consequence]:
    visible = Request.objects.visible_to(actor.person).filter(pk__in=found.values("pk"))
    named = list(visible.select_related("action").order_by("created_at")[:MAX_NAMED])
    for one in named:
        made = dateformat.format(timezone.localtime(one.created_at), "j M, H:i e")
        text = f"{noun} of {one.action.name} for {one.title!r} {effect}. It dates from {made}."
        yield Consequence(text, one.get_absolute_url())
    others = found.count() - len(named)
    if others:
        yield Consequence(f"{noun} {effect}, in {others:,} more cases.")


def standing_approvals(actor: Actor, which: Q, effect: str = "will end") -> Iterator[Consequence]:
    return of_requests(actor, in_force().filter(which), "The standing approval", effect)


def contracts_that_read(registered: RegisteredTool) -> list[SavedContract]:
    """In their newest versions, as their own tool or for a related list."""
    near = Q(tool=registered) | Q(origins__contains=[registered.name])
    found = SavedContract.objects.in_use().filter(near, listed=True).with_current()
    return [
        saved
        for saved in found.select_related("tool").order_by("name")
        if registered.name in (saved.tool.name, *saved.current.definition.related_tools)
    ]


@receiver(editing, sender=RegisteredTool)
def of_tool(actor: Actor, stored: RegisteredTool, edited: Tool, **_: Any) -> list[Consequence]:
    lacking: list[str] = []
    with suppress(Refusal):  # Saving it will say why.
        lacking = samples.lacking(actor, edited, stored)[:MAX_NAMED]
    found = list(map(Consequence, lacking))
    readers = contracts_that_read(stored)
    visible = set(SavedContract.objects.visible_to(actor.person).values_list("pk", flat=True))
    for saved in readers:
        after = _misfit(saved, edited)
        if after == _misfit(saved, stored.current.definition):
            after = None
        if lacking and not after:
            after = "reads this tool, and its items fail if it needs what is lacking."
        if after and saved.pk in visible:
            found.append(Consequence(f"{saved.name!r} {after}", saved.get_absolute_url()))
        elif after:
            found.append(Consequence("A contract that you may not see is affected."))
    held = [one.pk for one in unsent(stored) if _no_longer_fits(one.receipt, edited)]
    found += of_requests(
        actor, Proposal.objects.filter(pk__in=held), "The proposal", "will be held"
    )
    current = Q(contract_version__in=[saved.current for saved in readers])
    live = [one.pk for one in in_force().filter(current) if not one.has_a_newer_tool]
    return [*found, *standing_approvals(actor, Q(pk__in=live))]


def unsent(registered: RegisteredTool) -> QuerySet[Proposal]:
    """The proposals whose items it has yet to read again."""
    return Proposal.objects.filter(
        Q(state__in=UNDECIDED) | Q(next_turn_at__isnull=False), tool=registered
    )


def _no_longer_fits(receipt: Receipt, tool: Tool) -> bool:
    others = tools.definitions_named(receipt.contract.related_tools)
    try:
        Plan(tool, receipt.contract, timezone.now(), others=others)
    except Refusal:
        return True
    return False


def _misfit(saved: SavedContract, tool: Tool) -> str | None:
    """What goes wrong for the contract with this version of one of its tools."""
    contract = saved.current.definition
    known = tools.definitions_named([contract.tool, *contract.related_tools]) | {tool.name: tool}
    others = {name: known[name] for name in contract.related_tools}
    effect = "will not run until it is edited."
    try:
        plan = Plan(known[contract.tool], contract, timezone.now(), others=others)
        effect = "will not run on a schedule until its examples hold."
        plan.check_examples()
    except Refusal as refusal:
        return f"{effect} {refusal.problems[0].message}"
    for chosen in FollowUp.objects.filter(pk=saved.pk).exclude(action=None):
        assert chosen.action
        why = _cannot_propose(chosen, blank_receipt(saved, contract, known), chosen.action.current)
        if why:
            return f"will propose nothing on its schedule. {why}"
    return None


def _cannot_propose(chosen: FollowUp, receipt: Receipt, version: ActionVersion) -> str | None:
    try:
        Composer(receipt, version, chosen.template, chosen.grouping)
    except Refusal as refusal:
        return refusal.problems[0].message
    return None


@receiver(editing, sender=SavedContract)
def of_contract(
    actor: Actor, stored: SavedContract, edited: Contract, **_: Any
) -> list[Consequence]:
    found = list(standing_approvals(actor, Q(contract_version=stored.current)))
    if edited.tool != stored.tool.name and stored.findings.outstanding().exists():
        found.append(
            Consequence("Its open findings are of another tool, so no run will resolve them.")
        )
    for schedule in Schedule.objects.in_use().filter(pk=stored.pk):
        url = schedule.get_absolute_url()
        found += [Consequence(text, url) for text in _for_schedule(actor, schedule, edited)]
    for pack in SavedPack.objects.holding(stored).in_use().filter(schedule__due_at__isnull=False):
        if pack.schedule.owner_id != actor.person.pk:
            text = f"The schedule of the pack {pack.name!r} will pass to you."
            if not SavedPack.objects.wholly_visible_to(actor.person).contains(pack):
                text += " It cannot run in your name, since a part of it is hidden from you."
            found.append(Consequence(text, pack.get_absolute_url()))
        values = pack.current.definition.parameters | pack.schedule.parameters
        try:
            read_parameters(edited.parameters, share_of(edited, values, timezone.now()))
        except Refusal as refusal:
            text = f"The schedule of the pack {pack.name!r} will not start it."
            found.append(
                Consequence(f"{text} {refusal.problems[0].message}", pack.get_absolute_url())
            )
    return found


def _for_schedule(actor: Actor, schedule: Schedule, edited: Contract) -> Iterator[str]:
    chosen = FollowUp.objects.filter(pk=schedule.pk).exclude(action=None).first()
    if schedule.owner_id != actor.person.pk:
        stops = ", and will propose nothing until you save its payload" if chosen else ""
        yield f"Its schedule will pass from {schedule.owner.username} to you{stops}."
    try:
        given = resolved(edited.parameters, schedule.parameters, timezone.now(), schedule.timezone)
        read_parameters(edited.parameters, given)
    except Refusal as refusal:
        yield f"Its schedule will not run until you save it again. {refusal.problems[0].message}"
    if chosen and chosen.action:
        with suppress(Refusal):  # Saving it will say why.
            known = tools.definitions(tools.related_to(actor, edited))
            known[edited.tool] = tools.find(actor, edited.tool).current.definition
            receipt = blank_receipt(schedule.contract, edited, known)
            why = _cannot_propose(chosen, receipt, chosen.action.current)
            if why:
                yield f"Its schedule will propose nothing. {why}"


def of_voiding(actor: Actor, registered: RegisteredAction) -> Iterator[Consequence]:
    """What `actions.void_approvals` would do."""
    proposals = Proposal.objects.filter(action=registered)
    pending = proposals.filter(state=RequestState.PENDING)
    yield from of_requests(actor, pending, "The proposal", "will be sent back")
    sending = proposals.exclude(next_turn_at=None).filter(stopped_because="")
    yield from of_requests(actor, sending, "The sending", "will stop")
    yield from standing_approvals(actor, Q(action=registered))


@receiver(editing, sender=RegisteredAction)
def of_action(
    actor: Actor, stored: RegisteredAction, edited: Action, **_: Any
) -> list[Consequence]:
    found = list(of_voiding(actor, stored))
    version = ActionVersion(action=stored)
    version.definition = edited
    visible = SavedContract.objects.visible_to(actor.person)
    for chosen in FollowUp.objects.filter(action=stored, schedule__due_at__isnull=False):
        saved = chosen.schedule.contract
        with suppress(Refusal):  # Its contract no longer fits its tool.
            why = _cannot_propose(chosen, blank_receipt(saved), version)
            if why and visible.filter(pk=saved.pk).exists():
                text = f"The schedule of {saved.name!r} will propose nothing. {why}"
                found.append(Consequence(text, chosen.schedule.get_absolute_url()))
            elif why:
                found.append(Consequence("A schedule that you may not see will propose nothing."))
    return found


@receiver(editing, sender=SavedPack)
def of_pack(actor: Actor, stored: SavedPack, edited: Pack, **_: Any) -> list[Consequence]:
    found = []
    for schedule in PackSchedule.objects.filter(pk=stored.pk, due_at__isnull=False):
        if schedule.owner_id != actor.person.pk:
            text = f"Its schedule will pass from {schedule.owner.username} to you."
            found.append(Consequence(text, schedule.get_absolute_url()))
        visible = SavedContract.objects.visible_to(actor.person)
        added = visible.filter(pk__in=map(as_uuid, edited.contracts))
        for saved in added.exclude(pk__in=stored.contract_ids).order_by("name"):
            obstacle = examples.unproven(saved)
            if obstacle:
                text = f"Its schedule will not start {saved.name!r}. {obstacle}"
                found.append(Consequence(text, reverse("examples", args=[saved.pk])))
    return found
