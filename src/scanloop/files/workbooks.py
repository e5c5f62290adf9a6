"""What a workbook stores, through openpyxl's parser.

Its own read-only sheets will not do. They take a formula with no saved value for a blank, know
nothing of merged cells, drop what is out of order, and spoil the escapes in shared text.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from scanloop.records.cells import UNSAVED

_MAX_ROWS = 1_048_576
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s[^<>]*?ref\s*=\s*["']([$\w]+:[$\w]+)["']""")


class Area(NamedTuple):
    """Counted from 1, with both ends."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> "Area":
        left, top, right, bottom = range_boundaries(reference)
        return cls(left or 1, top or 1, right or left or 1, bottom or top or 1)


class _Loader(ExcelReader):
    def read_strings(self) -> None:
        package: Any = self.package
        part = package.find(SHARED_STRINGS)
        if part is None:
            return
        texts: list[Any] = self.shared_strings
        with self.archive.open(part.PartName[1:]) as content:
            for _, node in iterparse(content):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    text: Any = Text.from_tree(node)
                    texts.append(text.content)
                    node.clear()


def load(stream: IO[bytes]) -> Any:
    """Its text still has its escapes."""
    loader = _Loader(stream, read_only=True, data_only=True, keep_links=False)
    loader.read()
    return loader.wb


class StoredSheet(WorkSheetParser):
    """`stale` says that a program wrote the workbook, and saved a blank or 0 for each formula."""

    def __init__(self, sheet: Any, *, stale: bool = False) -> None:
        book = sheet.parent
        super().__init__(
            None,  # type: ignore[arg-type]
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        self._sheet = sheet
        self._stale = stale
        self.unsaved_areas: list[Area] = []  # Those that a formula fills, as they are met.

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        formula = element.find(FORMULA_TAG)
        if formula is None:
            return cell
        saved = element.findtext(VALUE_TAG)
        is_empty_text = saved == "" and element.get("t") == "str"
        lacks_value = cell["value"] is None and (self._stale or not is_empty_text)
        if lacks_value or (self._stale and saved == "0" and element.get("t") != "s"):
            cell["data_type"] = UNSAVED
            if formula.get("t") == "array" and formula.get("ref"):
                self.unsaved_areas.append(Area.of(formula.get("ref")))
        return cell

    def rows(self) -> Iterator[dict[int, Any]]:
        """Every row from the first, as the cells that hold something, by their place from 0."""
        count = 0
        with self._sheet._get_source() as self.source:
            for number, cells in self.parse():
                if not count < number <= _MAX_ROWS:
                    raise ValueError
                for _ in range(count + 1, number):
                    yield {}
                count = number
                yield {
                    cell["column"] - 1: ReadOnlyCell(self._sheet, **cell)
                    for cell in cells
                    if cell["value"] is not None or cell["data_type"] == UNSAVED
                }

    def merged_areas(self) -> set[Area]:
        """They are listed after the rows, and a search is far quicker than a second parse."""
        areas = set()
        end = b""
        with self._sheet._get_source() as content:
            for block in iter(partial(content.read, 2**20), b""):
                text = end + block
                if b"mergeCell" in text:
                    areas |= {Area.of(reference.decode()) for reference in _MERGED.findall(text)}
                end = text[-200:]
        return areas
