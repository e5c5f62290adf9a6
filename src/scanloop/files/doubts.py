"""What the cells of a file say against the way that its fields read them."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from scanloop.files.columns import folded
from scanloop.files.spellings import HOW, OPPOSITE, Spelling
from scanloop.records.cells import SheetCell
from scanloop.records.fields import NULL_WORDS, Field
from scanloop.records.numbers import marks_that_fit
from scanloop.records.values import one_line, quote
from scanloop.records.warnings import ScanWarning

WITNESS_ROWS = 1_000  # Other columns are heard for so many rows, and then only while it matters.
_DIGITS = re.compile(r"\d(?:.*\d)?", re.DOTALL)
_IP_ADDRESS = re.compile(r"\d+(?:\.\d+){3}")

Cells = Sequence[Any]


def _texts(rows: Sequence[Cells], at: int) -> set[str]:
    # Dense because it visits every row of a table.
    return {cell.strip() for cells in rows if type(cell := cells[at]) is str}


def _currencies(rows: Sequence[Cells], at: int) -> set[str]:
    """Those that a workbook's formats show."""
    column = (cells[at] for cells in rows)
    return {cell.currency for cell in column if type(cell) is SheetCell and cell.currency}


def _is_number(text: str) -> bool:
    return text.isdecimal() or bool(marks_that_fit(text) and not _IP_ADDRESS.fullmatch(text))


def _read_by(columns: Sequence[str], fields: Sequence[Field]) -> list[tuple[int, Field]]:
    by_name: dict[str, list[Field]] = {}
    for field in fields:
        by_name.setdefault(folded(field.location), []).append(field)
    names = map(folded, columns)
    return [(at, field) for at, name in enumerate(names) for field in by_name.get(name, ())]


class NullWords:
    """Watches the text fields that take null, and do not say how their source writes it."""

    def __init__(self, columns: Sequence[str], fields: Sequence[Field], noun: str = "Row") -> None:
        self._noun = noun
        self.warnings: list[ScanWarning] = []
        self.watched = [
            (at, field)
            for at, field in _read_by(columns, fields)
            if field.type == "text" and field.takes_null and not field.null_values
        ]

    def look(self, numbers: Sequence[int], rows: Sequence[Cells]) -> None:
        for at, field in list(self.watched):
            if NULL_WORDS.isdisjoint(_texts(rows, at)):
                continue
            self.watched.remove((at, field))
            for number, cells in zip(numbers, rows, strict=True):
                if type(cells[at]) is str and cells[at].strip() in NULL_WORDS:
                    self.warnings.append(self._warning(number, cells[at].strip(), field))
                    break

    def _warning(self, number: int, word: str, field: Field) -> ScanWarning:
        return ScanWarning(
            "null_words",
            f"{self._noun} {number:,} has {quote(word)} for {field.name}. It was read as text, but "
            "exports write it for null. If it means null, add it to the field's null_values. "
            "If it is real text, expect this warning in the contract.",
        )


def spelling_for(*, of_numbers: bool, delimiter: str | None) -> Spelling:
    """Programs that write decimal commas separate their columns by something else."""
    usual = "." if of_numbers and delimiter == "," else None
    return Spelling(of_numbers=of_numbers, settles=bool(delimiter), usual=usual)


class Hint(NamedTuple):
    """All that some cells of a witness show, which stands in for them once they are gone."""

    place: int
    dates: list[str]  # The ways in which they are spelled.
    numbers: list[str] | None  # None if some cell holds digits that are no number.


class _Witness:
    """A column that no field need read, and that may show how the file spells numbers or dates."""

    def __init__(self) -> None:
        self._numbers = Spelling(of_numbers=True, settles=True)
        self._dates = Spelling(of_numbers=False, settles=True)
        self._holds_numbers = True

    def learn(self, texts: set[str]) -> None:
        self._dates.learn(texts)
        if not self._holds_numbers:
            return
        # A sign or a unit beside a number, as in 4,95 kg, takes nothing from what it shows.
        numbers = {found[0] for found in map(_DIGITS.search, texts) if found}
        self._holds_numbers = all(map(_is_number, numbers))
        self._numbers.learn(numbers)

    def as_hint(self, place: int) -> Hint:
        numbers = sorted(self._numbers.ways) if self._holds_numbers else None
        return Hint(place, sorted(self._dates.ways), numbers)

    def take(self, hint: Hint) -> None:
        self._dates.ways.update(hint.dates)
        self._numbers.ways.update(hint.numbers or ())
        if hint.numbers is None:
            self._holds_numbers = False

    @property
    def ways(self) -> set[str | None]:
        return {self._dates.way, self._numbers.way if self._holds_numbers else None}


def _is_unsettled(spelling: Spelling) -> bool:
    return bool(spelling.of_numbers and spelling.needed and not spelling.ways)


