"""Ending a run: when nothing is left, one transaction settles every ID and seals the receipt."""

import uuid
from typing import cast

from django.db import transaction
from django.db.models import Sum

from receipts import items, sealing
from scanloop.engine.observed import Observed
from scanloop.engine.stopping import StopReason, final_cut, open_count
from scanloop.records.outcomes import NotScanned
from scans import findings, id_sets
from scans.models import IdSet, Run
from scans.work.leases import joined_marks

_STEP = 20_000
_NEVER_LISTED = "The run ended before its saved query had listed the IDs."


@transaction.atomic
def end_if_over(run_id: uuid.UUID) -> bool:
    found = Run.objects.active().filter(pk=run_id)
    # Asked first without the lock, which would make another worker pass over a run that it could
    # claim.
    if not any(map(_is_over, found)):
        return False
    run = found.select_for_update(no_key=True, skip_locked=True).first()
    if run is None or not _is_over(run):
        return False
    receipt = run.receipt
    requested = run.id_set.count if run.id_set else 0
    _, marks = joined_marks(run.slices.all())
    interrupted = cast(StopReason | None, run.interrupted)
    end, reason = final_cut(marks, requested, receipt.contract.limits, interrupted)
    if reason == "finished":
        listing_stop = cast(StopReason | None, run.listing_stop) if run.id_set else interrupted
        reason = listing_stop or reason
    if len(marks) > end:
        items.drop_from(receipt, end)  # What was read ahead.
    if run.id_set:
        _write_unscanned(receipt.pk, run.id_set, marks[:end])
    reads = run.slices.aggregate(reads=Sum("reads", default=0))["reads"]
    observed = _observed(run)
    run.slices.all().delete()
    run.staged.all().delete()
    gaps = run.id_set.gaps if run.id_set else [_NEVER_LISTED]
    stop = Observed(notes=[run.note] if run.note and reason == run.interrupted else [])
    sealing.total_up(
        receipt, reason, requested=requested, reads=reads, gaps=gaps, observed=stop + observed
    )
    run.changes = findings.update_from_run(run)
    sealing.seal(receipt)
    run.finished_at = receipt.sealed_at
    run.observed = observed.stored()
    run.save(update_fields=["finished_at", "changes", "observed"])
    return True


def _observed(run: Run) -> Observed:
    """By whoever chose its IDs, prepared it, or scanned a slice of it."""
    stored = [run.observed, *run.slices.order_by("start").values_list("observed", flat=True)]
    return sum(map(Observed.restore, stored), run.id_set.observed if run.id_set else Observed())


def _is_over(run: Run) -> bool:
    if run.slices.filter(lease_until__isnull=False).exists():
        return False
    if run.interrupted:
        return True
    if not run.prepared or run.sliced_to < run.end:
        return False
    unfinished = run.slices.filter(done=False, start__lt=run.end).values_list("start", "marks")
    return not any(open_count(marks[: run.end - start].encode()) for start, marks in unfinished)


def _write_unscanned(receipt_id: int, id_set: IdSet, kept: bytes) -> None:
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
                if mark not in b"mnf"
            ]
            items.write(receipt_id, unscanned)
