"""How far a run has come, and waiting for it to end."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from scanbase import admission, disks
from scanloop.contracts.contract import OWN
from scanloop.engine.receipt import Counts
from scans import endings
from scans.models import PackRun, Run
from scans.work.leases import LEASE

RECHECK_SECONDS = 5  # The longest that a lost notification delays a wait.


@dataclass(frozen=True)
class Progress:
    counts: Counts
    rate: float | None = None  # Items a second.
    seconds_left: float | None = None
    paused_until: datetime | None = None
    unattended_since: datetime | None = None
    is_claimed: bool = True  # Whether a worker has ever taken it, or one of its sides, up.
    is_sealing: bool = False  # Every ID has its outcome, and the receipt is being made.
    # By name, while a run with related lists is still reading. What a side has read is counted as
    # not matched.
    sides: Mapping[str, "Progress"] = field(default_factory=dict)
    run_id: UUID | None = None  # Until it has ended.

    @cached_property
    def full_disk(self) -> disks.Disk | None:
        """The one that it waits for."""
        of_sides = (side.full_disk for side in self.sides.values() if side.run_id)
        return disks.holding_up(self.run_id) or next(filter(None, of_sides), None)


def progress_of(run: Run) -> Progress:
    if run.finished_at:
        return Progress(run.receipt.counts)
    return replace(_of_reading(run) if run.needs_join else _of_scanning(run), run_id=run.pk)


def _of_scanning(run: Run) -> Progress:
    slices = run.slice_counts()
    matched = sum(one.matched for one in slices)
    not_matched = sum(one.not_matched for one in slices)
    failed = sum(one.failed for one in slices)
    scanned = matched + not_matched + failed
    renewed = max((one.lease_until for one in slices if one.lease_until), default=None)
    now = timezone.now()
    requested = run.id_set.count if run.id_set else run.listed
    to_do = max(0, requested - scanned)
    counts = Counts(matched, not_matched, failed, to_do, 0, 0, has_gaps=False)
    is_paused = run.tool.gate.paused_until > now and not run.is_staged
    paused_until = run.tool.gate.paused_until if is_paused else None
    is_claimed = run.claimed_at is not None or run.has_sides
    if run.prepared and not renewed and scanned >= run.end and is_claimed:
        return Progress(counts, is_sealing=True)
    heard = renewed - LEASE if renewed else run.served_at or run.created_at
    if not paused_until and max(heard, run.tool.gate.booked_until) < now - LEASE:
        return Progress(counts, unattended_since=heard, is_claimed=is_claimed)
    if not (scanned and run.claimed_at and run.deadline):
        return Progress(counts, paused_until=paused_until, is_claimed=is_claimed)
    rate = scanned / max((now - run.claimed_at).total_seconds(), 0.001)
    left = min((run.end - scanned) / rate, (run.deadline - now).total_seconds())
    return Progress(counts, rate, max(0.0, left), paused_until)


def _of_reading(run: Run) -> Progress:
    """Nothing is judged until every side has been read."""
    runs = run.sides.select_related("id_set", "tool__gate")
    sides = {side.receipt.side_name: progress_of(side) for side in runs}
    going = sides.values()
    unattended = [one.unattended_since for one in going if one.unattended_since]
    return Progress(
        Counts(0, 0, 0, sides[OWN].counts.requested, 0, 0, has_gaps=False),
        seconds_left=max((one.seconds_left for one in going if one.seconds_left), default=None),
        paused_until=max((one.paused_until for one in going if one.paused_until), default=None),
        unattended_since=min(unattended, default=None),
        is_claimed=any(one.is_claimed for one in going),
        sides=sides,
    )


def wait_for(run: Run, seconds: float) -> Run:
    """The run as it is once it has ended, or after this long."""
    _wait_while(Run.objects.active(), run.pk, seconds)
    return Run.objects.select_related("receipt", "id_set").get(pk=run.pk)


def wait_for_pack(pack_run: PackRun, seconds: float) -> PackRun:
    _wait_while(PackRun.objects.active(), pack_run.pk, seconds)
    return PackRun.objects.get(pk=pack_run.pk)


def _wait_while(active: QuerySet[Any], key: UUID, seconds: float) -> None:
    if seconds <= 0:
        return
    until = time.monotonic() + seconds
    with endings.watching(key) as news:
        while time.monotonic() < until and active.filter(pk=key).exists():
            with admission.standing_aside():
                news.wait(min(RECHECK_SECONDS, until - time.monotonic()))
            news.clear()
