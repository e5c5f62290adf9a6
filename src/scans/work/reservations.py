"""Slots for reads outside a run.

They count against the tool's concurrency, and go ahead of the next slice.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Sum
from django.db.models.functions import Now

from scanbase import admission
from scanbase.jobs import HOLD, renewing
from scanloop.errors import Fault
from scans.models import Gate, Reservation, Run, Slice
from scans.work import policy
from scans.work.waking import wake

PATIENCE_SECONDS = 8  # A slice is given back within a few seconds, unless its source is slow.


def slots_taken(tool_id: int, up_to: Reservation | None = None) -> int:
    reservations = Reservation.objects.filter(gate=tool_id, until__gt=Now())
    holders = (
        Slice.objects.filter(run__tool=tool_id, run__has_sides=False, lease_until__isnull=False),
        reservations.filter(pk__lte=up_to.pk) if up_to else reservations,
    )
    return sum(held.aggregate(slots=Sum("slots", default=0))["slots"] for held in holders)


@contextmanager
def reserved(tool_id: int, wanted: int) -> Iterator[tuple[Gate, int]]:
    """Up to half of the tool's slots. Raises Fault if they do not come free."""
    admission.may_wait_on_a_source()
    with transaction.atomic():
        gate = Gate.objects.select_for_update().get(pk=tool_id)
        gate.reservations.filter(until__lte=Now()).delete()
        slots = policy.slots_for_reservation(wanted, gate.concurrency)
        reservation = gate.reservations.create(slots=slots, until=Now() + HOLD)
    held = Reservation.objects.filter(pk=reservation.pk)
    try:
        with renewing(lambda: held.update(until=Now() + HOLD)):
            _wait_for_turn(gate, reservation)
            yield gate, reservation.slots
    finally:
        reservation.delete()
        if Run.with_sides.active().filter(tool=tool_id).exists():
            wake()


def _wait_for_turn(gate: Gate, reservation: Reservation) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while slots_taken(gate.pk, reservation) > gate.concurrency:
        if time.monotonic() > give_up:
            reason = "Other reads are using all of the tool's calls at once. Try again."
            raise Fault("rate_limited", reason)
        time.sleep(0.05)
