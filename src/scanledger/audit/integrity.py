"""Running an integrity check.

It is a leased job, done in turns, so that it survives its worker and starves no scan.
"""

import time
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Sum
from django.db.models.functions import Now

from receipts import ledger
from receipts.models import LedgerEntry, Receipt
from receipts.proofs import sha256
from receipts.proofs.chain import checkpoint_in
from scanbase.actors import WORKER, Actor, Conflict
from scanbase.jobs import JobQueue, Lease, LeaseLost
from scanledger.audit.inspection import Inspection
from scanledger.audit.models import Check
from scans.work.waking import wake

TURN_SECONDS = 3.0
HEARTBEAT_SECONDS = 0.5
LEASE = timedelta(seconds=30)
CHECKS = JobQueue(Check.objects.filter(finished_at=None), LEASE, due_field="lease_until")
_PROGRESS = (
    "entries_done",
    "last_hash",
    "items_done",
    "items_in_hand",
    "signed",
    "unsigned",
    "erased",
    "not_replayed",
    "faults",
    "more_faults",
)


@transaction.atomic
def start(actor: Actor, checkpoint: bytes | None = None) -> Check:
    actor.require("audit.inspect")
    given = None if checkpoint is None else checkpoint_in(checkpoint).text()
    items = Receipt.objects.aggregate(items=Sum("requested", default=0))["items"]
    try:
        check = Check.objects.create(
            started_by=actor.person, checkpoint=given, entries=0, items=items
        )
    except IntegrityError:
        raise Conflict("Your last check is still running. Wait for it to end.") from None
    wake("integrity.work")
    entry = ledger.append(
        actor, "check.started", f"check:{check.pk}", checkpoint_hash=given and sha256(given)
    )
    check.entries = entry.number
    check.save(update_fields=["entries"])
    return check


@transaction.atomic
def cancel(actor: Actor, check: Check) -> None:
    actor.require("audit.inspect")
    running = Check.objects.filter(pk=check.pk, finished_at=None)
    if running.update(finished_at=Now(), cancelled=True):
        ledger.append(actor, "check.cancelled", f"check:{check.pk}")


def sweep() -> None:
    if CHECKS.due().exists():
        wake("integrity.work")


def take_turn() -> bool:
    """False if no check waits."""
    lease = CHECKS.claim()
    if lease is None:
        return False
    with suppress(LeaseLost):
        _Turn(lease).work()
    return True


class _Turn:
    def __init__(self, lease: Lease[Check]) -> None:
        self._lease = lease
        self._check = lease.job
        self._began = self._last_heartbeat = time.monotonic()

    def _progress(self) -> dict[str, Any]:
        return {name: getattr(self._check, name) for name in _PROGRESS}

    def _heartbeat(self) -> None:
        if time.monotonic() > self._last_heartbeat + HEARTBEAT_SECONDS:
            self._last_heartbeat = time.monotonic()
            self._lease.renew(**self._progress())

    def work(self) -> None:
        check = self._check
        inspection = Inspection(check, self._heartbeat)
        unchecked = LedgerEntry.objects.filter(number__lte=check.entries)
        if check.last_hash:
            unchecked = unchecked.filter(number__gt=check.entries_done)
        for entry in chain.from_iterable(ledger.batches(unchecked)):
            inspection.entry(entry)
            self._heartbeat()
            if time.monotonic() > self._began + TURN_SECONDS:
                self._lease.release(**self._progress())
                wake("integrity.work")
                return
        inspection.ending()
        with self._lease.writing(finished_at=Now(), **self._progress()):
            ledger.append(
                WORKER,
                "check.finished",
                f"check:{check.pk}",
                entries=check.entries,
                faults=check.fault_count,
            )
