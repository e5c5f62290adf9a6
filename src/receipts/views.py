"""The pages of a receipt, of one item and of one related list."""

import uuid

from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from receipts import items, sizes
from receipts.browsing.addresses import EVERY_ID, selection_in, with_new_condition
from receipts.browsing.sections import TITLES, Section
from receipts.browsing.stored_selections import StoredSelection
from receipts.browsing.summaries import GroupTable, summary_tables
from receipts.erasing.steps import prevents_a_retry
from receipts.exports.lists import export_listing
from receipts.exports.related import record_table
from receipts.exports.work import ItemExport, RelatedExport, is_large, items_file
from receipts.models import Receipt
from receipts.near_misses import NearMisses
from receipts.related import coverage
from receipts.related.comparisons import compare
from receipts.related.partners import lists_of
from receipts.related.records import STATES, NoSuchList, RecordList, Records
from receipts.related.tables import cells_of, columns_of, group_sections
from receipts.results import Results
from receipts.tables import value_rows
from scanbase.actors import Actor
from scanbase.background import asking
from scanbase.background.pages import in_place, prepared
from scanbase.background.work import Progress
from scanbase.web.downloads import FORMATS, download
from scanbase.web.forms import flashing_refusals
from scanbase.web.paging import Listing
from scanloop.contracts.nearness import captions
from scanloop.errors import Refusal
from scanloop.records.fields import walk
from scanloop.records.outcomes import Item, item_document

_FILE_NAMES = {
    EVERY_ID: "items",
    "matched": "matches",
    "failed": "failures",
    "borderline": "borderline",
    "not_scanned": "not scanned",
    "not_matched": "non-matches",
}


def find_receipt(request: HttpRequest, receipt_id: uuid.UUID) -> Receipt:
    return get_object_or_404(Receipt.objects.visible_to(request.user), public_id=receipt_id)


def receipt(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponseBase:
    """A retry's page is that of its whole chain."""
    found = find_receipt(request, receipt_id)
    results = Results(found)
    for name in _FILE_NAMES:
        listing = Listing(request, name)
        if listing.exporting:
            return _exported(listing, results)
        address = with_new_condition(listing)
        if address:
            return redirect(request.path + address)
    summary = summary_tables(Listing(request, "groups"), results)
    groups: GroupTable | None = summary["groups"] if summary else None
    if groups and groups.listing.exporting:
        return groups.exported()

    target = request.headers.get("HX-Target", "")
    if target in TITLES:
        section = Section(Listing(request, target), results)
        reply = render(request, "receipts/section.html", {"receipt": found, "section": section})
        return section.listing.keeping_the_others(reply)

    counts = results.counts
    answered = counts.matched + counts.not_matched
    context = {
        "receipt": found,
        "sections": {name: Section(Listing(request, name), results) for name in TITLES},
        "formats": FORMATS,
        "summary": summary,
        "sides": coverage.side_rows(found),
        "waiting": coverage.waiting(found),
        "group_sections": group_sections(request, results),
        "allowed": [name for name, _ in walk(found.judge.fields)],
        "has_thresholds": bool(captions(found.judge) and answered),
        "old_data": [age for age in found.ages if age.is_notable],
        "chain": results.links if found.retry_of_id else [],
        "cannot_retry": found.erased.last_at and prevents_a_retry(found),
        "retry": found.retries.order_by("pk").last(),
    }
    return render(request, "receipts/receipt.html", context)


def _exported(listing: Listing, results: Results) -> HttpResponseBase:
    request = listing.request
    with flashing_refusals(request):
        selection = selection_in(listing, results)
        form = listing.exporting or "csv"
        which = _FILE_NAMES[listing.name]
        shown = listing.parameters("column") or None
        if is_large(selection):
            return prepared(request, ItemExport(StoredSelection.of(selection), form, which, shown))
        return download(request, items_file(Actor.of(request), selection, form, which, shown))
    return redirect(results.receipt)


def near_misses(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponse:
    found = find_receipt(request, receipt_id)
    listing = Listing(request, "near")
    thresholds = captions(found.judge)
    if not thresholds:
        raise Http404
    numbers = [str(at + 1) for at in range(len(thresholds))]
    chosen = listing.parameter("threshold")
    index = numbers.index(chosen) if chosen in numbers else 0
    actor = Actor.of(request)
    work = NearMisses(receipt_id, index)
    if not sizes.is_large(found.chain()):
        return HttpResponse(work.run(actor, Progress()).html)
    try:
        return in_place(request, asking.start(actor, work))
    except Refusal as refusal:
        return render(request, "jobs/refused.html", {"problem": refusal.problems[0].message})


def find_item(receipt: Receipt, position: int) -> Item:
    for found in items.at(receipt.pk, [position] if position < receipt.requested else []):
        return found
    raise Http404


def item(request: HttpRequest, receipt_id: uuid.UUID, position: int) -> HttpResponse:
    found = find_receipt(request, receipt_id)
    chosen = find_item(found, position)
    document = item_document(found.tool_name, chosen)
    document["position"] = position
    context = {
        "receipt": found,
        "item": document,
        "values": value_rows(document["values"] or {}, found.judge.fields),
        "inputs": value_rows(document.get("inputs", {}), found.contract.inputs),
        "comparisons": [compare(chosen, one) for one in lists_of(found, chosen).values()],
    }
    return render(request, "receipts/item.html", context)


def related(request: HttpRequest, receipt_id: uuid.UUID, name: str) -> HttpResponseBase:
    """A list's records: all of them, those in one state, or those that one item has."""
    found = find_receipt(request, receipt_id)
    try:
        records = RecordList(found, name)
    except NoSuchList:
        raise Http404 from None
    listing = Listing(request)
    state = next((one for one in records.counts if one == listing.parameter("state")), None)
    position = listing.parameter("of")
    owner = None
    selection: Records
    if records.relation and position.isdecimal() and len(position) < 10:
        owner = find_item(found, int(position))
        selection = records.among(lists_of(found, owner)[name].positions, listing.search)
    else:
        selection = records.select(state, listing.search)
    if listing.exporting and not owner and sizes.is_large([records.side]):
        work = RelatedExport(receipt_id, name, listing.exporting, state, listing.search)
        return prepared(request, work)
    if listing.exporting:
        table = record_table(records, selection, state)
        return export_listing(listing, table, state=state, of=owner and owner.position + 1)
    paged = listing.page(selection)
    columns = columns_of(records.fields)
    context = {
        "receipt": found,
        "records": records,
        "owner": owner,
        "state": state,
        "doubt": coverage.doubt_about_unrelated(records),
        "every_state": listing.url(state=None, page=None, of=None),
        "states": [
            (one, STATES[one], count, listing.url(state=one, page=None, of=None))
            for one, count in records.counts.items()
        ],
        "paged": paged,
        "columns": columns,
        "rows": [(records.document(one), cells_of(one, columns)) for one in paged.rows],
    }
    return render(request, "receipts/related.html", context)
