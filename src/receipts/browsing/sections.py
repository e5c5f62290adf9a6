"""One table of a receipt's page: its heads, rows, chips and links."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator

from receipts.browsing.addresses import EVERY_ID, selection_in
from receipts.browsing.columns import INPUT, SOURCE_REF, WHY, Column, columns_of
from receipts.browsing.conditions import OPERATORS
from receipts.browsing.selections import BORDERLINE, BY_ID, Selection
from receipts.results import Results
from receipts.templatetags.display import OUTCOMES
from receipts.verdicts import CAUSES
from scanbase.web.paging import PER_PAGE, Chip, Listing, Paged
from scanloop.errors import Refusal
from scanloop.records.outcomes import Item, item_document

TITLES = {"matched": "Matches", "failed": "Failures", EVERY_ID: "Every ID"}
_AT_A_GLANCE = 10  # Rows of the table of every ID, which begins with nothing of note.
_FIRST_COLUMNS = 30
_MOST_IN_A_CELL = 200


class Head(NamedTuple):
    title: str
    is_number: bool
    url: str  # Sorts by it, or the other way.
    sorted: str | None  # As aria-sort has it.


class Section:
    operators = OPERATORS

    def __init__(self, listing: Listing, results: Results) -> None:
        self.listing = listing
        self.name = listing.name
        self.title = TITLES[listing.name]
        self.results = results
        self.every_column = columns_of(results)
        self.problem = ""
        self.selection: Selection | None = None
        try:
            self.selection = selection_in(listing, results)
        except Refusal as refusal:
            self.problem = refusal.problems[0].message

    @property
    def count(self) -> int:
        return int(
            getattr(self.results.counts, self.name if self.name in OUTCOMES else "requested")
        )

    @cached_property
    def paged(self) -> Paged:
        size = _AT_A_GLANCE if self.name == EVERY_ID else PER_PAGE
        asked = self.listing.parameter("page")
        number = int(asked) if asked.isdecimal() and len(asked) < 9 else 1
        number = max(number, 1)
        numbers: list[int] = []
        total = 0
        if self.selection:
            numbers, total = self.selection.slice((number - 1) * size, number * size)
            if total and not numbers:
                number = -(-total // size)
                numbers, total = self.selection.slice((number - 1) * size, number * size)
        return Paged(
            self.listing, Page(numbers, number if total else 1, Paginator(range(total), size))
        )

    @cached_property
    def offered(self) -> dict[str, str]:
        """The columns that can be chosen, with their titles."""
        why = {"matched": "Evidence", "failed": "Reason"}.get(self.name, "Evidence or reason")
        label = self.results.receipt.tool.label
        names = sorted(self.every_column, key=lambda name: name != label)
        return {**{name: name for name in names}, WHY: why, SOURCE_REF: "Source ref"}

    @cached_property
    def chosen(self) -> list[str]:
        asked = self.listing.parameters("column")
        if asked:
            return [name for name in self.offered if name in asked]
        fields = [name for name in self.offered if name in self.every_column]
        return [*fields[:_FIRST_COLUMNS], *([] if self.name == EVERY_ID else [WHY])]

    @property
    def columns(self) -> list[Column]:
        return [self.every_column[name] for name in self.chosen if name in self.every_column]

    @property
    def why_title(self) -> str | None:
        return self.offered[WHY] if WHY in self.chosen else None

    @property
    def shows_source_ref(self) -> bool:
        return SOURCE_REF in self.chosen

    @property
    def id_head(self) -> Head:
        return self._head(BY_ID, "ID", "text")

    @property
    def heads(self) -> list[Head]:
        return [self._head(one.name, one.name, one.type) for one in self.columns]

    def _head(self, name: str, title: str, kind: str) -> Head:
        """A first click puts the largest number on top, and text in its usual order."""
        sort = self.listing.parameter("sort")
        now = {name: "ascending", f"-{name}": "descending"}.get(sort)
        descends = now == "ascending" or (now is None and kind == "number")
        url = self.listing.url(sort=f"-{name}" if descends else name, page=None)
        return Head(title, kind == "number", url, now)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return [self._row(item) for item in self.results.each(self.paged.rows)]

    def _row(self, item: Item) -> dict[str, Any]:
        link, _ = self.results.locate(item.position)
        document = item_document(link.tool_name, item)
        inputs = {INPUT + name: value for name, value in document.get("inputs", {}).items()}
        values = (document["values"] or {}) | inputs
        cells = [
            {"field": column.field, "value": _in_brief(column, values[column.name])}
            if column.name in values and link.pk in (column.only_in or [link.pk])
            else None
            for column in self.columns
        ]
        url = self.results.url_of(item.position)
        return document | {"values": None, "number": item.position, "url": url, "cells": cells}

    @property
    def kinds(self) -> list[Chip]:
        """The outcomes, or the causes of failure, of which one may be chosen."""
        receipt = self.results.receipt
        if self.name == "failed":
            counts = {
                code: (CAUSES[code], n) for code, n in sorted(receipt.failures_by_code.items())
            }
            return self.listing.chips("cause", "Every cause", counts) if len(counts) > 1 else []
        if self.name == EVERY_ID:
            titles = OUTCOMES | {BORDERLINE: "Borderline"}
            counts = {
                key: (words, getattr(self.results.counts, key)) for key, words in titles.items()
            }
            return self.listing.chips("outcome", "Every outcome", counts)
        return []

    @property
    def filters(self) -> Iterator[tuple[str, str]]:
        """Each that is set, in words, with the address that takes it off."""
        if not self.selection:
            return
        written = [str(one) for one in self.selection.conditions]
        for one in self.selection.conditions:
            others = [text for text in written if text != str(one)]
            yield one.words, self.listing.url(where=others, page=None)
        if self.selection.first:
            yield f"The first {self.selection.first:,}", self.listing.url(first=None, page=None)
        if self.selection.rows:
            without = self.listing.url(tick=None, page=None)
            yield f"{len(self.selection.rows):,} ticked", without

    @property
    def cleared_url(self) -> str:
        return self.listing.url(**dict.fromkeys(("where", "sort", "first", "tick", "page")))

    @property
    def own_parameters(self) -> list[tuple[str, str]]:
        """What says which rows are shown, for an export or a proposal."""
        own = self.listing.kept_without("page")
        return [(key, value) for key, value in own if key.startswith(f"{self.name}_")]

    @property
    def kept_by_columns(self) -> list[tuple[str, str]]:
        return self.listing.kept_without("column")

    @property
    def kept_by_filter(self) -> list[tuple[str, str]]:
        return self.listing.kept_without("page")

    @property
    def kept_by_first(self) -> list[tuple[str, str]]:
        return self.listing.kept_without("page", "first")


def _in_brief(column: Column, value: Any) -> Any:
    """All that a cell needs of it, so that a page does not hold its records whole."""
    if isinstance(value, list):
        return range(len(value))
    return value[:_MOST_IN_A_CELL] if value and column.type == "text" else value
