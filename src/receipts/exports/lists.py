"""Exporting a list, and recording in the ledger that it was exported."""

from collections.abc import Mapping

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone

from receipts import ledger, sizes
from receipts.exports.long_lists import JobRequest, ListExport
from receipts.ledger import Erasable
from scanbase.actors import Actor
from scanbase.background.pages import prepared
from scanbase.tables import text, workbook
from scanbase.tables.table import Table
from scanbase.web.downloads import MEDIA_TYPES, File, Format, download, file_name
from scanbase.web.paging import Listing
from scanloop.records.times import instant
from scanloop.records.values import one_line

_SEARCH = "q"


def export_listing(listing: Listing, table: Table, **filters: object) -> HttpResponseBase:
    """The whole list, as its search and these filters have it."""
    every_filter = {_SEARCH: listing.search} | filters
    chosen = {key: str(value) for key, value in every_filter.items() if value}
    request = listing.request
    actor = Actor.of(request)
    form = listing.exporting or "csv"
    count = table.count() if table.count else 0
    if isinstance(request, JobRequest):
        request.progress.total = count
        request.file = exported(actor, table.through(request.progress.counting), form, chosen)
        return HttpResponse(status=204)
    if count > sizes.MAX_ITEMS:
        return prepared(request, ListExport.of(listing, table))
    return download(request, exported(actor, table, form, chosen))


def exported(
    actor: Actor,
    table: Table,
    form: Format,
    filters: Mapping[str, str],
    for_ledger: Mapping[str, str] | None = None,
) -> File:
    """Give `for_ledger` if a filter other than the search holds a record's value."""
    # What someone searched for may be a record's value, which the ledger never holds.
    noted = {key: one_line(value, 200) for key, value in (for_ledger or filters).items()}
    if _SEARCH in noted:
        noted[_SEARCH] = "…"
    detail = {"name": Erasable(table.name), "format": form, "filters": Erasable(noted)}
    entry = ledger.note(actor, "list.exported", table.subject, **detail)
    if form == "xlsx":
        about = {
            "list": table.name,
            **{f"filter: {'search' if k == _SEARCH else k}": v for k, v in filters.items()},
        }
        about["exported"] = (
            f"By {entry.actor} at {instant(entry.at)}, as entry {entry.number} of the ledger."
        )
        pieces = workbook.as_workbook(table, about)
    else:
        pieces = text.as_csv(table) if form == "csv" else text.as_json_lines(table)
    warning = ["incomplete scan"] if table.standing.get("scan") == "incomplete" else []
    name = file_name(table.name, str(timezone.localdate()), *warning)
    return File(f"{name}.{form}", MEDIA_TYPES[form], pieces)
