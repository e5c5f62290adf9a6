"""Workbooks: choosing a sheet, and reading it as a table."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from functools import partial
from importlib import import_module
from itertools import islice
from typing import cast
from xml.etree.ElementTree import ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from scanloop.errors import Fault, suggest
from scanloop.files import ods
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
from scanloop.files.opening import OLE, File, check_size, is_lack_of_room
from scanloop.files.sheet_cells import NEVER_CALCULATED
from scanloop.files.stored_sheets import Area, Sheet, checked_size
from scanloop.files.xml_parts import Archive
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.records.cells import SheetCell

_MERGED = "Merged cells were read as if each held the value that they show."
_Opened = AbstractContextManager[list[Sheet]]
_STREAMED = re.compile(r"worksheets/|^content\.xml$")
_DAMAGE = (
    ArithmeticError,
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


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if is_lack_of_room(error):
            raise
        raise Fault(
            "malformed", "The file is not a workbook, or is damaged. Save it as XLSX or CSV."
        ) from None


def _sheets_in(file: File) -> _Opened:
    """openpyxl and xlrd are slow to import."""
    if file.starts_with(OLE):
        return cast(_Opened, import_module("scanloop.files.xls").sheets_in(file.binary()))
    archive = Archive(file.binary())
    _check_parts(archive)
    if ods.CONTENT in archive.namelist():
        return ods.sheets_in(archive)
    return cast(_Opened, import_module("scanloop.files.xlsx").sheets_in(archive, file.binary()))


@contextmanager
def read_sheet(file: File, layout: Layout, id_columns: Sequence[str]) -> Iterator[Table]:
    with ExitStack() as opened:
        with _parsing():
            sheets = _candidates(opened.enter_context(_sheets_in(file)), layout.sheet)
            heads = {name: _head(sheet) for name, sheet in sheets.items()}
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
                f"Several sheets have these columns: {', '.join(headers)}. Set sheet to one.",
            )
        name = fullest if fullest in headers else next(iter(headers))
        columns = column_names(heads[name], headers[name])
        above = heads[name][: max(headers[name] - 1, 0)]
        chosen = name if len(heads) > 1 else None
        table = Table(columns, iter(()), headers[name], above, sheet=chosen)
        table.rows = _rows(sheets[name], table)
        yield table


def _check_parts(archive: ZipFile) -> None:
    """Sheets are streamed, and the other parts are held in memory."""
    parts = archive.infolist()
    check_size(sum(part.file_size for part in parts))
    if any(
        part.file_size > MAX_UPLOAD_BYTES and not _STREAMED.search(part.filename) for part in parts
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


def _candidates(book: Sequence[Sheet], wanted: str | None) -> dict[str, Sheet]:
    sheets = {sheet.name: sheet for sheet in book}
    if wanted:
        found = {name: sheet for name, sheet in sheets.items() if folded(name) == folded(wanted)}
    else:
        found = {name: sheet for name, sheet in sheets.items() if sheet.is_visible}
    if not found:
        advice = suggest(wanted or "", sheets)
        raise Fault("malformed", f"The workbook has no sheet {wanted or 'to show'}. {advice}")
    return found


def _head(sheet: Sheet) -> Head:
    head = []
    for row in islice(sheet.rows(), HEAD_ROWS):
        checked_size(row.values())
        texts = {
            at: cell if isinstance(cell, str) else cell.text
            for at, cell in row.items()
            if cell is not NEVER_CALCULATED
        }
        head.append([texts.get(at, "") for at in range(max(texts, default=-1) + 1)])
    return head


class _Spread:
    """Values that are stored in one cell, and stand for a whole area."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._by_place: dict[int, tuple[int, str | SheetCell]] = {}  # With the last row of each.

    def add(self, area: Area, cells: list[str | SheetCell]) -> None:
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


def _rows(sheet: Sheet, table: Table) -> Iterator[Row]:
    width = len(table.columns)
    merged = _Spread(width)
    unsaved = _Spread(width)
    size = 0
    with _parsing():
        merged_from = defaultdict(list)
        for area in sorted(sheet.merged_areas()):
            merged_from[area.top].append(area)
        for number, row in enumerate(sheet.rows(), 1):
            if number <= table.header:
                sheet.unsaved_areas.clear()
                continue
            cells = [row.get(at, "") for at in range(width)]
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
                cells += [cell for cell in beside if cell is not NEVER_CALCULATED][:1]
            size += checked_size(cells)
            check_size(size)
            yield number, cells, None
