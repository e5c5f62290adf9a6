"""Moving a pack's run on: a few contracts at a time, and its seal when the last has ended."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from receipts import ledger, signing
from receipts.proofs import envelopes, sha256
from receipts.proofs.packs import PackSealed, PartResult
from scanbase.actors import WORKER
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanloop.records.times import instant
from scans.models import PackNews, PackPart, PackRun, Run
from scans.work.waking import wake

AT_ONCE = 4


def advance_all() -> None:
    """After any run has ended, and from the sweeper, in case that worker died."""
    for key in PackRun.objects.active().values_list("pk", flat=True):
        try:
            with transaction.atomic():
                free = PackRun.objects.active().select_for_update(no_key=True)
                for pack_run in free.filter(pk=key):
                    advance(pack_run)
        except DATABASE_LOST:
            raise
        except Exception as error:  # One pack's fault must not hold up the rest of the sweep.
            log_unforeseen(f"pack_run:{key}", error)


def advance(pack_run: PackRun) -> None:
    """Call it under the lock of the pack's run."""
    unfinished = pack_run.parts.filter(run__isnull=False, run__finished_at=None)
    runs = list(unfinished.order_by("position").values_list("run", "run__held"))
    if not runs:
        _seal(pack_run)
        return
    held = [key for key, is_held in runs if is_held]
    next_up = held[: max(0, AT_ONCE - (len(runs) - len(held)))]
    if next_up:
        with_sides = Run.with_sides.filter(Q(pk__in=next_up) | Q(side_of__in=next_up))
        list(with_sides.order_by("pk").select_for_update(no_key=True).values("pk"))
        with_sides.update(held=False)
        wake()


def result_of(part: PackPart) -> PartResult:
    """Once it has ended."""
    about = (str(part.contract_id), part.name)
    if part.run is None:
        return PartResult(*about, "incomplete", None, None, part.obstacle)
    receipt = part.run.receipt
    return PartResult(*about, receipt.verdict.tone, str(receipt.public_id), receipt.digest, None)


def results_of(pack_run: PackRun) -> list[PartResult]:
    parts = pack_run.parts.select_related("run__receipt").order_by("position")
    return list(map(result_of, parts))


def _seal(pack_run: PackRun) -> None:
    key = signing.current()
    pack_run.sealed_at = timezone.now()
    statement = PackSealed(
        id=str(pack_run.pk),
        pack=str(pack_run.pack_id),
        name=pack_run.title,
        pack_hash=sha256(pack_run.version.json),
        as_of=instant(pack_run.as_of),
        started_by=pack_run.started_by.username,
        sealed_at=pack_run.sealed_at,
        retry_of=str(pack_run.retry_of_id) if pack_run.retry_of_id else None,
        parts=results_of(pack_run),
        ledger=ledger.lock(),
    )
    envelope = envelopes.sign(statement, key)
    pack_run.signature = envelope.text()
    pack_run.save(update_fields=["sealed_at", "signature"])
    PackNews.objects.create(pack_run=pack_run)
    ledger.append(
        WORKER,
        "pack_run.sealed",
        pack_run.subject,
        verdict=statement.verdict.tone,
        summary=str(statement.verdict),
        statement_hash=sha256(envelope.payload),
    )
