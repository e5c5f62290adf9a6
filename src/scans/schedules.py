"""Schedules: setting, pausing and resuming one, and starting its runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from scanbase.actors import Actor, Conflict
from scanbase.audiences import require_member
from scanloop.contracts.examples.records import as_record
from scanloop.contracts.parameters import Parameter, read_parameters
from scanloop.contracts.relative_dates import resolved, words_of
from scanloop.errors import Refusal
from scanloop.records.jsondata import encode
from scanloop.records.values import Values
from scans import clock, examples, runs
from scans.clock import Clock, next_due, owner_may_not, record_saved
from scans.models import RegisteredTool, Run, SavedContract, Schedule


def _require_operator(actor: Actor, saved: SavedContract) -> None:
    actor.require("scans.operate")
    require_member(actor.person, *saved.tool_names)


def _locked(actor: Actor, saved: SavedContract) -> Schedule | None:
    _require_operator(actor, saved)
    schedule = Schedule.objects.select_for_update(no_key=True).filter(contract=saved).first()
    for one in filter(None, (saved, schedule)):
        one.require_in_use()
    return schedule


def _require_examples(saved: SavedContract) -> None:
    obstacle = examples.unproven(saved)
    if obstacle:
        raise Conflict(obstacle)


@transaction.atomic
def set_times(
    actor: Actor,
    saved: SavedContract,
    cron: str,
    zone: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    paused: bool = False,
) -> Schedule:
    """Whoever saves it becomes its owner. One that is paused stays so."""
    before = _locked(actor, saved)
    cron = " ".join(cron.split())
    if not saved.listed:
        raise Conflict(
            "This contract came inside a request to run. Clone it, and schedule the clone."
        )
    due_at = next_due(before, cron, zone, paused=paused)
    if before is None and not paused:
        _require_examples(saved)
    spelled = spelled_values(saved.current.definition.parameters, parameters or {}, zone)
    given = {
        "cron": cron,
        "timezone": zone,
        "owner": actor.person,
        "due_at": due_at,
        "parameters_json": encode(spelled).decode(),
    }
    schedule, created = Schedule.objects.update_or_create(contract=saved, defaults=given)
    if created:
        # In turn with a run that is ending.
        SavedContract.objects.select_for_update(no_key=True).get(pk=saved.pk)
        saved.findings.update(announced=True)  # The operator has seen these.
    record_saved(actor, schedule, before)
    return schedule


def spelled_values(
    declared: Sequence[Parameter], given: Mapping[str, Any], zone: str
) -> dict[str, Any]:
    """Each fixed value as JSON that its parameter reads. Raises Refusal."""
    values = read_parameters(declared, resolved(declared, given, timezone.now(), zone))
    fixed = as_record(values, declared)
    return {name: one if words_of(one) else fixed[name] for name, one in given.items()}


def values_at(schedule: Schedule, due_at: datetime) -> Values:
    """Raises Refusal if its contract's parameters no longer take them."""
    declared = schedule.contract.current.definition.parameters
    given = resolved(declared, schedule.parameters, due_at, schedule.timezone)
    return read_parameters(declared, given)


@transaction.atomic
def pause(actor: Actor, saved: SavedContract) -> None:
    schedule = _locked(actor, saved)
    if schedule:
        clock.pause(actor, schedule)


@transaction.atomic
def resume(actor: Actor, saved: SavedContract) -> None:
    """From now on. The times that passed while it was paused were not missed."""
    schedule = _locked(actor, saved)
    if schedule and not schedule.due_at:
        _require_examples(saved)
        clock.resume(actor, schedule)


def why_it_cannot_run(schedule: Schedule) -> str | None:
    """Each due time asks this, and so does every page that shows the schedule."""
    saved = schedule.contract
    try:
        _require_operator(Actor(schedule.owner, "schedule"), saved)
    except PermissionDenied:
        return owner_may_not(schedule)
    # A member of all its tools needs only this to see it.
    if not schedule.owner.has_perm("receipts.read"):
        return owner_may_not(schedule)
    archived = saved.tool.why_unusable or _archived_related_tool(saved)
    if archived:
        return archived
    try:
        values_at(schedule, timezone.now())
    except Refusal as refusal:
        return f"{refusal.problems[0].message} Check the schedule's parameters, and save it."
    return examples.unproven(saved)


def _archived_related_tool(saved: SavedContract) -> str | None:
    names = saved.current.definition.related_tools
    found = RegisteredTool.objects.archived().filter(name__in=names).first() if names else None
    return found.why_unusable if found else None


def _is_running(schedule: Schedule) -> bool:
    return Run.objects.active().filter(contract_version__contract=schedule.pk).exists()


def _start(schedule: Schedule, due_at: datetime) -> Run:
    obstacle = why_it_cannot_run(schedule)
    if obstacle:
        raise Conflict(obstacle)
    actor = Actor(schedule.owner, "schedule")
    return runs.start(actor, schedule.contract, parameters=values_at(schedule, due_at))


start_due = Clock(Schedule.objects.all(), _is_running, _start).start_due
