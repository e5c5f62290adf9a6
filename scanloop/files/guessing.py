"""A first look at a table, to offer a person its columns. Nothing that is guessed here is used unseen."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from scanloop.files.layout import Layout
from scanloop.files.opening import File, Source
from scanloop.files.tables import as_row, read_table, value_of

ROWS = 500


class Peek(NamedTuple):
    names: list[str]
    rows: list[dict[str, Any]]
    sheet: str | None


def peek(source: Source, layout: Layout, id_columns: Sequence[str]) -> Peek:
    with read_table(File(source.stream, layout.encoding), layout, id_columns) as table:
        rows = [as_row(table.columns, map(value_of, cells)) for _, cells, _ in islice(table.rows, ROWS)]
    filled = [row for row in rows if any(value is not None for value in row.values())]
    return Peek(list(dict.fromkeys(filter(None, table.columns))), filled, table.sheet)


def likely_id_column(seen: Peek) -> str | None:
    """The first that never repeats, best of all one that is named like an ID."""

    def merit(name: str) -> tuple[bool, bool, bool]:
        cells = [repr(row.get(name)) for row in seen.rows]
        named = re.search(r"(?i:(\b|_)(id|no|number|key|code|ref)\b)|[a-z]I[dD]$", name)
        return name.lower() == "id", len(set(cells)) == len(cells), bool(named) or name == seen.names[0]

    return max(seen.names, key=merit, default=None)
