"""Ending a run: when nothing is left, one transaction settles every ID and seals the receipt."""

import uuid
from typing import cast

from django.db import transaction
from django.db.models import Sum

from receipts import sealing, storing
from receipts.models import Receipt
from scanbase.actors import WORKER
from scanloop.engine import relating
from scanloop.engine.observed import Observed
from scanloop.engine.stopping import SETTLED, StopReason, final_cut, open_count
from scanloop.records.outcomes import NotScanned
from scans import id_sets, uploads
from scans.findings import history
from scans.findings.tracking import Tracked, update_from_run
from scans.models import IdSet, Run
from scans.sides import kept_by_retry
from scans.work.leases import joined_marks
from scans.work.minimising import erase_non_matches

_STEP = 20_000
_NEVER_LISTED = "The run ended before its saved query had listed the IDs."


@transaction.atomic
def end_if_over(run_id: uuid.UUID) -> bool:
    found = Run.with_sides.active().filter(pk=run_id)
    # Asked first without the lock, which would make another worker pass over a run that it could
    # claim.
    if not any(map(_is_over, found)):
        return False
    run = found.select_for_update(no_key=True, skip_locked=True).first()
    if run is None or not _is_over(run):
        return False
    receipt = run.receipt
    sides = list(run.sides) if run.has_sides else []
    id_set = sides[0].id_set if sides else run.id_set
    requested = id_set.count if id_set else 0
    _, marks = joined_marks(run.slices.all())
    interrupted = cast(StopReason | None, run.interrupted)
    end, reason = final_cut(marks, requested, receipt.contract.limits, interrupted)
    if sides:
        reason = relating.stop_reason(reason, cast(StopReason, sides[0].receipt.stop_reason))
    elif reason == "finished":
        listing_stop = cast(StopReason | None, run.listing_stop) if id_set else interrupted
        reason = listing_stop or reason
    if len(marks) > end:
        storing.drop_from(receipt, end)  # What was read ahead.
    if id_set:
        _write_unscanned(receipt, id_set, marks[:end])
    if run.side_of_id and receipt.retry_of_id:
        requested += storing.carry_over(kept_by_retry(receipt), receipt, requested)
    storing.merge_small_chunks(receipt)
    reads = run.slices.aggregate(reads=Sum("reads", default=0))["reads"]
    reads += sum(side.receipt.reads for side in sides)
    observed = Observed.restore(sides[0].observed) if sides else _observed(run)
    run.slices.all().delete()
    run.staged.all().delete()
    run.checkpoints.all().delete()
    gaps = id_set.gaps if id_set else [_NEVER_LISTED]
    stops = [one.note for one in (run, *sides[:1]) if one.note and reason == one.interrupted]
    sealing.total_up(
        receipt,
        reason,
        requested=requested,
        reads=reads,
        gaps=gaps,
        observed=Observed(notes=stops) + observed,
    )
    tracked = Tracked() if run.side_of_id else update_from_run(run)
    hashing = sealing.hash_items(receipt)
    erasures = erase_non_matches(receipt)
    sealing.seal(receipt, hashing)
    history.enter(WORKER, tracked.changes)
    for step in erasures:
        step.record()
    run.changes = tracked.counts
    run.id_set = id_set
    run.finished_at = receipt.sealed_at
    run.observed = observed.stored()
    run.save(update_fields=["id_set", "finished_at", "changes", "observed"])
    return True


def _observed(run: Run) -> Observed:
    """By whoever chose its IDs, prepared it, or scanned a slice of it."""
    stored = [run.observed, *run.slices.order_by("start").values_list("observed", flat=True)]
    given = run.id_set.observed if run.id_set else Observed()
    given += Observed(warnings=uploads.about_erased_lines(uploads.ids_in(run.receipt.tool)))
    return sum(map(Observed.restore, stored), given)


def _is_over(run: Run) -> bool:
    if run.slices.filter(lease_until__isnull=False).exists():
        return False
    if run.needs_join and run.sides.active().exists():
        return False
    if run.interrupted:
        return True
    if run.has_sides and not (run.needs_join or run.id_set_id):
        return True  # Its own side ended before it had listed an ID.
    if not run.prepared or run.sliced_to < run.end:
        return False
    unfinished = run.slices.filter(done=False, start__lt=run.end).values_list("start", "marks")
    return not any(open_count(marks[: run.end - start].encode()) for start, marks in unfinished)


def _write_unscanned(receipt: Receipt, id_set: IdSet, kept: bytes) -> None:
    for start in range(0, id_set.count, _STEP):
        stop = min(start + _STEP, id_set.count)
        marks = kept[start:stop].ljust(stop - start)
        if open_count(marks):
            entries = zip(
                range(start, stop), id_sets.entries(id_set, start, stop), marks, strict=True
            )
            unscanned = [
                NotScanned(at, entry.item_id, entry.inputs)
                for at, entry, mark in entries
                if mark not in SETTLED
            ]
            storing.write(receipt, unscanned)
