"""A first look at a table, to offer a person its columns."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from scanloop.files.layout import Layout
from scanloop.files.opening import File, Source
from scanloop.files.tables import as_row, read_table, value_of

ROWS = 500
_ID_LIKE = r"(?i:(\b|_)(ids?|no|number|key|code|ref)\b)|[a-z]I[dD]$"


class Peek(NamedTuple):
    names: list[str]
    rows: list[dict[str, Any]]
    sheet: str | None
    keyed: bool  # Its names are keys of JSON objects.


def peek(source: Source, layout: Layout, id_columns: Sequence[str]) -> Peek:
    with read_table(File(source.stream, layout.encoding), layout, id_columns) as table:
        rows = [as_row(table.columns, map(value_of, cells)) for _, cells, _ in islice(table.rows, ROWS)]
    filled = [row for row in rows if any(value is not None for value in row.values())]
    return Peek(list(dict.fromkeys(filter(None, table.columns))), filled, table.sheet, table.keyed)


def likely_id_column(seen: Peek) -> str | None:
    """The one with the most of these marks: it never repeats, it is named like an ID, it comes first."""

    def merit(name: str) -> tuple[bool, int]:
        cells = [repr(row.get(name)) for row in seen.rows]
        marks = (len(set(cells)) == len(cells), bool(re.search(_ID_LIKE, name)), name == seen.names[0])
        return name.lower() == "id", sum(marks)

    return max(seen.names, key=merit, default=None)


def starts_with_data(seen: Peek) -> bool:
    """Whether what was taken for the header is more likely the first of a list of IDs."""
    first, code_like = seen.names[0], re.compile(r"[\d@]").search
    if seen.keyed:
        return False
    if code_like(first) or not seen.rows:
        return True
    named = re.search(_ID_LIKE, first)
    return len(seen.names) == 1 and not named and not all(code_like(str(row.get(first))) for row in seen.rows)
