"""OpenDocument spreadsheets. They are streamed, and an error stays an error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from scanloop.files.sheet_cells import (
    NEVER_CALCULATED,
    clock_text,
    error_cell,
    number_cell,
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
from scanloop.files.xml_parts import pieces
from scanloop.limits import MAX_RECORD_BYTES

CONTENT = "content.xml"
_MAX_SPACES = 10_000
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_SPAN = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")


@contextmanager
def sheets_in(archive: ZipFile) -> Iterator[list[Sheet]]:
    """One pass finds the sheets, and their merged cells."""
    hidden_styles = set()
    sheets: list[_OdsSheet] = []
    for element in _walk(archive):
        if element.tag == f"{_STYLE}style":
            if any(inner.get(f"{_TABLE}display") == "false" for inner in element):
                hidden_styles.add(element.get(f"{_STYLE}name"))
        elif element.tag == f"{_TABLE}table":
            is_visible = element.get(f"{_TABLE}style-name") not in hidden_styles
            name = element.get(f"{_TABLE}name", "")
            sheets.append(_OdsSheet(archive, len(sheets), name, is_visible))
        else:
            sheets[-1].survey(element)
    yield list(sheets)


def _walk(archive: ZipFile) -> Iterator[Element]:
    """Each style, each table as it opens, and each row. What has been given is dropped."""
    with archive.open(CONTENT) as content:
        yield from pieces(content, (f"{_STYLE}style", f"{_TABLE}table-row"), f"{_TABLE}table")


def _count(element: Element, name: str) -> int:
    count = int(element.get(f"{_TABLE}number-{name}", "1"))
    if count < 1:
        raise ValueError
    return count


def _placed(row: Element) -> Iterator[tuple[range, Element]]:
    """A cell may stand for several in a row."""
    place = 0
    for cell in row:
        stop = place + _count(cell, "columns-repeated")
        yield range(place, stop), cell
        place = stop


class _OdsSheet(Sheet):
    def __init__(self, archive: ZipFile, index: int, name: str, is_visible: bool) -> None:
        super().__init__(name, is_visible=is_visible)
        self._archive = archive
        self._index = index
        self._surveyed = 0
        self._merged: set[Area] = set()

    def survey(self, row: Element) -> None:
        for places, cell in _placed(row):
            right = places.start + _count(cell, "columns-spanned")
            bottom = self._surveyed + _count(cell, "rows-spanned")
            area = Area(places.start + 1, self._surveyed + 1, right, bottom)
            if (area.left, area.top) != (right, bottom):
                self._merged.add(area)
        check_merged(self._merged)
        self._surveyed += _count(row, "rows-repeated")

    def merged_areas(self) -> set[Area]:
        return self._merged

    def rows(self) -> Iterator[dict[int, Stored]]:
        given = 0
        reached = 0
        for row in self._own_rows():
            cells = _cells(row)
            start = reached
            reached += _count(row, "rows-repeated")
            if cells and reached > MAX_ROWS:
                raise ValueError
            if cells:  # A sheet often ends with a million blank rows.
                yield from ({} if number < start else cells for number in range(given, reached))
                given = reached

    def _own_rows(self) -> Iterator[Element]:
        index = -1
        for element in _walk(self._archive):
            index += element.tag == f"{_TABLE}table"
            if index > self._index:
                return
            if index == self._index and element.tag == f"{_TABLE}table-row":
                yield element


def _cells(row: Element) -> dict[int, Stored]:
    if sum(map(_spaces, row.iter(f"{_TEXT}s"))) > MAX_RECORD_BYTES:
        raise row_too_large()
    cells: dict[int, Stored] = {}
    for places, cell in _placed(row):
        value = _stored(cell)
        if value == "":  # A row often ends with more blank cells than a sheet has.
            continue
        if places.stop > MAX_COLUMNS:
            raise row_too_large()
        cells |= dict.fromkeys(places, value)
    return cells


def _spaces(element: Element) -> int:
    return max(0, min(int(element.get(f"{_TEXT}c", "1")), _MAX_SPACES))


def _stored(cell: Element) -> Stored:
    if cell.tag != f"{_TABLE}table-cell":
        return ""  # It is covered by a merged one.
    kind = cell.get(f"{_OFFICE}value-type")
    text = "\n".join(map(_text_of, cell.iterfind(f"{_TEXT}p")))
    is_formula = cell.get(f"{_TABLE}formula") is not None
    if cell.get(f"{_CALC}value-type") == "error" or (is_formula and _ERROR.fullmatch(text)):
        return error_cell(text)
    match kind:
        case "float" | "currency" | "percentage":
            shown_as = "0" * len(text) if text.isdecimal() else "General"
            value = float(cell.attrib[f"{_OFFICE}value"])
            currency = cell.get(f"{_OFFICE}currency")
            return number_cell(value, shown_as, percent=kind == "percentage", currency=currency)
        case "date":
            return time_cell(datetime.fromisoformat(cell.attrib[f"{_OFFICE}date-value"]))
        case "time":
            return clock_text(_span(cell.attrib[f"{_OFFICE}time-value"]))
        case "boolean":
            return cell.attrib[f"{_OFFICE}boolean-value"].upper()
        case None if is_formula and cell.find(f"{_TEXT}p") is None:
            return NEVER_CALCULATED
    return cell.get(f"{_OFFICE}string-value") or text


def _span(text: str) -> timedelta:
    found = _SPAN.fullmatch(text)
    if found is None:
        raise ValueError
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    span = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return -span if found[1] else span


def _text_of(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * _spaces(element)
    marks = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
    inner = "".join(_text_of(part) + (part.tail or "") for part in element)
    return marks.get(element.tag, "") + (element.text or "") + inner
