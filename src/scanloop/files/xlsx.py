"""XLSX, through openpyxl's parser, which streams.

Its own read-only sheets will not do. They take a formula with no saved value for a blank, know
nothing of merged cells, drop what is out of order, spoil the escapes in shared text, and refuse a
workbook for a flaw in a style that decides no value.
"""

import re
import shutil
import tempfile
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import IO, Any, cast
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from scanloop.files.sheet_cells import (
    NEVER_CALCULATED,
    built_in_format,
    clock_text,
    error_cell,
    numeric_cell,
    time_cell,
)
from scanloop.files.stored_sheets import (
    MAX_COLUMNS,
    MAX_ROWS,
    Area,
    Sheet,
    Stored,
    check_merged,
    row_too_large,
)
from scanloop.files.xml_parts import Archive, pieces

_UNSAVED = "unsaved"  # The type of a formula that has no value.
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s[^<>]*?ref\s*=\s*["']([$\w]+:[$\w]+)["']""")
_STRICT = b"http://purl.oclc.org/ooxml/"
_USUAL_NAMES = {
    _STRICT + b"spreadsheetml/main": SHEET_MAIN_NS.encode(),
    _STRICT + b"officeDocument/relationships": (
        b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    ),
}

# About extensions that it would not save again.
warnings.filterwarnings("ignore", module="openpyxl")


@contextmanager
def sheets_in(archive: ZipFile, stream: IO[bytes]) -> Iterator[list[Sheet]]:
    with ExitStack() as stack:
        if _STRICT in archive.read("_rels/.rels"):
            stream = stack.enter_context(tempfile.TemporaryFile())
            _copy_with_usual_names(archive, stream)
        book = _Book(stream, read_only=True, data_only=True, keep_links=False)
        book.archive.close()
        book.archive = stack.enter_context(Archive(stream))
        yield book.sheets()


def _copy_with_usual_names(archive: ZipFile, stream: IO[bytes]) -> None:
    """Strict XLSX has other names for the same namespaces. Each part declares them at its start."""
    with ZipFile(stream, "w") as copy:
        for name in archive.namelist():
            with archive.open(name) as old, copy.open(name, "w", force_zip64=True) as new:
                start = old.read(2**20)
                for strict, usual in _USUAL_NAMES.items():
                    start = start.replace(strict, usual)
                new.write(start)
                shutil.copyfileobj(old, new)


class _Book(ExcelReader):
    def sheets(self) -> list[Sheet]:
        self.read_manifest()
        self.read_strings()
        self.read_workbook()
        self.formats = self._number_formats()
        self.is_stale = _never_calculated(self.archive)
        found: Any = self.parser.find_sheets()
        return [
            _XlsxSheet(self, part.target, _unescaped(sheet.name), sheet.state == "visible")
            for sheet, part in found
            if "chartsheet" not in part.Type
        ]

    def read_strings(self) -> None:
        package: Any = self.package
        part = package.find(SHARED_STRINGS)
        if part is None:
            return
        texts: list[Any] = self.shared_strings
        with self.archive.open(part.PartName[1:]) as content:
            for node in pieces(content, [f"{{{SHEET_MAIN_NS}}}si"]):
                text: Any = Text.from_tree(cast(Any, node))
                texts.append(text.content)

    def _number_formats(self) -> list[str]:
        """By style."""
        if ARC_STYLE not in self.archive.namelist():
            return []
        styles = fromstring(self.archive.read(ARC_STYLE))
        own = {
            one.get("numFmtId"): one.get("formatCode")
            for one in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        numbers = [one.get("numFmtId", "0") for one in styles.iterfind("{*}cellXfs/{*}xf")]
        return [own.get(number) or built_in_format(int(number)) for number in numbers]


def _never_calculated(archive: ZipFile) -> bool:
    """A program that writes a formula cannot work it out.

    It saves a blank or 0, and asks for a full calculation.
    """
    return any(
        re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name))
        for name in archive.namelist()
        if name.endswith("workbook.xml")
    )


