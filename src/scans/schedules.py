"""Schedules: setting, pausing and resuming one, and starting its runs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from receipts import ledger
from scanbase.actors import WORKER, Actor, Conflict
from scanbase.audiences import require_member
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanloop.contracts.examples.records import as_record
from scanloop.contracts.parameters import read_parameters
from scanloop.contracts.relative_dates import resolved, words_of
from scanloop.errors import Refusal
from scanloop.records.jsondata import encode
from scanloop.records.values import Values
from scans import examples, runs
from scans.models import RegisteredTool, Run, SavedContract, Schedule, Tick
from scans.timetable import times_after

_DOWN = "Scanledger was not running, or the run before had not ended."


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
) -> Schedule:
    """Whoever saves it becomes its owner. One that is paused stays so."""
    before = _locked(actor, saved)
    cron = " ".join(cron.split())
    if not saved.listed:
        raise Conflict(
            "This contract came inside a request to run. Clone it, and schedule the clone."
        )
    due_at: datetime | None = next(times_after(timezone.now(), cron, zone))
    if before is None:
        _require_examples(saved)
    if before and (before.due_at is None or (before.cron, before.timezone) == (cron, zone)):
        due_at = before.due_at
    spelled = _spelled(saved, parameters or {}, zone)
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
    detail = {"parameters": schedule.parameters_json} if spelled else {}
    ledger.append(
        actor, "schedule.saved", f"contract:{saved.pk}", cron=cron, timezone=zone, **detail
    )
    return schedule


def _spelled(saved: SavedContract, given: Mapping[str, Any], zone: str) -> dict[str, Any]:
    """Each fixed value as JSON that its parameter reads. Raises Refusal."""
    declared = saved.current.definition.parameters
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
    if schedule and schedule.due_at:
        schedule.due_at = None
        schedule.save()
        ledger.append(actor, "schedule.paused", f"contract:{saved.pk}")


@transaction.atomic
def resume(actor: Actor, saved: SavedContract) -> None:
    """From now on. The times that passed while it was paused were not missed."""
    schedule = _locked(actor, saved)
    if schedule and not schedule.due_at:
        _require_examples(saved)
        schedule.due_at = next(times_after(timezone.now(), schedule.cron, schedule.timezone))
        schedule.save()
        ledger.append(actor, "schedule.resumed", f"contract:{saved.pk}")


def why_it_cannot_run(schedule: Schedule) -> str | None:
    """Each due time asks this, and so does every page that shows the schedule."""
    saved = schedule.contract
    try:
        _require_operator(Actor(schedule.owner, "schedule"), saved)
    except PermissionDenied:
        return _owner_may_not(schedule)
    # A member of all its tools needs only this to see it.
    if not schedule.owner.has_perm("receipts.read"):
        return _owner_may_not(schedule)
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


def _owner_may_not(schedule: Schedule) -> str:
    return (
        f"Its owner, {schedule.owner.username}, may no longer run it. "
        "Save the schedule to take it over."
    )


def start_due(now: datetime | None = None) -> None:
    now = now or timezone.now()
    due = Schedule.objects.filter(due_at__lte=now)
    for contract_id in due.values_list("pk", flat=True):
        with transaction.atomic():
            schedule = (
                due.select_for_update(no_key=True, skip_locked=True).filter(pk=contract_id).first()
            )
            if schedule:
                _catch_up(schedule, now)


def _catch_up(schedule: Schedule, now: datetime) -> None:
    """Only the latest due time is run.

    While the run before goes on, it waits, until the next one overtakes it.
    """
    assert schedule.due_at
    first = latest = last_missed = schedule.due_at
    missed = 0
    for following in times_after(first, schedule.cron, schedule.timezone):
        if following > now:
            break
        missed += 1
        last_missed = latest
        latest = following
    waits = Run.objects.active().filter(contract_version__contract=schedule.pk).exists()
    if missed or not waits:
        schedule.due_at = latest if waits else following
        schedule.save()
    if missed:
        _record_missed(schedule, first, last_missed, missed, _DOWN)
    if waits:
        return
    obstacle = _start(schedule, latest)
    if obstacle:
        _record_missed(schedule, latest, latest, 1, obstacle)


def _start(schedule: Schedule, due_at: datetime) -> str | None:
    """Gives the reason if it could not. One schedule's fault must not hold up the others."""
    try:
        with transaction.atomic():
            obstacle = why_it_cannot_run(schedule)
            if obstacle:
                return obstacle
            actor = Actor(schedule.owner, "schedule")
            run = runs.start(actor, schedule.contract, parameters=values_at(schedule, due_at))
            schedule.ticks.create(due_at=due_at, run=run)
    except DATABASE_LOST:
        raise
    except PermissionDenied:
        return _owner_may_not(schedule)
    except Refusal as refusal:
        return refusal.problems[0].message
    except Exception as error:
        return log_unforeseen(f"schedule:{schedule.pk}", error)
    return None


def _record_missed(
    schedule: Schedule, first: datetime, last: datetime, count: int, why: str
) -> None:
    """More for the same reason extend the last entry, so that one trouble makes one notice."""
    tick = schedule.ticks.order_by("due_at").last()
    if not (tick and tick.missed and tick.note == why):
        tick = Tick(schedule=schedule, due_at=first, note=why)
    tick.missed += count
    tick.last_missed_at = last
    tick.save(update_fields=["missed", "last_missed_at"] if tick.pk else None)
    ledger.append(
        WORKER, "schedule.missed", f"contract:{schedule.pk}", count=count, first=first, last=last
    )
