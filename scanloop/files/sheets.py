"""XLSX workbooks.

They are read with openpyxl, which streams, and which tells an error from a blank and `007` from `7`.
"""

import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from importlib import import_module
from itertools import repeat
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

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
        _check_parts(archive := ZipFile(file.binary()))
        load = partial(import_module("openpyxl").load_workbook, read_only=True, keep_links=False)
        formulas = load(file.binary()) if _never_calculated(archive) else None
        book = load(file.binary(), data_only=True)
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
        rows = _rows(book[name], formulas and formulas[name], headers[name], len(columns))
        yield Table(columns, rows, headers[name], sheet=name if len(heads) > 1 else None)


def _never_calculated(archive: ZipFile) -> bool:
    """A program that writes a formula cannot work it out. It saves a blank or 0, and asks for a full calculation."""
    if not any(
        re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name))
        for name in archive.namelist()
        if name.endswith("workbook.xml")
    ):
        return False
    sheets = (archive.open(name) for name in archive.namelist() if "worksheets/" in name)
    return any(b"f>" in block for sheet in sheets for block in iter(partial(sheet.read, 2**20), b""))


def _check_parts(archive: ZipFile) -> None:
    """Sheets are streamed, and the other parts are held in memory."""
    parts = archive.infolist()
    check_size(sum(part.file_size for part in parts))
    if any(part.file_size > MAX_UPLOAD_BYTES and "worksheets/" not in part.filename for part in parts):
        raise Fault(
            "too_large", f"The workbook's text is past the limit of {MAX_UPLOAD_BYTES >> 20} MB. Save it as CSV."
        )
    # zipfile expands a part before it cuts it to the declared size, and sets no bound at all for other methods.
    for part in map(copy, parts):
        if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile
        part.file_size += 1
        with archive.open(part) as content:
            if sum(map(len, iter(partial(content.read, 2**20), b""))) == part.file_size:
                raise BadZipFile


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
    head = []
    for row in sheet.iter_rows(max_row=HEAD_ROWS, values_only=True):
        end = len(row)
        while end and row[end - 1] is None:  # A blank cell is stored if it has a format.
            end -= 1
        head.append(["" if value is None else _unescaped(str(value)) for value in row[:end]])
    return head


def _rows(sheet: Any, formulas: Any, header: int, width: int) -> Iterator[Row]:
    with _parsing():
        if formulas:
            formulas.reset_dimensions()
        written = formulas.iter_rows(min_row=header + 1) if formulas else repeat(())
        for number, (row, as_written) in enumerate(
            zip(sheet.iter_rows(min_row=header + 1), written, strict=False), header + 1
        ):
            if number > _MAX_ROWS:
                raise ValueError
            cells = [*map(_cell, row[:width]), *[""] * (width - len(row))]
            for at, cell in enumerate(as_written[:width]):
                if cell.data_type == "f" and row[at].value in (None, 0):
                    cells[at] = SheetCell("a formula", problem="was never calculated. Open the workbook and save it")
            if not any(cells):  # What stands to the right of the table is then all that the row holds.
                cells += [_cell(cell) for cell in row[width:] if cell.value is not None][:1]
            yield number, cells, None


def _unescaped(text: str) -> str:
    return text.replace("_x000D_", "\r")


def _cell(cell: Any) -> str | SheetCell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return SheetCell(str(value), problem="is a spreadsheet's error. Mend the cell")
    if type(value) in (int, float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime):
        text = value.date().isoformat() if value.time() == time() else value.isoformat(" ")
        return SheetCell(text, time=value.isoformat())
    return str(value).upper() if type(value) is bool else _unescaped(str(value))


def _number(value: int | float, shown_as: str) -> SheetCell:
    """To the 15 digits that a spreadsheet shows, so that its 0.1 + 0.2 is 0.3."""
    number = str(value) if type(value) is int else plain(Decimal(f"{value:.{_DIGITS_KEPT}g}"))
    digits = number.removeprefix("-")
    rounded = digits.isdecimal() and len(digits) > _DIGITS_KEPT and not digits[_DIGITS_KEPT:].strip("0")
    mask = re.sub(r'[\\"]', "", shown_as.partition(";")[0])
    if number.isdecimal() and re.fullmatch(r"0[0 -]*", mask) and len(number) <= mask.count("0"):
        shown = iter(number.zfill(mask.count("0")))
        return SheetCell("".join(next(shown) if mark == "0" else mark for mark in mask), number=number, rounded=rounded)
    return SheetCell(number, number=number, rounded=rounded)
