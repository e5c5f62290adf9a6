"""Sealing a receipt, from the items that are stored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import cast

from django.db.models import Count
from django.utils import timezone

from receipts import items, ledger, signing, stretches
from receipts.actors import WORKER
from receipts.documents import whole_receipt
from receipts.models import Receipt, Signature
from receipts.proofs import envelopes, sha256
from receipts.proofs.items import ItemsHash
from receipts.proofs.receipt import Sealed
from scanloop.digest import DIGEST_VERSION, Digest
from scanloop.jsondata import encode
from scanloop.outcomes import Matched
from scanloop.receipt import Counts
from scanloop.stopping import StopReason
from scanloop.summary import Summary

_COUNTED = ("matched", "not_matched", "failed", "not_scanned", "not_found", "borderline")
_STEP = 2_000


def seal(
    receipt: Receipt, stop_reason: StopReason, *, requested: int, reads: int, gaps: Sequence[str], notes: Sequence[str]
) -> None:
    """The last step of a transaction. The database refuses it unless the items add up to `requested`."""
    counts = _count(receipt, has_gaps=bool(gaps))
    digest, hashing = Digest(receipt.plan), ItemsHash()
    for hashes, lines in _hashed(receipt, requested):
        hashing.add(hashes)
        digest.add(lines)
    stretches.drop(receipt.pk)
    for name in _COUNTED:
        setattr(receipt, name, getattr(counts, name))
    if counts.failed:
        by_code = receipt.items.filter(outcome="failed").values_list("code").annotate(Count("position"))
        receipt.failures_by_code = dict(by_code)
    receipt.requested, receipt.reads, receipt.stop_reason = requested, reads, stop_reason
    receipt.gaps, receipt.notes = list(gaps), [*gaps, *notes]
    if receipt.retry_of:
        receipt.chain_counts = asdict(_across_chain(receipt, receipt.retry_of))
    receipt.summary_json = _summary(receipt)
    receipt.digest, receipt.digest_version = str(digest), DIGEST_VERSION
    receipt.sealed_at = timezone.now()
    receipt.save()
    detail = {"digest": receipt.digest, "stop_reason": stop_reason, "statement_hash": _sign(receipt, hashing)}
    detail |= {"retry_of": str(receipt.retry_of.public_id)} if receipt.retry_of else {}
    ledger.append(WORKER, "receipt.sealed", receipt.subject, **detail, **counts.document())


def _count(receipt: Receipt, has_gaps: bool) -> Counts:
    counts: Counter[str] = Counter()
    for outcome, missing, borderline, number in receipt.items.values_list("outcome", "missing", "borderline").annotate(
        number=Count("*")
    ):
        counts.update({outcome: number, "not_found": number * missing, "borderline": number * borderline})
    return Counts(**{name: counts[name] for name in _COUNTED}, has_gaps=has_gaps)


def _hashed(receipt: Receipt, requested: int) -> Iterator[tuple[bytes, bytes]]:
    """Every item, in order: from its stretch, or else read again."""
    reached = 0
    for start, stop, hashes, lines in chain(stretches.kept(receipt.pk), [(requested, requested, b"", b"")]):
        for first in range(reached, start, _STEP):
            between = receipt.items.filter(position__gte=first, position__lt=min(first + _STEP, start))
            yield stretches.hashed(items.fetch(between.order_by("position")))
        if hashes:
            yield hashes, lines
        reached = stop


def _summary(receipt: Receipt) -> str | None:
    plan = receipt.plan
    if plan.contract.summary is None:
        return None
    summary = Summary(plan.contract.summary, plan.fields, plan.contract.inputs)
    for item in items.stream(receipt.pk, only_matches=True):
        summary.add(cast(Matched, item))
    return encode(summary.document(partial=not receipt.counts.complete)).decode()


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
