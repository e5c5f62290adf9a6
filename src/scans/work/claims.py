"""Claiming the next slice of a run, within its tool's concurrency."""

import math
import time
import uuid
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models.functions import Now

from scanbase import locks
from scanloop.engine.stopping import UNTRIED
from scanloop.net.pacing import PAUSED_PAST_DEADLINE
from scans.models import Gate, Run, Slice
from scans.work.leases import LEASE, TURN_SECONDS, Lease, interrupt
from scans.work.reservations import slots_taken
from scans.work.waking import wake

# A process gets the slots that keep it near this many calls a second, so that a wide tool spreads
# over cores.
PROCESS_RATE = 2_000
FEWEST_SLOTS = 32
SLICE_CALLS = 10_000
SLICE_ITEMS = 50_000
# A worker that waits on slow calls is no use to other runs. A run gets more only while its calls
# prove prompt.
MAX_WAITING_WORKERS = 2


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
        Run.objects.active()
        .filter(pk=run_id, interrupted=None)
        .select_related("receipt", "tool_version")
    )
    run = runs.select_for_update(of=["self"], no_key=True, skip_locked=True).first()
    if run is None:
        return None
    now: datetime = gate.now
    deadline = run.deadline or now + timedelta(seconds=run.receipt.contract.limits.deadline_seconds)
    if gate.paused_until >= deadline > now:
        interrupt(run.pk, "deadline", PAUSED_PAST_DEADLINE)
        wake()
        return None
    if deadline <= now or max(gate.paused_until, gate.booked_until) > now + timedelta(
        seconds=TURN_SECONDS
    ):
        return None

    free = gate.concurrency - slots_taken(gate.tool_id)
    mine = list(run.slices.filter(lease_until__isnull=False).values_list("draining", flat=True))
    # With a limit on matches, slices that ran side by side would each read ahead to that limit.
    in_order = run.receipt.contract.limits.max_matches is not None
    rate = run.slices.exclude(rate=None).order_by("-start").values_list("rate", flat=True).first()
    prompt = bool(rate) and not any(mine)
    if (
        free <= 0
        or (len(mine) >= MAX_WAITING_WORKERS and not prompt)
        or (in_order and not all(mine))
    ):
        return None
    share = max(FEWEST_SLOTS, round(PROCESS_RATE / rate)) if rate and not in_order else free
    slots = min(free, run.tool_version.definition.reader.max_slots, share)
    chosen = _next_slice(run, slots, gate.concurrency)
    if chosen is None:
        return None

    chosen.attempt += 1
    chosen.slots = max(1, min(slots, chosen.stop - chosen.start))
    chosen.lease_until = now + LEASE
    chosen.draining = False
    chosen.save()
    run.claimed_at = run.claimed_at or now
    run.deadline = deadline
    run.served_at = now
    run.save(update_fields=["claimed_at", "deadline", "served_at", "sliced_to"])
    if free > chosen.slots and (run.sliced_to < run.end or chosen.stop < run.sliced_to):
        wake()
    return Lease(run, chosen, gate, deadline=time.monotonic() + (deadline - now).total_seconds())


def _next_slice(run: Run, slots: int, concurrency: int) -> Slice | None:
    """The first one that was given back, or else a new one."""
    waiting = run.slices.filter(done=False, lease_until=None).order_by("start")
    if not run.prepared:
        return waiting.first() if run.slices.exists() else Slice(run=run, start=0, stop=0, marks="")
    given_back = waiting.filter(start__lt=run.end).first()
    if given_back:
        return given_back
    if run.sliced_to >= run.end:
        return None
    batch = run.tool_version.definition.reader.batch_size
    fair_share = math.ceil(run.end * slots / concurrency)
    size = min(
        max(fair_share, 4 * slots * batch),
        SLICE_CALLS * batch,
        SLICE_ITEMS,
        run.end - run.sliced_to,
    )
    start = run.sliced_to
    run.sliced_to = run.sliced_to + size
    return Slice(run=run, start=start, stop=start + size, marks=UNTRIED.decode() * size)
