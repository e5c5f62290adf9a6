"""CSV, TSV and their like."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from statistics import multimode
from typing import IO, Any

from scanloop.errors import Fault
from scanloop.files.layout import HEAD_ROWS, Head, Layout, Row, Table, column_names, header_in, no_header
from scanloop.files.opening import File
from scanloop.limits import MAX_RECORD_BYTES

_DELIMITERS = "\t,;|"  # A tab comes first, so that a file of one column keeps the commas in its cells.
_HEAD_BYTES = 1024 * 1024

csv.field_size_limit(MAX_RECORD_BYTES)


def lines_of(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_BYTES + 1), ""), 1):
        if len(line) > MAX_RECORD_BYTES:
            raise Fault("too_large", f"Line {number:,} is past the limit of 5 MB for one record. Shorten it.")
        yield line


def _reader(lines: Iterator[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _head(file: File, delimiter: str) -> Head:
    head = []
    with file.text() as text, suppress(csv.Error):
        for row in islice(_reader(lines_of(text), delimiter), HEAD_ROWS):
            head.append(row)
            if file.read_so_far() > _HEAD_BYTES and len(head) > 20:
                break
    return head


def _regularity(head: Head) -> tuple[int, int]:
    """How many rows have the commonest width, and that width. Nothing, where most rows are not divided at all."""
    width, count = max(Counter(len(row) for row in head if row).items(), key=lambda pair: pair[::-1], default=(0, 0))
    return (count, width) if width > 1 else (0, 0)


@contextmanager
def read_delimited(file: File, layout: Layout, id_columns: Sequence[str]) -> Iterator[Table]:
    """The delimiter is the one under which the ID column is named soonest."""
    heads = {delimiter: _head(file, delimiter) for delimiter in layout.delimiter or _DELIMITERS}
    likeliest = max(heads, key=lambda delimiter: _regularity(heads[delimiter]))
    candidates = heads if id_columns and layout.header_row != 0 else [likeliest]
    headers = {
        one: row for one in candidates if (row := header_in(heads[one], id_columns, layout.header_row)) is not None
    }
    if not headers:
        raise no_header(heads[likeliest], id_columns, layout.header_row)
    delimiter = min(headers, key=lambda one: (headers[one], -len(column_names(heads[one], headers[one]))))
    header = headers[delimiter]
    columns = column_names(heads[delimiter], header)
    with file.text() as text:
        lines = lines_of(text)
        list(islice(_reader(lines, delimiter), header))
        # Strictly from here on, or one stray quote would swallow the rows after it.
        table = Table(columns, iter(()), header, delimited=True, notes=file.notes)
        usual = max(multimode(len(row) for row in heads[delimiter][header:] if row), default=0)
        table.rows = _rows(_reader(lines, delimiter, strict=True), table, usual, delimiter)
        yield table


def _rows(reader: Any, table: Table, usual: int, delimiter: str) -> Iterator[Row]:
    """`usual` is how many cells most rows have, which is more than the columns where each ends with a separator."""
    number, width, line = table.header, len(table.columns), 0
    doubts: dict[str, int] = {}
    try:
        for cells in reader:
            number, line, damage = number + 1, line + 1, None
            if reader.line_num != line:
                line = reader.line_num
                if width > 1 and any("\n" in cell and cell.count(delimiter) >= 2 * (width - 1) for cell in cells):
                    doubts.setdefault(
                        "has a quoted cell that holds whole lines. Check that its quotes are meant", number
                    )
            if len(cells) != width and "".join(cells).strip():
                if len(cells) < width and any(table.columns[len(cells) :]):
                    doubts.setdefault("ends early, so its last cells count as absent. Check that it is whole", number)
                elif "".join(cells[width:]).strip() or len(cells) > max(width, usual):
                    damage = f"has {len(cells)} cells under {width} columns. Quote any that holds the separator"
            yield number, cells + [[]] * (width - len(cells)) if len(cells) < width else cells, damage
    except csv.Error:
        causes = "a double quote is not paired, text follows a closing one, or a cell is past the limit of 5 MB"
        raise Fault("malformed", f"Row {number + 1:,} cannot be read: {causes}. Correct it.") from None
    table.notes += [f"Row {first:,} {doubt}." for doubt, first in doubts.items()]
