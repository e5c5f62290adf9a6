"""What an export holds, whatever its format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from scanloop.records.numbers import plain
from scanloop.records.times import instant

M = TypeVar("M", bound=Model)
Cell = str | bool | int | Decimal | date | UUID | None
# How each is got from a row: by a dotted path, or a function.
Columns = Mapping[str, str | Callable[[Any], Cell]]
_BATCH = 500


@dataclass(frozen=True)
class Table:
    name: str  # Of the file.
    subject: str  # In the ledger.
    columns: Sequence[str]
    rows: Iterable[Sequence[Cell]]
    # More columns, the same on each row: how the scan went.
    standing: Mapping[str, str] = field(default_factory=dict)
    # For JSON Lines, where the rows would lose structure.
    documents: Iterable[dict[str, Any]] | None = None
    # For a workbook, which has a sheet for it.
    about: Mapping[str, str] = field(default_factory=dict)
    # Counts the rows, for a list that can be long.
    count: Callable[[], int] | None = None

    @property
    def heading(self) -> list[str]:
        return [*self.columns, *self.standing]

    def through(self, watch: Callable[[Iterable[Any]], Iterable[Any]]) -> "Table":
        """With its rows and its documents each passed through `watch`, which may count them."""
        documents = None if self.documents is None else watch(self.documents)
        return replace(self, rows=watch(self.rows), documents=documents)

    def whole_rows(self) -> Iterator[Sequence[Cell]]:
        """An empty list gets one row that has only the standing columns.

        Otherwise it would look like a clean scan.
        """
        standing = tuple(self.standing.values())
        empty = True
        for row in self.rows:
            empty = False
            yield (*row, *standing)
        if empty and standing:
            yield (*[None] * len(self.columns), *standing)


def table_of(
    name: str, rows: QuerySet[M], columns: Columns, subject: str = "", **standing: str
) -> Table:
    getters = [_attribute(cell) if isinstance(cell, str) else cell for cell in columns.values()]
    cells = ([cell(row) for cell in getters] for row in _in_batches(rows))
    return Table(name, subject or f"list:{name}", list(columns), cells, standing, count=rows.count)


def _attribute(path: str) -> Callable[[Any], Cell]:
    steps = path.split(".")

    def follow(holder: Any) -> Any:
        for name in steps:
            if holder is None:
                break
            holder = getattr(holder, name)
        return holder

    return follow


def _in_batches(rows: QuerySet[M]) -> Iterator[M]:
    """The rows that the list has now, in its order.

    No cursor stays open while a slow client reads.
    """
    keys = list(rows.values_list("pk", flat=True))
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        found = rows.in_bulk(batch)
        yield from (found[key] for key in batch if key in found)


def written(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, Decimal):
        return plain(cell)
    if isinstance(cell, datetime):
        return instant(cell)
    return "" if cell is None else str(cell)
