"""CSV and JSON Lines."""

import csv
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from receipts.exports.table import Cell, Table, written
from scanloop.jsondata import encode

# What a spreadsheet could run, unless it is just a negative number. A leading ' is doubled, so that it can be undone.
_NEEDS_GUARD = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)(['\t\r\n]|[\s\0]*[-=+@\uff0d\uff1d\uff0b\uff20])")


class _Echo:
    def write(self, text: str) -> bytes:
        return text.encode()


def _guarded(cell: Cell) -> str:
    if type(cell) is str:
        return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell
    return written(cell)


def as_csv(table: Table) -> Iterator[bytes]:
    writer = csv.writer(_Echo())
    yield "\ufeff".encode() + writer.writerow(table.heading)  # The mark tells Excel that it is UTF-8.
    for row in table.whole_rows():
        yield writer.writerow(map(_guarded, row))


def as_json_lines(table: Table) -> Iterator[bytes]:
    def value(cell: Cell) -> Any:
        return written(cell) if isinstance(cell, Decimal) else cell

    empty, rows = True, (dict(zip(table.columns, map(value, row), strict=True)) for row in table.rows)
    for document in rows if table.documents is None else table.documents:
        empty = False
        yield encode(document | dict(table.standing)) + b"\n"
    if empty and table.standing:
        yield encode(table.standing) + b"\n"
