"""A pack's schedule."""

from datetime import datetime

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from scanbase.actors import Actor, Conflict
from scanloop.contracts.pack import Timing
from scanloop.contracts.shared_values import check_values
from scanloop.errors import Refusal
from scanloop.records.jsondata import encode
from scans import clock, examples
from scans.clock import Clock, next_due, owner_may_not, record_saved
from scans.models import PackRun, PackSchedule, SavedPack
from scans.packs import running
from scans.packs.saving import require_operator


def _locked(actor: Actor, pack: SavedPack) -> PackSchedule | None:
    require_operator(actor, pack)
    schedule = PackSchedule.objects.select_for_update(no_key=True).filter(pack=pack).first()
    for one in filter(None, (pack, schedule)):
        one.require_in_use()
    return schedule


def unproven(pack: SavedPack) -> str | None:
    """Why one of its contracts may not run unattended."""
    for saved in pack.contracts:
        obstacle = saved.why_unusable or examples.unproven(saved)
        if obstacle:
            return f"{saved.name!r} cannot run on a schedule. {obstacle}"
    return None


def _require_examples(pack: SavedPack) -> None:
    obstacle = unproven(pack)
    if obstacle:
        raise Conflict(obstacle)


@transaction.atomic
def save(actor: Actor, pack: SavedPack, timing: Timing) -> PackSchedule:
    """Whoever saves it becomes its owner."""
    before = _locked(actor, pack)
    due_at = next_due(before, timing.cron, timing.timezone, paused=timing.paused)
    if before is None and not timing.paused:
        _require_examples(pack)
    definitions = [saved.current.definition for saved in pack.contracts]
    values = pack.current.definition.parameters | timing.parameters
    check_values(definitions, values, timezone.now(), whole=True)
    given = {
        "cron": timing.cron,
        "timezone": timing.timezone,
        "owner": actor.person,
        "due_at": due_at,
        "parameters_json": encode(timing.parameters).decode(),
    }
    schedule, _ = PackSchedule.objects.update_or_create(pack=pack, defaults=given)
    record_saved(actor, schedule, before)
    (pause if timing.paused else resume)(actor, pack)
    return PackSchedule.objects.get(pk=pack.pk)


@transaction.atomic
def pause(actor: Actor, pack: SavedPack) -> None:
    schedule = _locked(actor, pack)
    if schedule:
        clock.pause(actor, schedule)


@transaction.atomic
def resume(actor: Actor, pack: SavedPack) -> None:
    schedule = _locked(actor, pack)
    if schedule and not schedule.due_at:
        _require_examples(pack)
        clock.resume(actor, schedule)


def why_it_cannot_run(schedule: PackSchedule) -> str | None:
    """At all. A contract that cannot start only makes the run incomplete."""
    try:
        require_operator(Actor(schedule.owner, "schedule"), schedule.pack)
    except PermissionDenied:
        return owner_may_not(schedule)
    definitions = [saved.current.definition for saved in schedule.pack.contracts]
    try:
        check_values(definitions, schedule.parameters, timezone.now(), whole=False)
    except Refusal:
        return "Its parameters no longer fit the pack's contracts. Save the schedule again."
    return None


def _is_running(schedule: PackSchedule) -> bool:
    return PackRun.objects.active().filter(pack=schedule.pk).exists()


def _start(schedule: PackSchedule, due_at: datetime) -> PackRun:
    obstacle = why_it_cannot_run(schedule)
    if obstacle:
        raise Conflict(obstacle)
    actor = Actor(schedule.owner, "schedule")
    dates = running.Calendar(due_at, schedule.timezone)
    return running.start(actor, schedule.pack, parameters=schedule.parameters, dates=dates)


start_due = Clock(PackSchedule.objects.all(), _is_running, _start).start_due
