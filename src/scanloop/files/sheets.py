"""XLSX workbooks.

They are read with openpyxl, which streams, and which tells an error from a blank and `007` from
`7`.
"""

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from scanloop.errors import Fault, suggest
from scanloop.files.columns import folded
from scanloop.files.layout import (
    HEAD_ROWS,
    Head,
    Layout,
    Row,
    Table,
    column_names,
    header_in,
    no_header,
)
from scanloop.files.opening import File, check_size
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.records.cells import UNSAVED, SheetCell
from scanloop.records.numbers import plain

if TYPE_CHECKING:
    from scanloop.files.workbooks import Area, StoredSheet

_DIGITS_KEPT = 15
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_NEVER_CALCULATED = SheetCell(
    "a formula",
    problem="was never calculated. Open the workbook and save it",
)
_MERGED = "Merged cells were read as if each held the value that they show."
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

# About styles and extensions that it would not save again.
warnings.filterwarnings("ignore", module="openpyxl")


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise Fault(
            "malformed", "The file is not an XLSX workbook, or is damaged. Save it as XLSX or CSV."
        ) from None


@contextmanager
def read_sheet(file: File, layout: Layout, id_columns: Sequence[str]) -> Iterator[Table]:
    with _parsing():
        archive = ZipFile(file.binary())
        _check_parts(archive)
        stale = _never_calculated(archive)
        workbooks = import_module("scanloop.files.workbooks")  # openpyxl is slow to import.
        book = workbooks.load(file.binary())
    with closing(book):
        with _parsing():
            sheets = _candidates(book, layout.sheet)
            heads = {name: _head(workbooks.StoredSheet(sheet)) for name, sheet in sheets.items()}
        headers = {}
        for name, head in heads.items():
            header = header_in(head, id_columns, layout.header_row)
            if header is not None:
                headers[name] = header
        fullest = max(
            heads, key=lambda name: sum(bool(cell) for row in heads[name] for cell in row)
        )
        if not headers:
            raise no_header(heads[fullest], id_columns, layout.header_row)
        if id_columns and len(headers) > 1:
            raise Fault(
                "malformed",
                f"Several sheets have the ID column: {', '.join(headers)}. Set sheet to one.",
            )
        name = fullest if fullest in headers else next(iter(headers))
        columns = column_names(heads[name], headers[name])
        above = heads[name][: max(headers[name] - 1, 0)]
        chosen = name if len(heads) > 1 else None
        table = Table(columns, iter(()), headers[name], above, sheet=chosen)
        table.rows = _rows(workbooks.StoredSheet(sheets[name], stale=stale), table)
        yield table


def _never_calculated(archive: ZipFile) -> bool:
    """A program that writes a formula cannot work it out.

    It saves a blank or 0, and asks for a full calculation.
    """
    return any(
        re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name))
        for name in archive.namelist()
        if name.endswith("workbook.xml")
    )


def _check_parts(archive: ZipFile) -> None:
    """Sheets are streamed, and the other parts are held in memory."""
    parts = archive.infolist()
    check_size(sum(part.file_size for part in parts))
    if any(
        part.file_size > MAX_UPLOAD_BYTES and "worksheets/" not in part.filename for part in parts
    ):
        raise Fault(
            "too_large",
            f"The workbook's text is past the limit of {MAX_UPLOAD_BYTES >> 20} MB. "
            "Save it as CSV.",
        )
    # zipfile expands a part before it cuts it to the declared size, and sets no bound at all for
    # other methods.
    for part in map(copy, parts):
        if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile
        part.file_size += 1
        with archive.open(part) as content:
            if sum(map(len, iter(partial(content.read, 2**20), b""))) == part.file_size:
                raise BadZipFile


