"""The rows of a table as they wait in a snapshot, and the values in them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from scanloop.errors import Fault
from scanloop.files.doubts import Hint, NullWords, Readings
from scanloop.files.keys import Keyed
from scanloop.files.layout import Raw, Row, Table
from scanloop.files.tables import value_of
from scanloop.readers.snapshots import About, Parts
from scanloop.records.cells import MixedCell, SheetCell
from scanloop.records.fields import Field
from scanloop.records.jsondata import encode
from scanloop.records.paging import pages_within

_PAGE_ROWS = 250
_PAGE_BYTES = 2**20


class StoredRow(msgspec.Struct, array_like=True, gc=False):
    number: int
    cells: list[Raw] | str  # Or else what is wrong with it.
    file: int = 0


class _TextRow(msgspec.Struct, array_like=True, gc=False):
    number: int
    cells: list[str]
    file: int = 0


_decode_single_rows = msgspec.json.Decoder(list[tuple[_TextRow]]).decode
decode_rows = msgspec.json.Decoder(list[StoredRow], float_hook=Decimal).decode


Page = list[tuple[str, Row]]


def pages_in(keyed: Keyed) -> Iterator[Page]:
    return pages_within(keyed, _PAGE_ROWS, _PAGE_BYTES, lambda one: len(encode(one)))


class Watch:
    """What a table's cells say of how one scan's fields read it."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[str],
        fields: Sequence[Field],
        wanted: Collection[str] | None,
    ) -> None:
        self.columns = columns
        self._table = table
        self._wanted = wanted
        self._readings = Readings(table.columns, fields, delimiter=table.delimiter)
        self._null_words = NullWords(table.columns, fields)

    def look(self, page: Page, hints: Sequence[Hint] = ()) -> Page:
        """Gives the rows that are wanted. Every row has a say in how a column is spelled."""
        wanted = self._wanted
        self._readings.learn([cells for _, (_, cells, damage) in page if not damage], hints)
        kept = page if wanted is None else [one for one in page if one[0] in wanted]
        if self._null_words.watched:
            sound = [row for _, row in kept if not row[2]]
            self._null_words.look([row[0] for row in sound], [row[1] for row in sound])
        return kept

    def describe(self, keyed: Keyed, about: About) -> None:
        """Once it has seen every row."""
        columns = self.columns
        about.columns = list(columns)
        about.gap = keyed.gap
        about.damaged = keyed.damaged
        spellings = [
            (at, spelling)
            for name, spelling in self._readings.left_to_columns
            for at, column in enumerate(columns)
            if column == name and spelling.matters
        ]
        about.spellings = spellings + [
            (at, spelling)
            for name, spelling in self._readings.of_amounts
            for at, column in enumerate(columns)
            if column == name and (at, spelling) not in spellings
        ]
        about.notes = [
            *self._table.notes,
            *keyed.notes,
            *dict.fromkeys(
                filter(None, (spelling.note(columns[at]) for at, spelling in spellings))
            ),
        ]
        about.warnings = [
            *self._table.warnings,
            *self._null_words.warnings,
            *self._readings.warnings(),
        ]


def packer(table: Table, columns: Sequence[str], file: int) -> Callable[[Page], Parts]:
    """It keeps `columns` of each row."""
    places = [table.columns.index(column) for column in columns]
    pick = itemgetter(*places) if len(places) > 1 else lambda cells: [cells[at] for at in places]
    return lambda page: [
        (key, encode((row, damage or pick(cells), file))) for key, (row, cells, damage) in page
    ]


def parse_rows(
    table: Table,
    keyed: Keyed,
    columns: Sequence[str],
    fields: Sequence[Field],
    about: About,
    wanted: Collection[str] | None = None,
    file: int = 0,
) -> Iterator[Parts]:
    watch = Watch(table, columns, fields, wanted)
    pack = packer(table, columns, file)
    for page in pages_in(keyed):
        yield pack(watch.look(page))
    watch.describe(keyed, about)


class PlainPage(NamedTuple):
    file: int
    columns: list[list[Any]]


def plain_page(about: About, packed: list[bytes]) -> PlainPage | None:
    """What `values_in` gives, by column, where each ID has one sound row of the same file."""
    try:
        rows = _decode_single_rows(b"[%b]" % b",".join(packed))
    except msgspec.ValidationError:
        return None
    files = {row.file for (row,) in rows}
    if len(files) != 1:
        return None
    [file] = files
    about = about.of_file(file)
    cells: list[Any] = list(zip(*[row.cells for (row,) in rows], strict=True))
    if about.places is not None:
        cells = [cells[at] for at in about.places]
    columns = [_values_of(column) for column in cells]
    for at, spelling in about.spellings:
        name = about.columns[at]
        columns[at] = [
            spelling.read(cell.strip(), row.number, name) if value else value
            for (row,), cell, value in zip(rows, cells[at], columns[at], strict=True)
        ]
    return PlainPage(file, columns) if columns else None


def _values_of(cells: Sequence[str]) -> list[Any]:
    if all(map(str.isascii, cells)):
        return [cell.strip() or None for cell in cells]
    return list(map(value_of, cells))


def values_in(about: About, row: StoredRow) -> list[Any]:
    """`about` is that of the row's own file. Raises Fault for a damaged row."""
    cells = row.cells
    if isinstance(cells, str):
        raise Fault("malformed", f"Row {row.number:,}{about.name and f' of {about.name}'} {cells}.")
    if about.places is not None:
        cells = [cells[at] for at in about.places]
    values = [
        cell.strip() or None if type(cell) is str and cell.isascii() else value_of(cell)
        for cell in cells
    ]
    for at, spelling in about.spellings:
        cell = cells[at]
        if type(cell) is str and values[at]:
            values[at] = spelling.read(cell.strip(), row.number, about.columns[at])
        elif type(cell) is SheetCell and cell.number and len(spelling.currencies) > 1:
            values[at] = MixedCell(cell.text, sorted(spelling.currencies))
    return values


def share_currencies(files: Sequence[About]) -> None:
    """A column that has one currency in one file, and another in the next, has two."""
    signs: dict[int, set[str]] = {}
    for about in files:
        for at, spelling in about.spellings:
            signs.setdefault(at, set()).update(spelling.currencies)
    for about in files:
        for at, spelling in about.spellings:
            spelling.currencies = signs[at] if spelling.of_numbers else set()
