"""The groups of a summary, each with the condition that finds exactly its rows."""

from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from django.db.models import Count, Sum

from receipts.browsing.columns import Column, columns_of
from receipts.browsing.conditions import IS_NULL, Condition
from receipts.results import Results
from scanloop.records.numbers import plain


class Group(NamedTuple):
    text: str | None  # Its value.
    size: int
    totals: list[Decimal]

    def condition(self, column: Column) -> Condition:
        if self.text is None:
            return Condition(column, IS_NULL)
        return Condition(column, "=", self.text)


class Groups:
    """For a receipt whose summary has groups. They come largest first."""

    def __init__(self, results: Results) -> None:
        request = results.receipt.contract.summary
        if not (request and request.group_by and results.summary):
            raise ValueError("This receipt has no groups.")
        columns = columns_of(results)
        self._results = results
        self._stored = results.summary["groups"]
        self.omitted: int = results.summary["groups_omitted"]
        self.column = columns[request.group_by]
        self.totals = [columns[name] for name in request.totals]

    def largest(self) -> list[Group]:
        """Those that the receipt states."""
        return [
            Group(
                _as_text(one["value"]),
                one["count"],
                [Decimal(one["totals"][column.name]) for column in self.totals],
            )
            for one in self._stored
        ]

    def containing(self, search: str) -> list[Group]:
        """Among all of them."""
        groups = self._counted(search) if self.omitted else self.largest()
        wanted = search.casefold()
        return [one for one in groups if wanted in (one.text or "").casefold()]

    def _counted(self, search: str) -> list[Group]:
        matches = self._results.select(outcome="matched").filter(erased_at=None).order_by()
        if search and self.column.type == "text":
            matches = matches.filter(Condition(self.column, "~", search).test())
        sums = {
            f"sum_{at}": Sum(column.value(), default=Decimal(0))
            for at, column in enumerate(self.totals)
        }
        rows: Any = matches.values(key=self.column.value()).annotate(size=Count("*"), **sums)
        groups = [
            Group(_as_text(row["key"]), row["size"], [row[name] for name in sums]) for row in rows
        ]
        return sorted(groups, key=lambda one: (one.totals[:1], one.size), reverse=True)


def _as_text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return plain(value)
    return None if value is None else str(msgspec.to_builtins(value))
