"""A worker's hold on a slice.

Every write names its attempt, so that one from a lease that was lost is refused.

This stays apart from the general leased job in `scanbase.jobs`, for two reasons. It makes another
promise: a lease here also holds a share of its tool's slots, and can split its slice while it is
held. And it is the hot path: one UPDATE renews the lease, checks the attempt and stores the marks,
in the transaction that copies in the items.
"""

import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Left, Now

from receipts import storing
from receipts.related.stored import store_joins
from scanbase import disks
from scanbase.jobs import LeaseLost
from scanbase.stalls import staying_awake
from scanloop.contracts.related.side import Joined
from scanloop.engine.listing import Listing
from scanloop.engine.observed import Observed
from scanloop.engine.stopping import (
    UNTRIED,
    WAITING,
    StopReason,
    failure_cut,
    match_cut,
    open_count,
)
from scanloop.readers.snapshots import Index
from scanloop.records.outcomes import Item
from scans.models import Gate, Run, Slice
from scans.work import staging
from scans.work.waking import wake

LEASE = timedelta(seconds=10)
MAX_LAPSES = 8
LONGEST_SILENCE_SECONDS = 60
_RELEASED: dict[str, Any] = {"lease_until": None, "slots": 0, "draining": False}


@dataclass
class Lease:
    run: Run
    slice: Slice
    gate: Gate
    deadline: float  # On time.monotonic.
    committed_at: float = field(default_factory=time.monotonic)

    def _update(self, **changes: Any) -> None:
        held = Slice.objects.filter(
            pk=self.slice.pk, attempt=self.slice.attempt, lease_until__isnull=False
        )
        if not held.update(**changes):
            raise LeaseLost

    def renew(self) -> None:
        self._update(lease_until=Now() + LEASE)

    def renew_unless_stuck(self) -> None:
        """For another thread. A reader that never returns must not keep its run from ending."""
        if time.monotonic() < self.committed_at + LONGEST_SILENCE_SECONDS:
            self.renew()

    def renew_with_progress(self) -> None:
        self._update(lease_until=Now() + LEASE, lapses=0)

    def release(self) -> None:
        self._update(**_RELEASED)

    def commit(
        self,
        judged: Sequence[Item],
        marks: bytes,
        reads: int,
        *,
        last: bool,
        rate: float,
        observed: Observed | None = None,
    ) -> None:
        """Store outcomes and the marks that record them, together.

        The last commit gives the slice back.
        """
        marks = marks[: self.slice.stop - self.slice.start]
        changes: dict[str, Any] = {"lease_until": Now() + LEASE}
        if last:
            wanted = marks[: max(0, self.run.end - self.slice.start)]
            changes = _RELEASED | {
                "done": not open_count(wanted),
                "rate": 0 if self.slice.draining else rate,
            }
        counts = {
            "matched": marks.count(b"m"),
            "not_matched": marks.count(b"n"),
            "failed": marks.count(b"f") + marks.count(WAITING),
        }
        if judged:
            changes["lapses"] = 0
        if observed:
            changes["observed"] = (Observed.restore(self.slice.observed) + observed).stored()
        with transaction.atomic():
            self._update(marks=marks.decode(), reads=self.slice.reads + reads, **counts, **changes)
            if judged:
                storing.write(self.run.receipt, judged)
        self.committed_at = time.monotonic()
        if judged:
            self._lower_end(any_failed=counts["failed"] > 0)

    def drain(self, reached: int, slots: int) -> None:
        """Keep only the calls that are under way.

        The rest of the slice, and its idle slots, go to other workers.
        """
        held = self.slice
        cut = self.slice.start + reached
        held.draining = True
        # A slice that was given back may have outcomes or tries beyond this point, and is then kept
        # whole.
        rest = held.marks[reached:]
        splits = held.start < cut < held.stop and not rest.strip(UNTRIED.decode())
        changes: dict[str, Any] = {"slots": slots, "draining": True}
        if splits:
            changes |= {"stop": cut, "marks": Left("marks", reached)}
        with transaction.atomic():
            self._update(**changes)
            if splits:
                Slice.objects.create(run=self.run, start=cut, stop=held.stop, marks=rest)
                held.stop = cut
            wake()

    def commit_preparation(
        self, listing: Listing | None, index: Index | None, observed: Observed
    ) -> None:
        with transaction.atomic(), staying_awake():
            # This locks the slice, so the lease cannot be taken however long the rest takes.
            self.renew()
            run = self.run
            if listing:
                staging.give_ids(run, staging.freeze(run, listing), listing)
            run.checkpoints.all().delete()
            if index is not None:
                in_order = bool(listing and not listing.ids.duplicates and not run.reads_same_ids)
                staging.stage(run, index, in_order=in_order)
            staging.mark_prepared(run, index.about if index else None, observed)

    def commit_join(self, joined: Mapping[str, Joined]) -> None:
        id_set = self.run.sides[0].id_set
        with transaction.atomic(), staying_awake():
            self.renew()
            store_joins(self.run.receipt, joined)
            Run.with_sides.filter(pk=self.run.pk).update(
                id_set=id_set,
                end=min(id_set.count, self.run.receipt.contract.limits.max_items) if id_set else 0,
                needs_join=False,
            )
            Slice.objects.filter(pk=self.slice.pk).delete()

    def wanted_until(self) -> int | None:
        """The first position that the run no longer wants, or None if it must stop at once."""
        end, interrupted = Run.with_sides.values_list("end", "interrupted").get(pk=self.run.pk)
        return None if interrupted else end

    def is_in_the_way(self) -> bool:
        """Whether a run that needs the same slots has yet to get its first turn."""
        readers = Run.with_sides.ready().filter(tool=self.run.tool_id, has_sides=False)
        return readers.filter(served_at=None).exists()

    def is_alone(self) -> bool:
        """Whether nothing else could use this process or these slots."""
        reservations = self.gate.reservations.filter(until__gt=Now())
        others = Run.with_sides.ready().filter(needs_join=False).exclude(pk=self.run.pk)
        return not (others.exists() or reservations.exists())

    def has_its_limits(self) -> bool:
        """Whether its tool's limits are still those that it began with."""
        limits = {name: getattr(self.gate, name) for name in ("concurrency", "calls_per_second")}
        return Gate.objects.filter(pk=self.gate.pk, **limits).exists()

    def matched_before(self) -> int:
        earlier = self.run.slices.filter(start__lt=self.slice.start)
        return int(earlier.aggregate(matched=Sum("matched", default=0))["matched"])

    def _lower_end(self, any_failed: bool) -> None:
        """This only saves reads. Sealing finds the true cut for itself."""
        limits = self.run.receipt.contract.limits
        slices = self.run.slices.all()
        cuts = []
        if limits.max_matches and slices.aggregate(all=Sum("matched"))["all"] >= limits.max_matches:
            cuts.append(match_cut(joined_marks(slices)[1], limits.max_matches))
        if any_failed:
            reach = limits.max_consecutive_failures
            start, marks = joined_marks(
                slices.filter(stop__gt=self.slice.start - reach, start__lt=self.slice.stop + reach)
            )
            cut = failure_cut(marks, reach)
            cuts.append(cut and start + cut)
        end = min(filter(None, cuts), default=None)
        if end:
            Run.with_sides.filter(pk=self.run.pk, end__gt=end).update(end=end)


