"""Sealing a receipt, from the items that are stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec
from django.db.models import Count
from django.db.models.functions import Length
from django.utils import timezone

from receipts import chunks, hash_cache, id_index, ledger, signing
from receipts.documents import whole_receipt
from receipts.models import Receipt, Signature
from receipts.proofs import envelopes, new_salt, sha256
from receipts.proofs.items import ItemsHash
from receipts.proofs.receipt import FORMAT, Sealed
from receipts.proofs.wording import signed_form
from receipts.related.changed_answers import changed_answers
from receipts.results import Results
from receipts.tool_changes import doubts_across
from scanbase import planner
from scanbase.actors import WORKER
from scanloop.engine import relating
from scanloop.engine.digest import DIGEST_VERSION, Digest
from scanloop.engine.observed import Observed
from scanloop.engine.receipt import COUNTED, Counts, Findings
from scanloop.engine.remarks import remarks_on
from scanloop.engine.stopping import StopReason
from scanloop.records.jsondata import encode

_POSITION_BYTES = 4


def total_up(
    receipt: Receipt,
    stop_reason: StopReason,
    *,
    requested: int,
    reads: int,
    gaps: Sequence[str],
    observed: Observed,
) -> None:
    """Fills in all that the receipt will say, and saves nothing.

    For a retry, `observed` is the whole chain's.
    """
    counts = _count(receipt, has_gaps=bool(gaps))
    planner.tell_of(
        "receipts_item", "receipt_id, outcome, position", counts.matched + counts.failed
    )
    combined = _across_chain(receipt, counts) if receipt.side_of is None else counts
    for name in COUNTED:
        setattr(receipt, name, getattr(counts, name))
    observed += Observed(warnings=list(doubts_across(receipt.chain())))
    if receipt.sides:
        observed += _cover_sides(receipt)
        observed += Observed(warnings=list(changed_answers(receipt, requested)))
    remarks = remarks_on(receipt.judge, observed, combined, timezone.now())
    if counts.failed:
        by_code = (
            receipt.rows.filter(outcome="failed").values_list("code").annotate(Count("position"))
        )
        receipt.failures_by_code = dict(by_code)
    receipt.requested = requested
    receipt.reads = reads
    receipt.stop_reason = stop_reason
    receipt.gaps = list(gaps)
    receipt.notes = [*gaps, *remarks.notes]
    receipt.warnings = msgspec.to_builtins(remarks.warnings)
    receipt.data_ages = msgspec.to_builtins(remarks.data_ages)
    receipt.summary_json = _as_json(Results(receipt, chain=False).summarise())
    if receipt.retry_of and receipt.side_of is None:  # A side holds all that its chain has read.
        receipt.chain_counts = asdict(replace(combined, warning_count=len(remarks.warnings)))
        receipt.chain_summary_json = _as_json(Results(receipt).summarise())


def _cover_sides(receipt: Receipt) -> Observed:
    sizes = receipt.joins.values_list("name", Length("unrelated"))
    unrelated = {name: size // _POSITION_BYTES for name, size in sizes}
    sides = _findings_of_sides(receipt)
    receipt.related = relating.coverage(receipt.judge, sides, unrelated)
    return relating.observed_on_other_sides(receipt.judge, sides, unrelated)


def _findings_of_sides(receipt: Receipt) -> dict[str, Findings]:
    return {name: side.findings for name, side in receipt.sides.items()}


def hash_items(receipt: Receipt) -> ItemsHash:
    """After `total_up`. It fills in the digest, and nothing needs the values after that."""
    digest = Digest(receipt.judge, relating.side_digests(_findings_of_sides(receipt)))
    hashing = ItemsHash()
    for hashes, lines in hash_cache.of_every_block(receipt):
        hashing.add(hashes)
        digest.add(lines)
    hash_cache.drop(receipt.pk)
    receipt.digest = str(digest)
    receipt.digest_version = DIGEST_VERSION
    return hashing


def seal(receipt: Receipt, hashing: ItemsHash) -> None:
    """The last step of a transaction. The database refuses it unless the items add up."""
    id_index.build(receipt)
    receipt.format = FORMAT
    receipt.salt = new_salt()
    receipt.sealed_at = timezone.now()
    if receipt.side_of:
        _seal_side(receipt, receipt.side_of, hashing)
        return
    receipt.save()
    detail: dict[str, object] = {
        "digest": receipt.digest,
        "stop_reason": receipt.stop_reason,
        "warning_count": len(receipt.warnings),
        "statement_hash": _sign(receipt, hashing),
    }
    if receipt.retry_of:
        detail["retry_of"] = str(receipt.retry_of.public_id)
    ledger.append(WORKER, "receipt.sealed", receipt.subject, **detail, **receipt.counts.document())


def _seal_side(side: Receipt, whole: Receipt, hashing: ItemsHash) -> None:
    """It has no signature of its own: that of its whole covers it."""
    side.items_hash = str(hashing)
    side.save()
    ledger.append(
        WORKER,
        "side.read",
        whole.subject,
        side=side.side_name,
        tool=side.tool_name,
        requested=side.requested,
        read=side.not_matched,
        digest=side.digest,
    )


def _count(receipt: Receipt, has_gaps: bool) -> Counts:
    counts: Counter[str] = Counter()
    groups = receipt.rows.values_list("outcome", "missing", "borderline")
    for outcome, missing, borderline, number in groups.annotate(number=Count("*")):
        counts[outcome] += number
        if missing:
            counts["not_found"] += number
        if borderline:
            counts["borderline"] += number
    for outcome, marks in receipt.chunks.values_list("outcome", "marks"):
        counts[outcome] += len(marks) - marks.count(chunks.HOLE)
        counts["not_found"] += marks.count(chunks.MISSING)
        counts["borderline"] += marks.count(chunks.BORDERLINE)
    return Counts(**{name: counts[name] for name in COUNTED}, has_gaps=has_gaps)


def _as_json(summary: dict[str, Any] | None) -> str | None:
    return None if summary is None else encode(summary).decode()


def _sign(receipt: Receipt, hashing: ItemsHash) -> str:
    """Gives the hash of the statement."""
    key = signing.current()
    tags = bytes(hashing.tags)
    statement = Sealed(
        receipt=signed_form(whole_receipt(receipt)),
        contract_hash=sha256(receipt.contract_json),
        tool_hash=sha256(receipt.tool_json),
        items_hash=str(hashing),
        tags_hash=sha256(tags),
        ledger=ledger.lock(),
    )
    envelope = envelopes.sign(statement, key)
    Signature.objects.create(receipt=receipt, envelope=envelope.text(), tags=tags)
    return sha256(envelope.payload)


def _across_chain(retry: Receipt, latest: Counts) -> Counts:
    """Each ID counts once, by its latest outcome.

    A retry takes over all that had failed or was not scanned.
    """
    earlier = retry.retry_of
    if earlier is None:
        return latest
    before = earlier.combined
    settled_missing = 0 if retry.contract.not_found == "fail" else before.not_found
    # An undecidable item can be borderline, and has just been judged again.
    judged_again = earlier.rows.filter(outcome="failed", borderline=True).count()
    return replace(
        latest,
        matched=before.matched + latest.matched,
        not_matched=before.not_matched + latest.not_matched,
        not_found=settled_missing + latest.not_found,
        borderline=before.borderline - judged_again + latest.borderline,
    )
