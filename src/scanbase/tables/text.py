"""CSV and JSON Lines."""

import csv
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from scanbase.tables.table import Cell, Table, written
from scanloop.records.jsondata import encode

# Wherever a cell could begin: many spreadsheets split at semicolons or tabs, whatever the quotes
# say.
_NEEDS_GUARD = re.compile(
    r"""(?:^|(?<=[;\t\r\n]))(?='|[ "\0\xa0]*[-=+@\uff0d\uff1d\uff0b\uff20])|^(?=[\t\r\n])"""
)
_SEPARATOR = re.compile(r"[;\t\r\n]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?")


class _Echo:
    def write(self, text: str) -> bytes:
        return text.encode()


def _guarded(cell: Cell) -> str:
    """A ' that is already in such a place is doubled, so that this can be undone."""
    if type(cell) is not str:
        return written(cell)
    if _NEGATIVE.fullmatch(cell):
        return cell
    if _SEPARATOR.search(cell):
        return _NEEDS_GUARD.sub("'", cell)
    return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell  # Far quicker, for a long cell.


def as_csv(table: Table) -> Iterator[bytes]:
    writer = csv.writer(_Echo())
    # The mark tells Excel that it is UTF-8.
    yield "\ufeff".encode() + writer.writerow(table.heading)
    for row in table.whole_rows():
        yield writer.writerow(map(_guarded, row))


def as_json_lines(table: Table) -> Iterator[bytes]:
    def value(cell: Cell) -> Any:
        return written(cell) if isinstance(cell, Decimal) else cell

    empty = True
    rows = (dict(zip(table.columns, map(value, row), strict=True)) for row in table.rows)
    for document in rows if table.documents is None else table.documents:
        empty = False
        yield encode(document | dict(table.standing)) + b"\n"
    if empty and table.standing:
        yield encode(table.standing) + b"\n"
