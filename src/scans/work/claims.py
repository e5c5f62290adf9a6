"""Claiming the next slice of a run, within its tool's concurrency."""

import time
import uuid
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models.functions import Now

from scanbase import locks
from scanloop.engine.relating import seconds_to_judge
from scanloop.engine.stopping import UNTRIED
from scanloop.net.pacing import PAUSED_PAST_DEADLINE
from scanloop.readers.files import FileReader
from scans.models import Gate, Run, Slice
from scans.work import policy, staging
from scans.work.leases import LEASE, Lease, interrupt
from scans.work.reservations import slots_taken
from scans.work.sharing import is_being_parsed_for
from scans.work.waking import wake


@transaction.atomic
def claim(run_id: uuid.UUID) -> Lease | None:
    """None if the run has nothing that can start now.

    Locks are taken in the order gate, run, slice.
    """
    gate = locks.taken(
        Gate.objects.select_for_update(of=["self"])
        .annotate(now=Now())
        .filter(tool__runs=run_id)
        .get
    )
    runs = (
        Run.with_sides.active()
        .filter(pk=run_id, interrupted=None)
        .select_related("receipt", "tool_version")
    )
    run = runs.select_for_update(of=["self"], no_key=True, skip_locked=True).first()
    if run is None or _waits_for_a_side(run) or is_being_parsed_for(run):
        return None
    now: datetime = gate.now
    if run.has_sides:
        return _claim_judging(run, gate, now)
    deadline = run.deadline or now + timedelta(seconds=run.receipt.contract.limits.deadline_seconds)
    paused_until = now if run.is_staged else gate.paused_until
    booked_until = now if run.is_staged else gate.booked_until
    timing = policy.timing(
        now, deadline=deadline, paused_until=paused_until, booked_until=booked_until
    )
    if timing is policy.Timing.GIVE_UP:
        interrupt(run.pk, "deadline", PAUSED_PAST_DEADLINE)
        wake()
    if timing is not policy.Timing.START:
        return None

    free = gate.concurrency - slots_taken(gate.tool_id)
    if free <= 0:
        return None
    reader = FileReader if run.is_staged else run.tool_version.definition.reader
    load = _load_of(run)
    slots = policy.slots_for_lease(
        load,
        free=free,
        most=reader.max_slots,
        in_order=run.receipt.contract.limits.max_matches is not None,
    )
    if not slots:
        return None
    size = policy.slice_size(
        total=run.end,
        slots=slots,
        concurrency=gate.concurrency,
        batch_size=reader.batch_size,
        rate=load.rate,
    )
    chosen = _next_slice(run, size)
    if chosen is None:
        return None
    lease = _lease(run, chosen, gate, slots, now, deadline)
    if free > chosen.slots and _has_more_work(run, chosen):
        wake()
    return lease


def _waits_for_a_side(run: Run) -> bool:
    if run.side_of and run.id_set_id is None and run.reads_same_ids:
        own = run.side_of.sides[0]
        return not (own.id_set_id or own.finished_at)
    if not run.needs_join:
        return False
    sides = list(run.sides.values_list("claimed_at", "finished_at"))
    began = min((claimed for claimed, _ in sides if claimed), default=None)
    if began and not run.claimed_at:
        run.claimed_at = began
        run.save(update_fields=["claimed_at"])
    return not all(finished for _, finished in sides)


def _claim_judging(run: Run, gate: Gate, now: datetime) -> Lease | None:
    """It calls no source, so its tool's limits do not bind it."""
    limits = run.receipt.contract.limits
    deadline = run.deadline or now + timedelta(seconds=seconds_to_judge(limits))
    has_nothing = not (run.needs_join or run.id_set_id)
    if has_nothing or deadline <= now or (limits.max_matches and _load_of(run).scanning):
        return None
    chosen = _next_slice(run, policy.SLICE_ITEMS)
    if chosen is None:
        return None
    if _has_more_work(run, chosen):
        wake()
    return _lease(run, chosen, gate, 1, now, deadline)


def _has_more_work(run: Run, chosen: Slice) -> bool:
    return run.sliced_to < run.end or chosen.stop < run.sliced_to


def _lease(
    run: Run, chosen: Slice, gate: Gate, slots: int, now: datetime, deadline: datetime
) -> Lease:
    chosen.attempt += 1
    chosen.slots = max(1, min(slots, chosen.stop - chosen.start))
    chosen.lease_until = now + LEASE
    chosen.draining = False
    chosen.save()
    run.claimed_at = run.claimed_at or now
    run.deadline = deadline
    run.served_at = now
    run.save(update_fields=["claimed_at", "deadline", "served_at", "sliced_to"])
    return Lease(run, chosen, gate, deadline=time.monotonic() + (deadline - now).total_seconds())


def _load_of(run: Run) -> policy.Load:
    leased = run.slices.filter(lease_until__isnull=False)
    draining = list(leased.values_list("draining", flat=True))
    measured = run.slices.exclude(rate=None).order_by("-start")
    return policy.Load(
        scanning=draining.count(False),
        draining=draining.count(True),
        rate=measured.values_list("rate", flat=True).first(),
    )


def _next_slice(run: Run, size: int) -> Slice | None:
    """The first one that was given back, or else a new one of this size."""
    waiting = run.slices.filter(done=False, lease_until=None).order_by("start")
    if not run.prepared:
        return waiting.first() if run.slices.exists() else Slice(run=run, start=0, stop=0, marks="")
    given_back = waiting.filter(start__lt=run.end).first()
    if given_back:
        return _cut_down(given_back, size)
    if run.sliced_to >= run.end:
        return None
    start = run.sliced_to
    size = min(size, run.end - start)
    if run.is_staged:
        size = staging.cut_to_bytes(run, start, size)
    run.sliced_to += size
    return Slice(run=run, start=start, stop=start + size, marks=UNTRIED.decode() * size)


def _cut_down(given_back: Slice, size: int) -> Slice:
    """To `size` IDs past those that it has reached, unless that would leave only a few."""
    cut = len(given_back.marks.rstrip(UNTRIED.decode())) + size
    rest = given_back.marks[cut:]
    if len(rest) >= size:
        stop = given_back.stop
        given_back.stop = given_back.start + cut
        given_back.marks = given_back.marks[:cut]
        Slice.objects.create(run=given_back.run, start=given_back.stop, stop=stop, marks=rest)
    return given_back
