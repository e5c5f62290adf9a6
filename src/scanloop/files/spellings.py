"""What a column's own cells say about how its numbers and dates are spelled."""

import re
from collections.abc import Set

import msgspec

from scanloop.records.cells import TwoWayCell
from scanloop.records.numbers import marks_that_fit, plain, read_number

_SHAPE = str.maketrans("023456789\1", "1111111110")
_DAY_AND_MONTH = r"(?:[A-Za-z]+,?\s+)?(\d\d?)[-/.]\s?(\d\d?)[-/.]\s?(\d{4})"
_DATE = re.compile(_DAY_AND_MONTH, re.ASCII)
_DATES = re.compile(rf"\0{_DAY_AND_MONTH}", re.ASCII)
HOW = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "day": "the day before the month",
    "month": "the month before the day",
}
OPPOSITE = {".": ",", ",": ".", "day": "month", "month": "day"}


def _order(first: int, second: int) -> str | None:
    """Which comes first: day, month, or either.

    None if it makes no difference, or if neither is a month.
    """
    if first == second or min(first, second) > 12:
        return None
    if first > 12:
        return "day"
    return "month" if second > 12 else "either"


class Spelling(msgspec.Struct):
    """Of the numbers or of the dates in one column."""

    of_numbers: bool
    # One program wrote all of a delimited file. Text in a workbook was typed, cell by cell.
    settles: bool
    ways: set[str] = set()  # Those of the cells with one reading.
    needed: set[str] = set()  # The marks in the cells with two, or "either" for dates.

    def learn(self, cells: Set[str]) -> None:
        text = "\0" + "\0".join(cells)
        if not self.of_numbers:
            orders = {
                _order(int(first), int(second)) for first, second, _ in set(_DATES.findall(text))
            }
            self.needed |= orders & {"either"}  # type: ignore[arg-type]
            self.ways |= orders & {"day", "month"}  # type: ignore[arg-type]
            return
        # Thousands of cells come to a few shapes, in which every digit is 1 but for a leading zero.
        for start in "\0-+\u2212":
            text = text.replace(f"{start}0", f"{start}\1")
        for shape in set(text.translate(_SHAPE).split("\0")):
            marks = marks_that_fit(shape)
            if len(marks) == 2:
                self.needed.add("," if "," in shape else ".")
            else:
                self.ways.update(marks)

    @property
    def way(self) -> str | None:
        return next(iter(self.ways)) if self.settles and len(self.ways) == 1 else None

    @property
    def matters(self) -> bool:
        """Unless its column says otherwise, a plain 12.500 is twelve and a half."""
        return bool(self.needed - {"."} or (self.needed and "," in self.ways))

    def note(self, column: str) -> str | None:
        if not (self.matters and self.way):
            return None
        return (
            f"The column {column} was read with {HOW[self.way]}, "
            "as its unambiguous cells all have it."
        )

    def read(self, text: str, row: int, column: str) -> str | TwoWayCell:
        way = self.way
        settled = None
        if self.of_numbers:
            if len(marks_that_fit(text)) < 2 or ("," not in text and "," not in self.ways):
                return text
            if way:
                settled = plain(read_number(text, way))
        else:
            found = _DATE.match(text)
            if not found or _order(int(found[1]), int(found[2])) != "either":
                return text
            if way:
                day = found[1] if way == "day" else found[2]
                month = found[2] if way == "day" else found[1]
                settled = f"{found[3]}/{month}/{day}{text[found.end() :]}"
        return TwoWayCell(text, f"row {row:,}, column {column}", self.of_numbers, settled)
