"""CSV, TSV and their like."""

import csv
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from statistics import multimode
from typing import IO

from scanloop.errors import Fault
from scanloop.files.layout import HEAD_ROWS, Head, Layout, Raw, Row, Table, column_names, header_in, no_header
from scanloop.files.opening import File
from scanloop.limits import MAX_RECORD_BYTES

MAX_COLUMNS = 16_384  # As in a workbook.
_DELIMITERS = "\t,;|"  # A tab comes first, so that a file of one column keeps the commas in its cells.
_HEAD_BYTES = 1024 * 1024
_ABSENT: Raw = []

csv.field_size_limit(MAX_RECORD_BYTES)


def lines_of(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_BYTES + len("\r\n")), ""), 1):
        if len(line) > MAX_RECORD_BYTES and len(line.rstrip("\r\n")) > MAX_RECORD_BYTES:
            raise Fault("too_large", f"Line {number:,} is past the limit of 5 MB for one record. Shorten it.")
        yield line


class _Reader:
    """Raises csv.Error. Quoted cells let one row go on for any number of lines, so its size is counted as they come."""

    def __init__(self, text: IO[str], delimiter: str) -> None:
        self.line_number, self._row_size, self._delimiter = 0, 0, delimiter
        self._lines = self._counted(text)

    def _counted(self, text: IO[str]) -> Iterator[str]:
        for self.line_number, line in enumerate(lines_of(text), 1):
            if self._row_size and self._row_size + len(line.rstrip("\r\n")) > MAX_RECORD_BYTES:
                raise csv.Error
            self._row_size += len(line)
            yield line

    def rows(self, *, strict: bool = False) -> Iterator[list[str]]:
        for cells in csv.reader(self._lines, delimiter=self._delimiter, skipinitialspace=True, strict=strict):
            self._row_size = 0
            yield cells


def _head(file: File, delimiter: str) -> Head:
    head = []
    with file.text() as text, suppress(csv.Error):
        for row in islice(_Reader(text, delimiter).rows(), HEAD_ROWS):
            head.append(row[: MAX_COLUMNS + 1])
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
    if len(columns) > MAX_COLUMNS:
        raise Fault("too_large", f"The table has more than the limit of {MAX_COLUMNS:,} columns. Remove some.")
    with file.text() as text:
        reader = _Reader(text, delimiter)
        deque(islice(reader.rows(), header), maxlen=0)
        table = Table(columns, iter(()), header, delimited=True, notes=file.notes)
        usual = max(multimode(len(row) for row in heads[delimiter][header:] if row), default=0)
        table.rows = _rows(reader, table, usual, delimiter)
        yield table


def _rows(reader: _Reader, table: Table, usual: int, delimiter: str) -> Iterator[Row]:
    """`usual` is how many cells most rows have, which is more than the columns where each ends with a separator."""
    number, width, line = table.header, len(table.columns), reader.line_number
    doubts: dict[str, int] = {}
    try:
        for cells in reader.rows(strict=True):  # Or one stray quote would swallow the rows after it.
            number, line, damage = number + 1, line + 1, None
            if reader.line_number != line:
                line = reader.line_number
                if width > 1 and any("\n" in cell and cell.count(delimiter) >= 2 * (width - 1) for cell in cells):
                    doubts.setdefault(
                        "has a quoted cell that holds whole lines. Check that its quotes are meant", number
                    )
            if len(cells) != width and "".join(cells).strip():
                if len(cells) < width and any(table.columns[len(cells) :]):
                    doubts.setdefault("ends early, so its last cells count as absent. Check that it is whole", number)
                elif "".join(cells[width:]).strip() or len(cells) > max(width, usual):
                    damage = f"has {len(cells)} cells under {width} columns. Quote any that holds the separator"
            yield number, [*cells, *[_ABSENT] * (width - len(cells))] if len(cells) < width else cells, damage
    except csv.Error:
        causes = "a double quote is not paired, text follows a closing one, or it is past the limit of 5 MB"
        raise Fault("malformed", f"Row {number + 1:,} cannot be read: {causes}. Correct it.") from None
    table.notes += [f"Row {first:,} {doubt}." for doubt, first in doubts.items()]
