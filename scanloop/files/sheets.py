"""XLSX workbooks.

They are read with openpyxl, which streams, and which tells an error from a blank and `007` from `7`.
"""

import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time
from decimal import Decimal
from importlib import import_module
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from scanloop.cells import SheetCell
from scanloop.columns import folded
from scanloop.errors import Fault, suggest
from scanloop.files.layout import HEAD_ROWS, Head, Layout, Row, Table, column_names, header_in, no_header
from scanloop.files.opening import File, check_size
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.numbers import plain

_DIGITS_KEPT = 15
_MAX_ROWS = 1_048_576
_DAMAGE = (
    BadZipFile,
    EOFError,
    LookupError,
    NotImplementedError,
    OSError,
    ParseError,
    RuntimeError,
    TypeError,
    ValueError,
    zlib.error,
)

warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions that it would not save again.


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise Fault("malformed", "The file is not an XLSX workbook, or is damaged. Save it as XLSX or CSV.") from None


@contextmanager
def read_sheet(file: File, layout: Layout, id_columns: Sequence[str]) -> Iterator[Table]:
    with _parsing():
        _check_parts(ZipFile(file.binary()))
        book = import_module("openpyxl").load_workbook(file.binary(), read_only=True, data_only=True, keep_links=False)
    with closing(book):
        with _parsing():
            heads = {sheet.title: _head(sheet) for sheet in _candidates(book, layout.sheet)}
        headers = {
            name: row for name in heads if (row := header_in(heads[name], id_columns, layout.header_row)) is not None
        }
        fullest = max(heads, key=lambda name: sum(bool(cell) for row in heads[name] for cell in row))
        if not headers:
            raise no_header(heads[fullest], id_columns, layout.header_row)
        if id_columns and len(headers) > 1:
            raise Fault("malformed", f"Several sheets have the ID column: {', '.join(headers)}. Set sheet to one.")
        name = fullest if fullest in headers else next(iter(headers))
        columns = column_names(heads[name], headers[name])
        yield Table(columns, _rows(book[name], headers[name], len(columns)), sheet=name if len(heads) > 1 else None)


def _check_parts(archive: ZipFile) -> None:
    """No part can be longer than it declares. Sheets are streamed, and the other parts are held in memory."""
    parts = archive.infolist()
    check_size(sum(part.file_size for part in parts))
    if any(part.file_size > MAX_UPLOAD_BYTES and "worksheets/" not in part.filename for part in parts):
        raise Fault(
            "too_large", f"The workbook's text is past the limit of {MAX_UPLOAD_BYTES >> 20} MB. Save it as CSV."
        )


def _candidates(book: Any, wanted: str | None) -> list[Any]:
    sheets = book.worksheets
    found = [one for one in sheets if (folded(one.title) == folded(wanted) if wanted else one.sheet_state == "visible")]
    if not found:
        raise Fault(
            "malformed", f"The workbook has no sheet {wanted or 'to show'}. {suggest(wanted or '', book.sheetnames)}"
        )
    return found


def _head(sheet: Any) -> Head:
    sheet.reset_dimensions()  # Some programs state them wrongly, which would cut the table short.
    rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    return [["" if value is None else str(value) for value in row] for row in rows]


def _rows(sheet: Any, header: int, width: int) -> Iterator[Row]:
    with _parsing():
        for number, row in enumerate(sheet.iter_rows(min_row=header + 1, max_col=width), header + 1):
            if number > _MAX_ROWS:
                raise ValueError
            yield number, list(map(_cell, row)), None


def _cell(cell: Any) -> str | SheetCell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return SheetCell(str(value), error=True)
    if type(value) in (int, float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime):
        text = value.date().isoformat() if value.time() == time() else value.isoformat(" ")
        return SheetCell(text, time=value.isoformat())
    return str(value).upper() if type(value) is bool else str(value)


def _number(value: int | float, shown_as: str) -> SheetCell:
    """To the 15 digits that a spreadsheet shows, so that its 0.1 + 0.2 is 0.3."""
    number = str(value) if type(value) is int else plain(Decimal(f"{value:.{_DIGITS_KEPT}g}"))
    digits = number.removeprefix("-")
    rounded = digits.isdecimal() and len(digits) > _DIGITS_KEPT and not digits[_DIGITS_KEPT:].strip("0")
    padded = number.zfill(len(shown_as)) if number.isdecimal() and re.fullmatch("0+", shown_as) else number
    return SheetCell(padded, number=number, rounded=rounded)
