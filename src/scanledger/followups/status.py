"""What a schedule will do when it next falls due, by the checks that are made then."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import prefetch_related_objects
from django.utils import timezone

from approvals.composing import Composer
from approvals.models import ActionVersion
from approvals.rights import may_propose
from scanbase.audiences import prefetch_person
from scanbase.versioned import prefetch_current
from scanledger.followups.choosing import blank_receipt
from scanledger.followups.models import FollowUp
from scanloop.errors import Refusal
from scans import schedules
from scans.models import PackSchedule, Run, SavedContract, Schedule, ToolVersion
from scans.models.schedules import Timetable
from scans.packs import schedules as pack_schedules

LATE_AFTER = timedelta(minutes=5)
_LATE = "Its run before has not ended, or Scanledger's workers are not running."


class Status(NamedTuple):
    word: str
    tone: str  # A badge's class.
    reason: str = ""
    next_run: datetime | None = None

    @property
    def predicate(self) -> str:
        """What follows "Its schedule"."""
        word = self.word.lower()
        return word if word.startswith("cannot") else f"is {word}"


def why_it_cannot_draft(chosen: FollowUp, run: Run | None = None) -> str | None:
    """For this run, or else for the next."""
    assert chosen.action
    owner = chosen.schedule.owner
    saved = chosen.schedule.contract
    if owner.pk != chosen.written_by_id or (run and owner != run.started_by):
        return f"{owner.username} has taken the schedule over and not saved its payload."
    if not may_propose(owner, saved):
        return f"{owner.username} may no longer propose."
    receipt = run.receipt if run else blank_receipt(saved)
    try:
        chosen.action.require_in_use()
        Composer(receipt, chosen.action.current, chosen.template, chosen.grouping)
    except Refusal as refusal:
        return refusal.problems[0].message
    return None


def prefetch_statuses(contracts: Sequence[SavedContract]) -> None:
    """Loads all that `status_of` reads, for the schedules of a list's contracts."""
    prefetch_related_objects(
        [saved for saved in contracts if hasattr(saved, "schedule")],
        prefetch_person("schedule__owner"),
        prefetch_current(ToolVersion, "tool"),
        prefetch_current(ActionVersion, "schedule__follow_up__action"),
    )


def status_of_pack(schedule: PackSchedule) -> Status:
    if schedule.archived_at or schedule.pack.archived_at:
        return Status("Archived", "")
    timing = _by_its_times(schedule, pack_schedules.why_it_cannot_run(schedule))
    if timing:
        return timing
    obstacle = pack_schedules.unproven(schedule.pack)
    if obstacle:
        return Status("Incomplete", "warning", obstacle, schedule.due_at)
    return Status("On", "success", next_run=schedule.due_at)


def _by_its_times(schedule: Timetable, obstacle: str | None) -> Status | None:
    """None if it is on, and in time."""
    if schedule.due_at is None:
        return Status("Paused", "warning", obstacle or "")
    if obstacle:
        return Status("Cannot run", "error", obstacle)
    if schedule.due_at < timezone.now() - LATE_AFTER:
        return Status("Late", "warning", _LATE, schedule.due_at)
    return None


def status_of(schedule: Schedule) -> Status:
    if schedule.archived_at or schedule.contract.archived_at:
        return Status("Archived", "")
    timing = _by_its_times(schedule, schedules.why_it_cannot_run(schedule))
    if timing:
        return timing
    follow_up = getattr(schedule, "follow_up", None)
    obstacle = why_it_cannot_draft(follow_up) if follow_up and follow_up.action else None
    if obstacle:
        return Status("Cannot propose", "warning", obstacle, schedule.due_at)
    return Status("On", "success", next_run=schedule.due_at)
