"""A sealed receipt, as programs get it."""

from typing import Any

from receipts import items
from receipts.models import Receipt
from scanloop.outcomes import Outcome, item_document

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


def item_page(receipt: Receipt, outcome: Outcome | None, start: int, limit: int) -> dict[str, Any]:
    found = items.fetch(items.select(receipt, outcome=outcome).filter(position__gte=start)[: limit + 1])
    return {
        "items": [item_document(receipt.tool_name, item) for item in found[:limit]],
        "next_cursor": str(found[limit].position) if len(found) > limit else None,
    }
