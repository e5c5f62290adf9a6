"""The pages of a receipt and of one item."""

import uuid
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render

from receipts import items
from receipts.exports.items import item_table
from receipts.frame.paging import Listing
from receipts.models import Item as StoredItem
from receipts.models import Receipt
from receipts.near_misses import measure
from receipts.tables import summary_tables, value_rows
from receipts.templatetags.display import OUTCOMES
from scanloop.fields import walk
from scanloop.nearness import captions
from scanloop.outcomes import Item, item_document

_SECTIONS = {
    "matched": "Matches",
    "failed": "Failures",
    "borderline": "Borderline",
    "not_scanned": "Not scanned",
    "not_matched": "Non-matches",
}


def find_receipt(request: HttpRequest, receipt_id: uuid.UUID) -> Receipt:
    return get_object_or_404(Receipt.objects.visible_to(request.user), public_id=receipt_id)


def receipt(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponseBase:
    found = find_receipt(request, receipt_id)
    for name, words in {"items": "items", **_SECTIONS}.items():
        if (listing := Listing(request, name)).exporting:
            selection, code = _selection(found, listing)
            table = item_table(found, items.in_order(selection), words.lower())
            return listing.export(table, outcome=name in _SECTIONS and name, cause=code)
    if (outcome := request.headers.get("HX-Target", "")) in _SECTIONS:
        return render(
            request, "receipts/section.html", {"receipt": found, "section": _section(request, found, outcome)}
        )
    context = {
        "receipt": found,
        "sections": [_section(request, found, outcome) for outcome in _SECTIONS if getattr(found, outcome)],
        "every_item": Listing(request, "items"),
        "summary": summary_tables(found),
        "allowed": [name for name, _ in walk(found.plan.fields)],
        "has_thresholds": bool(captions(found.plan)) and bool(found.matched or found.not_matched),
        "chain": found.chain() if found.retry_of_id else [],
        "retry": found.retries.order_by("pk").last(),
    }
    return render(request, "receipts/receipt.html", context)


def _selection(receipt: Receipt, listing: Listing) -> tuple[QuerySet[StoredItem], str | None]:
    """A section's items, and the cause that they are narrowed to."""
    cause, outcome = listing.parameter("cause"), listing.name if listing.name in OUTCOMES else None
    code = cause if outcome == "failed" and cause in receipt.failures_by_code else None
    selection = items.select(receipt, outcome=outcome, code=code, search=listing.search)
    return selection.filter(borderline=True) if listing.name == "borderline" else selection, code


def _section(request: HttpRequest, receipt: Receipt, outcome: str) -> dict[str, Any]:
    listing = Listing(request, outcome)
    by_code = receipt.failures_by_code if outcome == "failed" else {}
    selection, code = _selection(receipt, listing)
    if outcome == "failed":
        selection = selection.order_by("code", "position")
    count = None if listing.search else by_code.get(code, getattr(receipt, outcome))
    paged = listing.page(selection, count, per_page=25 if outcome in ("matched", "failed", "not_scanned") else 10)
    return {
        "outcome": outcome,
        "title": _SECTIONS[outcome],
        "count": getattr(receipt, outcome),
        "paged": paged,
        "rows": [
            item_document(receipt.tool_name, item) | {"position": item.position} for item in items.fetch(paged.rows)
        ],
        "code": code,
        "every_cause": listing.url(cause=None, page=None),
        "causes": [(name, count, listing.url(cause=name, page=None)) for name, count in sorted(by_code.items())],
    }


def near_misses(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponse:
    found, listing = find_receipt(request, receipt_id), Listing(request, "near")
    if not (thresholds := captions(found.plan)):
        raise Http404
    index = next((at for at in range(len(thresholds)) if str(at + 1) == listing.parameter("threshold")), 0)
    nearness = measure(found, index)
    context = {
        "receipt": found,
        "thresholds": [(words, at == index, listing.url(threshold=at + 1)) for at, words in enumerate(thresholds)],
        "nearness": nearness,
        "left_out": found.matched + found.not_matched - nearness.measured,
    }
    return render(request, "receipts/near_misses.html", context)


def find_item(receipt: Receipt, position: int) -> Item:
    for found in items.fetch(receipt.items.filter(position=position)):
        return found
    raise Http404


def item(request: HttpRequest, receipt_id: uuid.UUID, position: int) -> HttpResponse:
    found = find_receipt(request, receipt_id)
    document = item_document(found.tool_name, find_item(found, position))
    document["position"] = position
    context = {
        "receipt": found,
        "item": document,
        "values": value_rows(document["values"] or {}, found.plan.fields),
        "inputs": value_rows(document.get("inputs", {}), found.contract.inputs),
    }
    return render(request, "receipts/item.html", context)
