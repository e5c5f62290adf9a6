"""A receipt's summary, laid out for its page."""

from functools import cached_property
from typing import Any

from django.http.response import HttpResponseBase

from receipts.browsing.groups import Group, Groups
from receipts.exports.items import standing_of
from receipts.exports.lists import export_listing
from receipts.results import Results
from scanbase.tables.table import Table
from scanbase.web.paging import Listing, Paged

_PER_PAGE = 10
# What would hide some of a group's rows.
_NARROWING = dict.fromkeys(("q", "first", "tick", "page"))


class GroupTable:
    def __init__(self, listing: Listing, results: Results) -> None:
        self.listing = listing
        self.groups = Groups(results)
        self._results = results

    @cached_property
    def paged(self) -> Paged:
        search = self.listing.search
        found = self.groups.containing(search) if search else self.groups.largest()
        return self.listing.page(found, per_page=_PER_PAGE)

    @property
    def rows(self) -> list[tuple[Group, str]]:
        """Each with the address of its matches."""
        matches = Listing(self.listing.request, "matched")
        return [
            (group, matches.url(where=[group.condition(self.groups.column)], **_NARROWING))
            for group in self.paged.rows
        ]

    def exported(self) -> HttpResponseBase:
        receipt = self._results.receipt
        totals = [f"total.{column.name}" for column in self.groups.totals]
        columns = [f"by.{self.groups.column.name}", "matches", *totals]
        found = self.groups.containing(self.listing.search)
        rows = [[group.text, group.size, *group.totals] for group in found]
        name = f"{receipt.title[:36]} {str(receipt.public_id)[:8]} groups"
        table = Table(name, receipt.subject, columns, rows, standing_of(self._results))
        return export_listing(self.listing, table)


def summary_tables(listing: Listing, results: Results) -> dict[str, Any] | None:
    receipt = results.receipt
    summary = results.summary
    request = receipt.contract.summary
    if not (summary and request and results.counts.matched):
        return None
    numbers = {field.name for field in receipt.judge.fields if field.type == "number"}
    numbers |= {
        f"input.{field.name}" for field in receipt.contract.inputs if field.type == "number"
    }
    order = (request.order_by or "").removeprefix("-")
    return {
        "partial": summary["partial"],
        "totals": [
            (name, total, summary["nulls"].get(name)) for name, total in summary["totals"].items()
        ],
        "groups": GroupTable(listing, results) if request.group_by else None,
        "order_by": order,
        "descending": order != request.order_by,
        "orders_numbers": order in numbers,
        "top": summary["top"],
    }