def _unescaped(text: str) -> str:
    """An escape is one unit of UTF-16. In text that only looks like one, _ is _x005F_."""

    def decoded(found: re.Match[str]) -> str:
        return bytes.fromhex(re.sub("[_x]", "", found[0])).decode("utf-16-be", "replace")

    return _ESCAPES.sub(decoded, text) if "_x" in text else text


def _area(reference: str) -> Area:
    left, top, right, bottom = range_boundaries(reference)
    return Area(left or 1, top or 1, right or left or 1, bottom or top or 1)


class _Parser(WorkSheetParser):
    def __init__(self, content: IO[bytes], book: _Book, unsaved_areas: list[Area]) -> None:
        super().__init__(content, book.shared_strings, data_only=True)
        self._stale = book.is_stale  # A program wrote it, and saved a blank or 0 for each formula.
        self.unsaved_areas = unsaved_areas

    def parse(self) -> Generator[Any, None, None]:
        """Its own holds a row of any size, and all that is not a row."""
        content: Any = self.source
        for row in pieces(content, [ROW_TAG]):
            if len(row) > MAX_COLUMNS:
                raise row_too_large()
            yield self.parse_row(cast(Any, row))
            self.row_dimensions.clear()

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        formula = element.find(FORMULA_TAG)
        if formula is None:
            return cell
        saved = element.findtext(VALUE_TAG)
        is_empty_text = saved == "" and element.get("t") == "str"
        lacks_value = cell["value"] is None and (self._stale or not is_empty_text)
        if lacks_value or (self._stale and saved == "0" and element.get("t") != "s"):
            cell["data_type"] = _UNSAVED
            if formula.get("t") == "array" and formula.get("ref"):
                self.unsaved_areas.append(_area(formula.get("ref")))
        return cell


class _XlsxSheet(Sheet):
    def __init__(self, book: _Book, part: str, name: str, is_visible: bool) -> None:
        super().__init__(name, is_visible=is_visible)
        self._book = book
        self._part = part
        self._first_year = 1904 if book.wb.epoch.year == 1904 else 1900

    def rows(self) -> Iterator[dict[int, Stored]]:
        count = 0
        self.unsaved_areas.clear()
        with self._book.archive.open(self._part) as content:
            for number, cells in _Parser(content, self._book, self.unsaved_areas).parse():
                if not count < number <= MAX_ROWS:
                    raise ValueError
                for _ in range(count + 1, number):
                    yield {}
                count = number
                yield {
                    cell["column"] - 1: self._stored(cell)
                    for cell in cells
                    if cell["value"] is not None or cell["data_type"] == _UNSAVED
                }

    def _stored(self, cell: dict[str, Any]) -> Stored:
        value = cell["value"]
        if cell["data_type"] == _UNSAVED:
            return NEVER_CALCULATED
        if cell["data_type"] == "e":
            return error_cell(str(value))
        if type(value) in (int, float):
            style = cell["style_id"] or 0
            shown_as = self._book.formats[style] if style or self._book.formats else "General"
            return numeric_cell(value, shown_as, self._first_year)
        if isinstance(value, date):
            return time_cell(
                value if isinstance(value, datetime) else datetime.combine(value, time())
            )
        if isinstance(value, timedelta):
            return clock_text(value)
        return str(value).upper() if type(value) is bool else _unescaped(str(value))

    def merged_areas(self) -> set[Area]:
        """They are listed after the rows, and a search is far quicker than a second parse."""
        areas = set()
        end = b""
        with self._book.archive.open(self._part) as content:
            for block in iter(partial(content.read, 2**20), b""):
                text = end + block
                if b"mergeCell" in text:
                    areas |= {_area(reference.decode()) for reference in _MERGED.findall(text)}
                    check_merged(areas)
                end = text[-200:]
        return areas
