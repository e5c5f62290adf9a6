"""What the schedules of contracts and of packs do alike: fall due, catch up, and pause."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from scanbase.actors import WORKER, Actor
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanloop.errors import Refusal
from scans.models.schedules import Timetable
from scans.timetable import times_after

T = TypeVar("T", bound=Timetable)

_DOWN = "Scanledger was not running, or the run before had not ended."


def next_due(before: Timetable | None, cron: str, zone: str, *, paused: bool) -> datetime | None:
    """For one that is being saved. Raises Refusal."""
    due_at = next(times_after(timezone.now(), cron, zone))
    if before and (before.due_at is None or (before.cron, before.timezone) == (cron, zone)):
        return before.due_at
    return None if paused and not before else due_at


def record_saved(actor: Actor, schedule: Timetable, before: Timetable | None) -> None:
    times = {"cron": schedule.cron, "timezone": schedule.timezone}
    values = {"parameters": Erasable(schedule.parameters_json)} if schedule.parameters else {}
    ledger.append(actor, "schedule.saved", schedule.subject, **times, **values)
    if before is None and schedule.due_at is None:
        ledger.append(actor, "schedule.paused", schedule.subject)


def pause(actor: Actor, schedule: Timetable) -> None:
    """Call it under the schedule's lock."""
    if schedule.due_at:
        schedule.due_at = None
        schedule.save()
        ledger.append(actor, "schedule.paused", schedule.subject)


def resume(actor: Actor, schedule: Timetable) -> None:
    schedule.due_at = next(times_after(timezone.now(), schedule.cron, schedule.timezone))
    schedule.save()
    ledger.append(actor, "schedule.resumed", schedule.subject)


def owner_may_not(schedule: Timetable) -> str:
    return (
        f"Its owner, {schedule.owner.username}, may no longer run it. "
        "Save the schedule to take it over."
    )


@dataclass(frozen=True)
class Clock(Generic[T]):
    schedules: QuerySet[T]
    is_running: Callable[[T], bool]
    start: Callable[[T, datetime], Model]  # Gives the run. Raises Refusal.

    def start_due(self, now: datetime | None = None) -> None:
        now = now or timezone.now()
        due = self.schedules.filter(due_at__lte=now)
        for key in due.values_list("pk", flat=True):
            with transaction.atomic():
                free = due.select_for_update(no_key=True, skip_locked=True)
                for schedule in free.filter(pk=key):
                    self._catch_up(schedule, now)

    def _catch_up(self, schedule: T, now: datetime) -> None:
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
        waits = self.is_running(schedule)
        if missed or not waits:
            schedule.due_at = latest if waits else following
            schedule.save()
        if missed:
            _record_missed(schedule, first, last_missed, missed, _DOWN)
        if waits:
            return
        obstacle = self._try_to_start(schedule, latest)
        if obstacle:
            _record_missed(schedule, latest, latest, 1, obstacle)

    def _try_to_start(self, schedule: T, due_at: datetime) -> str | None:
        """Gives the reason if it could not. One schedule's fault must not hold up the others."""
        try:
            with transaction.atomic():
                schedule.ticks.create(due_at=due_at, run=self.start(schedule, due_at))
        except DATABASE_LOST:
            raise
        except PermissionDenied:
            return owner_may_not(schedule)
        except Refusal as refusal:
            return refusal.problems[0].message
        except Exception as error:
            return log_unforeseen(f"schedule:{schedule.pk}", error)
        return None


def _record_missed(
    schedule: Timetable, first: datetime, last: datetime, count: int, why: str
) -> None:
    """More for the same reason extend the last entry, so that one trouble makes one notice."""
    tick = schedule.ticks.order_by("due_at").last()
    if not (tick and tick.missed and tick.note == why):
        tick = schedule.ticks.model(schedule=schedule, due_at=first, note=why)
    tick.missed += count
    tick.last_missed_at = last
    tick.save(update_fields=["missed", "last_missed_at"] if tick.pk else None)
    ledger.append(WORKER, "schedule.missed", schedule.subject, count=count, first=first, last=last)
