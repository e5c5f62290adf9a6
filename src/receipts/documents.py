"""A sealed receipt, as programs get it."""

from dataclasses import replace
from itertools import islice
from typing import Any

from msgspec import structs

from receipts.browsing.selections import Selection
from receipts.items import first_page
from receipts.models import Receipt
from receipts.proofs import sha256, wording
from receipts.proofs.receipt import counted
from receipts.results import Results
from scanloop.records.jsondata import decode_stored
from scanloop.records.outcomes import item_document
from scanloop.records.times import instant

LISTED = 20


def receipt_document(receipt: Receipt, chain: bool = False) -> dict[str, Any]:
    """With `chain`, a retry's counts, summary and lists take in the runs before it."""
    results = Results(receipt, chain)
    listed = [
        structs.replace(item, values=None)  # A receipt lists no values, and they can be large.
        for outcome in ("matched", "failed")
        for item in results.fetch(results.select(outcome=outcome)[:LISTED])
    ]
    findings = replace(receipt.findings, counts=results.counts, summary=results.summary)
    document = findings.document(str(receipt.public_id), receipt.tool_name, listed)
    if receipt.retry_of:
        document |= {
            "retry_of": str(receipt.retry_of.public_id),
            "combined": receipt.combined.document(),
        }
    erased = sum(link.erased.items for link in results.links)
    if erased:
        document["erased"] = erased
    return document


def whole_receipt(receipt: Receipt) -> dict[str, Any]:
    """Everything but its items, contract and tool.

    This is what is signed, so a key that every receipt gains needs a new format.
    """
    document = _format_1(receipt)
    if receipt.format >= 2:
        document |= _added_by_format_2(receipt)
    if receipt.format >= wording.FIRST_FORMAT:
        document["salt"] = receipt.salt
    if receipt.parameters:
        document["parameters"] = receipt.parameters
    if receipt.sides:
        document["related"] = receipt.related
        document["sides"] = {name: _side(side) for name, side in receipt.sides.items()}
    return document


def _side(side: Receipt) -> dict[str, Any]:
    return {
        "tool": side.tool_name,
        "tool_hash": sha256(side.tool_json),
        **counted(side.counts),
        "requested": side.requested,
        "gaps": side.gaps,
        "stop_reason": side.stop_reason,
        "digest": side.digest,
        "items_hash": side.items_hash,
    }


def _added_by_format_2(receipt: Receipt) -> dict[str, Any]:
    return {
        "format": receipt.format,
        "warnings": receipt.warnings,
        "warning_count": len(receipt.warnings),
        "data_ages": receipt.data_ages,
        "combined_summary": receipt.chain_summary_json
        and decode_stored(receipt.chain_summary_json),
    }


def _format_1(receipt: Receipt) -> dict[str, Any]:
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


def item_page(selection: Selection, start: int, limit: int) -> dict[str, Any]:
    """`start` is an item's number or, where they are sorted, a count of items."""
    results = selection.results
    if selection.is_sorted:
        numbers = list(selection.numbers(start, start + limit + 1))
    else:
        numbers = list(islice(results.numbers(selection.items, start), limit + 1))
    found = first_page(results.each(numbers[:limit]))
    following = None
    if len(numbers) > len(found):
        following = str(start + len(found) if selection.is_sorted else numbers[len(found)])
    return {
        "items": [item_document(results.receipt.tool_name, item) for item in found],
        "next_cursor": following,
    }