def joined_marks(slices: QuerySet[Slice]) -> tuple[int, bytes]:
    """The first position of neighbouring slices, and their marks from there."""
    rows = list(slices.order_by("start").values_list("start", "marks"))
    first = rows[0][0] if rows else 0
    return first, "".join(marks for _, marks in rows).encode()


def interrupt(run_id: uuid.UUID, reason: StopReason, note: str = "") -> None:
    Run.with_sides.active().filter(pk=run_id, interrupted=None).update(
        interrupted=reason, note=note
    )


def interrupt_overdue() -> None:
    overdue = Run.with_sides.active().filter(deadline__lte=Now(), interrupted=None)
    if not overdue.exists():
        return
    with transaction.atomic():  # A run that is being sealed is locked, and is passed over.
        locked = overdue.select_for_update(no_key=True, skip_locked=True)
        for run_id in locked.values_list("pk", flat=True):
            disk = disks.holding_up(run_id)
            note = f"{disk.title} was full as the deadline came." if disk else F("note")
            Run.with_sides.filter(pk=run_id).update(interrupted="deadline", note=note)


def reclaim_expired() -> None:
    """Free the slices of workers that died, froze, or could not write."""
    expired = Slice.objects.filter(lease_until__lt=Now())
    if not expired.exists():
        return
    with transaction.atomic():
        lapsed = list(expired.select_for_update(skip_locked=True).only("run_id", "lapses"))
        Slice.objects.filter(pk__in=[one.pk for one in lapsed]).update(**_RELEASED)
        # A full disk says nothing of the slice.
        blamed = [one for one in lapsed if not disks.holding_up(one.run_id)]
        Slice.objects.filter(pk__in=[one.pk for one in blamed]).update(lapses=F("lapses") + 1)
    for one in blamed:
        if one.lapses + 1 >= MAX_LAPSES:
            interrupt(
                one.run_id,
                "error",
                f"Workers took up the same IDs {MAX_LAPSES} times in a row, and stored nothing. "
                "The cause is not known. Check the logs of the workers and of PostgreSQL.",
            )
