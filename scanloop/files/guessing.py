"""A first look at a table, to offer a person its columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from scanloop.columns import folded
from scanloop.errors import Fault
from scanloop.files.layout import Layout, Table
from scanloop.files.opening import File, Source
from scanloop.files.tables import as_row, read_table, value_of
from scanloop.values import quote

_ID_LIKE = r"(?i:(\b|_)(ids?|no|number|key|code|ref)\b)|[a-z]I[dD]$"


class Peek(NamedTuple):
    names: list[str]
    rows: list[dict[str, Any]]
    sheet: str | None
    header: int
    keyed: bool  # Its names are keys of JSON objects.


def rows_to_look_at(table: Table) -> int:
    return max(20, min(5_000, 100_000 // len(table.columns)))


def peek(source: Source, layout: Layout, id_columns: Sequence[str]) -> Peek:
    with read_table(File(source.stream, layout.encoding), layout, id_columns) as table:
        rows = [
            as_row(table.columns, map(value_of, cells))
            for _, cells, _ in islice(table.rows, min(500, rows_to_look_at(table)))
        ]
    filled = [row for row in rows if any(value is not None for value in row.values())]
    return Peek(list(dict.fromkeys(filter(None, table.columns))), filled, table.sheet, table.header, table.keyed)


def likely_id_column(seen: Peek) -> str | None:
    """The one with the most of these marks: it never repeats, it is named like an ID, it comes first."""

    def merit(name: str) -> tuple[bool, int]:
        cells = [repr(row.get(name)) for row in seen.rows]
        marks = (len(set(cells)) == len(cells), bool(re.search(_ID_LIKE, name)), name == seen.names[0])
        return name.lower() == "id", sum(marks)

    return max(seen.names, key=merit, default=None)


def starts_with_data(seen: Peek) -> bool:
    """Whether what was taken for the header is more likely the first of a list of IDs."""
    first = seen.names[0]
    if seen.keyed or folded(first) == "id":
        return False
    return (
        not seen.rows
        or bool(re.search(r"[\d@]", first))
        or _shape(first) in {_shape(str(row.get(first))) for row in seen.rows}
    )


def _shape(text: str) -> str:
    return re.sub(r"[A-Z]+", "A", re.sub(r"[a-z]+", "a", re.sub(r"\d+", "9", text)))


def first_look(source: Source, layout: Layout) -> Peek:
    """A row that names the column id is the header, wherever it is."""
    with suppress(Fault):
        if layout.header_row != 0:
            return peek(source, layout, ["id"])
    return peek(source, layout, ())


def about_header(seen: Peek) -> list[str]:
    """So that a guess never drops an ID unsaid."""
    above = " The rows above it were left out." if seen.header > 1 else ""
    return [f"Row {seen.header:,} of the list, with {quote(seen.names[0])}, was taken as its header.{above}"] * bool(
        seen.header
    )