class Hints:
    """What the columns that are not `kept` would tell `Readings`, whatever its fields."""

    def __init__(self, width: int, kept: Collection[int], delimiter: str | None) -> None:
        self._others = [at for at in range(width) if at not in kept]
        self._spellings = {at: spelling_for(of_numbers=True, delimiter=delimiter) for at in kept}
        self._rows_seen = 0

    def of(self, rows: Sequence[Cells]) -> list[Hint]:
        """For the next page."""
        for at, spelling in self._spellings.items():
            if not spelling.ways:
                spelling.learn(_texts(rows, at))
        unsettled = any(map(_is_unsettled, self._spellings.values()))
        may_be_heard = unsettled or self._rows_seen < WITNESS_ROWS
        self._rows_seen += len(rows)
        hints = []
        for at in self._others if may_be_heard else ():
            witness = _Witness()
            witness.learn(_texts(rows, at))
            hints.append(witness.as_hint(at))
        return [hint for hint in hints if hint.dates or hint.numbers != []]


class Readings:
    """Learns how each column of numbers or dates is spelled, and what speaks against it."""

    def __init__(
        self,
        columns: Sequence[str],
        fields: Sequence[Field],
        *,
        delimiter: str | None = None,
        noun: str = "column",
    ) -> None:
        self._columns = columns
        self._delimiter = delimiter
        self._noun = noun
        self._spellings: dict[tuple[int, bool], Spelling] = {}
        self._read: list[tuple[int, Field, Spelling]] = []
        for at, field in _read_by(columns, fields):
            of_numbers = field.type == "number"
            of_dates = field.type in ("date", "datetime") and (not field.format or _stated(field))
            if of_numbers or of_dates:
                fresh = spelling_for(of_numbers=of_numbers, delimiter=delimiter)
                self._read.append((at, field, self._spellings.setdefault((at, of_numbers), fresh)))
        self._open = [(at, spelling) for at, field, spelling in self._read if not _stated(field)]
        self._witnesses = {at: _Witness() for at in range(len(columns))} if self._open else {}
        self._rows_seen = 0

    def learn(self, rows: Sequence[Cells], hints: Sequence[Hint] = ()) -> None:
        for (at, _), spelling in self._spellings.items():
            spelling.learn(_texts(rows, at))
            if spelling.of_numbers and not self._delimiter:
                spelling.currencies |= _currencies(rows, at)
        unsettled = any(_is_unsettled(one) for _, one in self._open)
        if unsettled or self._rows_seen < WITNESS_ROWS:
            for at, witness in self._witnesses.items():
                witness.learn(_texts(rows, at))
            for hint in hints if self._witnesses else ():
                self._witnesses[hint.place].take(hint)
        self._rows_seen += len(rows)

    @property
    def of_amounts(self) -> list[tuple[str, Spelling]]:
        """By column: the spellings of those that hold a currency."""
        return [
            (self._columns[at], one) for (at, _), one in self._spellings.items() if one.currencies
        ]

    @property
    def left_to_columns(self) -> list[tuple[str, Spelling]]:
        """By column: the spellings that some field leaves to its cells."""
        distinct = {(at, spelling.of_numbers): spelling for at, spelling in self._open}
        return [(self._columns[at], spelling) for (at, _), spelling in distinct.items()]

    def warnings(self, *, columns_settle: bool = True) -> list[ScanWarning]:
        """`columns_settle` says that a cell which its own column doubts is settled, or fails."""
        found = []
        for at, field, spelling in self._read:
            way = _stated(field) or spelling.way or ("." if "." in spelling.needed else None)
            if not (way and spelling.needed):
                continue
            other = OPPOSITE[way]
            if other in spelling.ways:
                against = "others there have" if _stated(field) or not columns_settle else None
            else:
                against = None if _stated(field) else self._elsewhere(at, spelling, way)
            if against:
                setting = "decimal_mark" if spelling.of_numbers else "format"
                column = one_line(self._columns[at], 80)
                verb = "Check" if _stated(field) else "Set"
                message = (
                    f"Some values of {column} have two readings, and were read with "
                    f"{HOW[way]}. But {against} {HOW[other]}. "
                    f"{verb} the {setting} of the field {field.name}."
                )
                found.append(ScanWarning("two_readings", message))
        return found

    def _elsewhere(self, at: int, spelling: Spelling, way: str) -> str | None:
        if spelling.ways and not spelling.matters:
            return None  # A point is the default, and its own column bears that out.
        heard = {place: witness.ways for place, witness in self._witnesses.items() if place != at}
        for place, ways in heard.items():
            if OPPOSITE[way] in ways:
                return f"{self._noun} number {place + 1:,} has"
        borne_out = spelling.ways or any(way in ways for ways in heard.values())
        if way == "." and self._delimiter == ";" and not borne_out:
            return "semicolons separate the columns, as they do in files that have"
        return None


def _stated(field: Field) -> str | None:
    """The way that the field's own setting gives, if it could be mistaken for another."""
    found = re.match(r"(?:%[aA],? )?(%d\W+%m|%m\W+%d)", field.format or "")
    if found:
        return "day" if found[1].startswith("%d") else "month"
    return field.decimal_mark
