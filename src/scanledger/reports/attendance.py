"""Whether every scheduled run of a contract took place in a period."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils import timezone

from receipts.models import LedgerEntry
from scans.models import PackPart, PackSchedule, SavedContract, Schedule
from scans.models.schedules import Timetable
from scans.timetable import in_words

_GRACE = timedelta(minutes=5)
_STOPPING = (
    "schedule.paused",
    *(f"{kind}.archived" for kind in ("contract", "pack", "schedule", "pack_schedule")),
    *(f"{kind}.deleted" for kind in ("schedule", "pack_schedule")),
)


class Lapse(NamedTuple):
    since: datetime
    until: datetime | None
    words: str


@dataclass
class Attendance:
    """Of one schedule: the contract's own, or that of a pack which has it."""

    title: str
    ran: int = 0
    missed: list[Lapse] = field(default_factory=list)
    off: list[Lapse] = field(default_factory=list)  # When no run could fall due.

    @property
    def is_full(self) -> bool:
        return bool(self.ran) and not (self.missed or self.off)


def attendance_of(
    user: Any, saved: SavedContract, start: datetime, end: datetime
) -> list[Attendance]:
    end = min(end, timezone.now())
    found = [
        _of(schedule, "Its own schedule", saved, start, end, is_seen=True)
        for schedule in Schedule.objects.filter(pk=saved.pk)
    ]
    parts = saved.pack_parts.filter(pack_run__tick__due_at__range=(start, end))
    in_a_pack = Q(pack__contract_ids__contains=[saved.pk]) | Q(
        pk__in=parts.values("pack_run__pack")
    )
    seen = set(PackSchedule.objects.visible_to(user).filter(in_a_pack))
    for one in PackSchedule.objects.filter(in_a_pack).order_by("pack__name"):
        title = f"The schedule of the pack {one.pack.name}"
        found.append(_of(one, title, saved, start, end, is_seen=one in seen))
    return found


def _of(
    schedule: Timetable,
    title: str,
    saved: SavedContract,
    start: datetime,
    end: datetime,
    *,
    is_seen: bool,
) -> Attendance:
    """Of a schedule that the reader may not see, it gives no setting and no reason."""
    if is_seen:
        title += f" (now: {in_words(schedule.cron)}, {schedule.timezone})"
    found = Attendance(title, off=list(_when_off(schedule, start, end)))
    overlapping = Q(due_at__gte=start) | Q(last_missed_at__gte=start)
    ticks = list(schedule.ticks.filter(overlapping, due_at__lt=end).order_by("due_at"))
    obstacles = None
    if isinstance(schedule, PackSchedule):
        parts = PackPart.objects.filter(contract=saved, pack_run__tick__in=ticks)
        obstacles = dict(parts.values_list("pack_run", "obstacle"))
    for tick in ticks:
        if tick.missed:
            times = "A run was" if tick.missed == 1 else f"{tick.missed:,} runs were"
            until = tick.last_missed_at if tick.missed > 1 else None
            why = tick.note if is_seen else ""
            found.missed.append(Lapse(tick.due_at, until, f"{times} missed. {why}"))
        elif obstacles is None or obstacles.get(tick.run_id) == "":
            found.ran += 1
        elif tick.run_id in obstacles:
            why = obstacles[tick.run_id]
            found.missed.append(Lapse(tick.due_at, None, f"The pack ran without it. {why}"))
        else:
            found.off.append(Lapse(tick.due_at, None, "It was not in the pack then."))
    if schedule.due_at and schedule.due_at < min(end, timezone.now() - _GRACE):
        found.missed.append(Lapse(schedule.due_at, None, "A run fell due, and has not started."))
    return found


def _when_off(schedule: Timetable, start: datetime, end: datetime) -> Iterator[Lapse]:
    """From the ledger, which has each time that it was switched on or off."""
    switches = LedgerEntry.objects.filter(
        subject=schedule.subject,
        action__in=[*_STOPPING, "schedule.saved", "schedule.resumed"],
        at__lt=end,
    )
    off_since: datetime | None = start
    exists = False
    for action, at in switches.order_by("number").values_list("action", "at"):
        if action in _STOPPING:
            off_since = off_since or max(at, start)
            exists = exists and not action.endswith(".deleted")
        elif action == "schedule.resumed" or not exists:
            if off_since and at > off_since:
                yield Lapse(off_since, at, _why_off(exists))
            off_since = None
            exists = True
    if off_since and off_since < end:
        yield Lapse(off_since, end, _why_off(exists))


def _why_off(exists: bool) -> str:
    return "The schedule was paused." if exists else "There was no schedule."
