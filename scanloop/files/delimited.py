"""CSV, TSV and their like."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import IO

from scanloop.errors import Fault
from scanloop.files.layout import HEAD_ROWS, Head, Layout, Row, Table, column_names, header_in, no_header
from scanloop.files.opening import File
from scanloop.limits import MAX_RECORD_BYTES

_DELIMITERS = "\t,;|"  # A tab comes first, so that a file of one column keeps the commas in its cells.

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
            if file.read_so_far() > 2 * MAX_RECORD_BYTES:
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
        rows = _rows(_reader(lines, delimiter, strict=True), header, len(columns))
        yield Table(columns, rows, delimited=True, notes=file.notes)


def _rows(reader: Iterator[list[str]], number: int, width: int) -> Iterator[Row]:
    try:
        for cells in reader:
            number += 1
            damage = None
            if len(cells) < width:  # Some programs leave out the blank cells at the end of a row.
                cells += [""] * (width - len(cells))
            elif len(cells) > width and "".join(cells[width:]).strip():
                damage = (
                    f"has {len(cells)} cells under {width} columns. Put quotes around a cell that holds the separator"
                )
            yield number, cells, damage
    except csv.Error:
        causes = "a double quote is not paired, or a cell is past the limit of 5 MB"
        raise Fault("malformed", f"Row {number + 1:,} cannot be read: {causes}. Correct it.") from None
