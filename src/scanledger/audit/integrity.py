"""Running an integrity check: in turns, under a lease, so that it survives its worker and starves no scan."""

import time
from contextlib import suppress
from datetime import timedelta
from itertools import chain

from django.db import IntegrityError, transaction
from django.db.models import F, Sum
from django.db.models.functions import Now

from receipts import ledger
from receipts.models import LedgerEntry, Receipt
from receipts.proofs import sha256
from receipts.proofs.chain import checkpoint_in
from scanbase.actors import WORKER, Actor, Conflict
from scanledger.audit.inspection import Inspection, LeaseLost
from scanledger.audit.models import Check
from scans.work.waking import wake

TURN_SECONDS, HEARTBEAT_SECONDS = 3.0, 0.5
LEASE = timedelta(seconds=30)
_PROGRESS = (
    "entries_done",
    "last_hash",
    "items_done",
    "items_in_hand",
    "signed",
    "unsigned",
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
    if Check.objects.filter(pk=check.pk, finished_at=None).update(
        finished_at=Now(), cancelled=True, attempt=F("attempt") + 1
    ):
        ledger.append(actor, "check.cancelled", f"check:{check.pk}")


def sweep() -> None:
    if Check.objects.filter(finished_at=None, lease_until__lte=Now()).exists():
        wake("integrity.work")


def take_turn() -> bool:
    """False if no check waits."""
    with transaction.atomic():
        free = Check.objects.filter(finished_at=None, lease_until__lte=Now()).order_by(
            "lease_until"
        )
        if not (check := free.select_for_update(skip_locked=True).first()):
            return False
        check.attempt += 1
        Check.objects.filter(pk=check.pk).update(attempt=check.attempt, lease_until=Now() + LEASE)
    with suppress(LeaseLost):
        _Turn(check).work()
    return True


class _Turn:
    def __init__(self, check: Check) -> None:
        self._check = check
        self._began = self._last_heartbeat = time.monotonic()

    def _write(self, **changes: object) -> None:
        if not Check.objects.filter(pk=self._check.pk, attempt=self._check.attempt).update(
            **changes
        ):
            raise LeaseLost

    def _save(self, **changes: object) -> None:
        self._write(**{name: getattr(self._check, name) for name in _PROGRESS}, **changes)

    def _heartbeat(self) -> None:
        if time.monotonic() > self._last_heartbeat + HEARTBEAT_SECONDS:
            self._last_heartbeat = time.monotonic()
            self._save(lease_until=Now() + LEASE)

    def work(self) -> None:
        check, inspection = self._check, Inspection(self._check, self._heartbeat)
        rest = LedgerEntry.objects.filter(number__lte=check.entries)
        for entry in chain.from_iterable(
            ledger.batches(rest.filter(number__gt=check.entries_done) if check.last_hash else rest)
        ):
            inspection.entry(entry)
            self._heartbeat()
            if time.monotonic() > self._began + TURN_SECONDS:
                self._save(lease_until=Now())
                wake("integrity.work")
                return
        inspection.ending()
        with transaction.atomic():
            self._save(finished_at=Now())
            ledger.append(
                WORKER,
                "check.finished",
                f"check:{check.pk}",
                entries=check.entries,
                faults=check.fault_count,
            )
