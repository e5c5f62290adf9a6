"""Lanes for reads outside a run. They count against the tool's concurrency, and go ahead of the next slice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import Sum
from django.db.models.functions import Now

from scanloop.errors import Fault
from scans.models import Gate, Loan, Run, Slice
from scans.work.waking import wake

PATIENCE_SECONDS = 8  # A slice is given back within a few seconds, unless its source is slow.


def lanes_taken(tool_id: int, up_to: Loan | None = None) -> int:
    loans = Loan.objects.filter(gate=tool_id, until__gt=Now())
    holders = (
        Slice.objects.filter(run__tool=tool_id, lease_until__isnull=False),
        loans.filter(pk__lte=up_to.pk) if up_to else loans,
    )
    return sum(held.aggregate(lanes=Sum("lanes", default=0))["lanes"] for held in holders)


@contextmanager
def borrowed(tool_id: int, wanted: int, seconds: float) -> Iterator[tuple[Gate, int]]:
    """Up to half of the tool's lanes, for at most `seconds`. Raises Fault if they do not come free."""
    with transaction.atomic():
        gate = Gate.objects.select_for_update().get(pk=tool_id)
        gate.loans.filter(until__lte=Now()).delete()
        until = Now() + timedelta(seconds=PATIENCE_SECONDS + seconds + 1)
        loan = gate.loans.create(lanes=max(1, min(wanted, gate.concurrency // 2)), until=until)
    try:
        give_up = time.monotonic() + PATIENCE_SECONDS
        while lanes_taken(tool_id, loan) > gate.concurrency:
            if time.monotonic() > give_up:
                raise Fault("rate_limited", "Other reads are using all of the tool's calls at once. Try again.")
            time.sleep(0.05)
        yield gate, loan.lanes
    finally:
        loan.delete()
        if Run.objects.active().filter(tool=tool_id).exists():
            wake()