def _candidates(book: Any, wanted: str | None) -> dict[str, Any]:
    sheets = {_unescaped(sheet.title): sheet for sheet in book.worksheets}
    if wanted:
        title = folded(_unescaped(wanted))
        found = {name: sheet for name, sheet in sheets.items() if folded(name) == title}
    else:
        found = {name: sheet for name, sheet in sheets.items() if sheet.sheet_state == "visible"}
    if not found:
        advice = suggest(wanted or "", sheets)
        raise Fault("malformed", f"The workbook has no sheet {wanted or 'to show'}. {advice}")
    return found


def _head(sheet: "StoredSheet") -> Head:
    head = []
    for row in islice(sheet.rows(), HEAD_ROWS):
        values = {at: cell.value for at, cell in row.items() if cell.value is not None}
        texts = {at: _unescaped(str(value)) for at, value in values.items()}
        head.append([texts.get(at, "") for at in range(max(texts, default=-1) + 1)])
    return head


class _Spread:
    """Values that are stored in one cell, and stand for a whole area."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._by_place: dict[int, tuple[int, str | SheetCell]] = {}  # With the last row of each.

    def add(self, area: "Area", cells: list[str | SheetCell]) -> None:
        if area.left <= self._width and cells[area.left - 1]:
            for at in range(area.left - 1, min(area.right, self._width)):
                self._by_place[at] = (area.bottom, cells[area.left - 1])

    def fill(self, number: int, cells: list[str | SheetCell]) -> list[int]:
        """Gives the places that it filled."""
        filled = []
        for at, (bottom, value) in list(self._by_place.items()):
            if bottom < number:
                del self._by_place[at]
            elif not cells[at]:
                cells[at] = value
                filled.append(at)
        return filled


def _rows(sheet: "StoredSheet", table: Table) -> Iterator[Row]:
    width = len(table.columns)
    merged = _Spread(width)
    unsaved = _Spread(width)
    with _parsing():
        merged_from = defaultdict(list)
        for area in sorted(sheet.merged_areas()):
            merged_from[area.top].append(area)
        for number, row in enumerate(sheet.rows(), 1):
            if number <= table.header:
                sheet.unsaved_areas.clear()
                continue
            cells = [_cell(row[at]) if at in row else "" for at in range(width)]
            while sheet.unsaved_areas and sheet.unsaved_areas[0].top <= number:
                unsaved.add(sheet.unsaved_areas.pop(0), cells)
            for area in merged_from.pop(number, ()):
                merged.add(area, cells)
            if any(cells):  # A row with nothing of its own only makes the one above it taller.
                unsaved.fill(number, cells)
                filled = merged.fill(number, cells)
                if filled and not table.merged:
                    table.notes.append(_MERGED)
                table.merged.update(filled)
            else:  # What stands to the right of the table is then all that the row holds.
                beside = [cell for at, cell in row.items() if at >= width]
                cells += [_cell(cell) for cell in beside if cell.value is not None][:1]
            yield number, cells, None


def _unescaped(text: str) -> str:
    """An escape is one unit of UTF-16. In text that only looks like one, _ is _x005F_."""

    def decoded(found: re.Match[str]) -> str:
        return bytes.fromhex(re.sub("[_x]", "", found[0])).decode("utf-16-be", "replace")

    return _ESCAPES.sub(decoded, text) if "_x" in text else text


def _cell(cell: Any) -> str | SheetCell:
    value = cell.value
    if cell.data_type == UNSAVED:
        return _NEVER_CALCULATED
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
    rounded = (
        digits.isdecimal() and len(digits) > _DIGITS_KEPT and not digits[_DIGITS_KEPT:].strip("0")
    )
    mask = re.sub(r'[\\"]', "", shown_as.partition(";")[0])
    if number.isdecimal() and re.fullmatch(r"0[0 -]*", mask) and len(number) <= mask.count("0"):
        shown = iter(number.zfill(mask.count("0")))
        return SheetCell(
            "".join(next(shown) if mark == "0" else mark for mark in mask),
            number=number,
            rounded=rounded,
        )
    return SheetCell(number, number=number, rounded=rounded)
