"""What the formats of workbook have in common: sheets of stored cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sized
from typing import NamedTuple

from scanloop.errors import Fault
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.records.cells import SheetCell

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384

Stored = str | SheetCell


def row_too_large() -> Fault:
    return Fault(
        "too_large",
        f"A row of the workbook is past the limit of {MAX_RECORD_BYTES >> 20} MB "
        f"or {MAX_COLUMNS:,} cells. Shorten it.",
    )


def checked_size(cells: Iterable[Stored]) -> int:
    """Of a row's text. One stored text can stand in many cells, and counts for each."""
    size = sum(len(cell if isinstance(cell, str) else cell.text) for cell in cells)
    if size > MAX_RECORD_BYTES:
        raise row_too_large()
    return size


def check_merged(areas: Sized) -> None:
    if len(areas) > MAX_ROWS:
        reason = f"The sheet is past the limit of {MAX_ROWS:,} merged areas. Save it as CSV."
        raise Fault("too_large", reason)


class Area(NamedTuple):
    """Counted from 1, with both ends."""

    left: int
    top: int
    right: int
    bottom: int


class Sheet(ABC):
    """Its methods raise whatever its parser does for a file that is damaged."""

    def __init__(self, name: str, *, is_visible: bool) -> None:
        self.name = name
        self.is_visible = is_visible
        self.unsaved_areas: list[Area] = []  # Those that a formula fills, as `rows` meets them.

    @abstractmethod
    def rows(self) -> Iterator[dict[int, Stored]]:
        """Every row from the first, as the cells that hold something, by their place from 0."""

    @abstractmethod
    def merged_areas(self) -> set[Area]: ...
