"""A sealed receipt, as programs get it."""

from typing import Any

from receipts import items
from receipts.models import Receipt
from scanloop.outcomes import Outcome, item_document
from scanloop.times import instant

LISTED = 20


def receipt_document(receipt: Receipt) -> dict[str, Any]:
    listed = [
        item
        for outcome in ("matched", "failed")
        for item in items.fetch(items.select(receipt, outcome=outcome)[:LISTED])
    ]
    document = receipt.findings.document(str(receipt.public_id), receipt.tool_name, listed)
    if receipt.retry_of:
        document |= {"retry_of": str(receipt.retry_of.public_id), "combined": receipt.combined.document()}
    return document


def whole_receipt(receipt: Receipt) -> dict[str, Any]:
    """Everything but its items, contract and tool. This is what is signed, so a new key needs a new version."""
    return {
        "id": str(receipt.public_id),
        "title": receipt.title,
        "tool": receipt.tool_name,
        "as_of": instant(receipt.as_of),
        "as_of_given": receipt.as_of_given,
        "started_by": receipt.started_by.username,
        "sealed_at": receipt.sealed_at and instant(receipt.sealed_at),
        **receipt.counts.document(),
        "requested": receipt.requested,
        "gaps": receipt.gaps,
        "notes": receipt.notes,
        "stop_reason": receipt.stop_reason,
        "failures_by_code": receipt.failures_by_code,
        "reads": receipt.reads,
        "summary": receipt.findings.summary,
        "retry_of": receipt.retry_of and str(receipt.retry_of.public_id),
        "combined": receipt.chain_counts,
        "digest": receipt.digest,
        "digest_version": receipt.digest_version,
    }


def item_page(receipt: Receipt, outcome: Outcome | None, start: int, limit: int) -> dict[str, Any]:
    found = items.fetch(items.select(receipt, outcome=outcome).filter(position__gte=start)[: limit + 1])
    return {
        "items": [item_document(receipt.tool_name, item) for item in found[:limit]],
        "next_cursor": str(found[limit].position) if len(found) > limit else None,
    }
