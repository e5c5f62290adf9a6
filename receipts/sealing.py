"""Sealing a receipt, from the items that are stored."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from django.db.models import Count
from django.utils import timezone

from receipts import items, ledger, signing
from receipts.actors import WORKER
from receipts.documents import whole_receipt
from receipts.models import Receipt, Signature
from receipts.proofs import envelopes, sha256
from receipts.proofs.items import ItemsHash
from receipts.proofs.receipt import Sealed
from scanloop.jsondata import encode
from scanloop.receipt import Counts, tally
from scanloop.stopping import StopReason


def seal(
    receipt: Receipt, stop_reason: StopReason, *, requested: int, reads: int, gaps: Sequence[str], notes: Sequence[str]
) -> None:
    """The last step of a transaction. The database refuses it unless the items add up to `requested`."""
    hashing = ItemsHash()
    findings = tally(
        receipt.plan, hashing.over(items.stream(receipt.pk)), stop_reason, reads=reads, gaps=gaps, notes=notes
    )
    counts = findings.counts
    for name in ("matched", "not_matched", "failed", "not_scanned", "not_found", "borderline"):
        setattr(receipt, name, getattr(counts, name))
    if counts.failed:
        by_code = receipt.items.filter(outcome="failed").values_list("code").annotate(Count("position"))
        receipt.failures_by_code = dict(by_code)
    receipt.requested, receipt.reads, receipt.stop_reason = requested, reads, stop_reason
    receipt.gaps, receipt.notes = list(gaps), list(findings.notes)
    if receipt.retry_of:
        receipt.chain_counts = asdict(_across_chain(receipt, receipt.retry_of))
    receipt.summary_json = encode(findings.summary).decode() if findings.summary else None
    receipt.digest, receipt.digest_version = findings.digest, findings.digest_version
    receipt.sealed_at = timezone.now()
    receipt.save()
    detail = {"digest": findings.digest, "stop_reason": stop_reason, "statement_hash": _sign(receipt, hashing)}
    detail |= {"retry_of": str(receipt.retry_of.public_id)} if receipt.retry_of else {}
    ledger.append(WORKER, "receipt.sealed", receipt.subject, **detail, **counts.document())


def _sign(receipt: Receipt, hashing: ItemsHash) -> str:
    """Gives the hash of the statement."""
    key, tags = signing.current(), bytes(hashing.tags)
    statement = Sealed(
        receipt=whole_receipt(receipt),
        contract_hash=sha256(receipt.contract_json),
        tool_hash=sha256(receipt.tool_json),
        items_hash=str(hashing),
        tags_hash=sha256(tags),
        ledger=ledger.lock(),
    )
    envelope = envelopes.sign(statement, key)
    Signature.objects.create(receipt=receipt, envelope=envelope.text(), tags=tags)
    return sha256(envelope.payload)


def _across_chain(retry: Receipt, earlier: Receipt) -> Counts:
    """Each ID counts once, by its latest outcome. A retry takes over all that had failed or was not scanned."""
    before, latest = earlier.combined, retry.counts
    settled_missing = 0 if retry.contract.not_found == "fail" else before.not_found
    # An undecidable item can be borderline, and has just been judged again.
    judged_again = earlier.items.filter(outcome="failed", borderline=True).count()
    return replace(
        latest,
        matched=before.matched + latest.matched,
        not_matched=before.not_matched + latest.not_matched,
        not_found=settled_missing + latest.not_found,
        borderline=before.borderline - judged_again + latest.borderline,
    )
