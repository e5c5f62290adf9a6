"""The `table` kind: rows of a CSV, TSV, XLSX or JSON Lines file."""

import asyncio
import json
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from operator import itemgetter
from typing import Any

import msgspec

from scanloop.errors import Fault
from scanloop.files.columns import folded
from scanloop.files.doubts import NullWords, Readings
from scanloop.files.guessing import Peek, likely_id_column, peek, rows_to_look_at
from scanloop.files.layout import Layout, Raw, Table
from scanloop.files.opening import File, Source
from scanloop.files.spellings import Spelling
from scanloop.files.tables import Keyed, as_row, read_table, value_of
from scanloop.readers.base import Access, Guess, Record, Sample
from scanloop.readers.rows import RowsConfig, RowShape, row_fields
from scanloop.readers.snapshots import About, FileConfig, FileReader, Parts, pages_of
from scanloop.records.fields import Field
from scanloop.records.inference import about_null_values, propose_fields
from scanloop.records.jsondata import encode
from scanloop.records.values import quote
from scanloop.records.warnings import ScanWarning

SAMPLE_REACH = 250_000  # Rows of text that a sample goes on for. They take under a second.

# A row's number, and its cells or else what is wrong with it.
_decode_rows = msgspec.json.Decoder(list[tuple[int, list[Raw] | str]], float_hook=Decimal).decode


class _TableFile(Layout, FileConfig):
    """What is needed to open a table whose ID column is not yet known."""


class TableConfig(RowsConfig, _TableFile):
    def example_cell(self, value: Any) -> Any:
        return value_of(value) if type(value) is str else value


def parse_rows(
    table: Table,
    keyed: Keyed,
    columns: Sequence[str],
    fields: Sequence[Field],
    about: About,
    wanted: Collection[str] | None = None,
) -> Iterator[Parts]:
    """Keeps `columns`. Every row has a say in how a column is spelled, wanted or not."""
    places = [table.columns.index(column) for column in columns]
    pick = itemgetter(*places) if len(places) > 1 else lambda cells: [cells[at] for at in places]
    readings = _readings(table, fields)
    null_words = NullWords(table.columns, fields)
    for page in pages_of(keyed, 250):
        readings.learn([cells for _, (_, cells, damage) in page if not damage])
        kept = page if wanted is None else [one for one in page if one[0] in wanted]
        if null_words.watched:
            sound = [row for _, row in kept if not row[2]]
            null_words.look([row[0] for row in sound], [row[1] for row in sound])
        yield [(key, encode((row, damage or pick(cells)))) for key, (row, cells, damage) in kept]
    about.columns = list(columns)
    about.gap = keyed.gap
    about.damaged = keyed.damaged
    spellings = [
        (at, spelling)
        for name, spelling in readings.left_to_columns
        for at, column in enumerate(columns)
        if column == name and spelling.matters
    ]
    about.spellings = spellings
    about.notes = [
        *table.notes,
        *keyed.notes,
        *dict.fromkeys(filter(None, (spelling.note(columns[at]) for at, spelling in spellings))),
    ]
    about.warnings = [*table.warnings, *null_words.warnings, *readings.warnings()]


def _readings(table: Table, fields: Sequence[Field]) -> Readings:
    return Readings(table.columns, fields, settles=bool(table.delimiter), delimiter=table.delimiter)


def _counted_again(table: Table, fields: Sequence[Field]) -> Iterator[ScanWarning]:
    """For a record with several rows, whose numbers a rule may add up."""
    merged = {folded(table.columns[at]) for at in table.merged}
    for field in fields:
        if field.type == "number" and folded(field.location) in merged:
            yield ScanWarning(
                "two_readings",
                f"The column of {field.name} has merged cells. Each row under one was given "
                "its number, which a sum then counts again. Unmerge them. If each row does have "
                "that number, expect this warning in the contract.",
            )


def values_in(about: About, rows: bytes) -> Iterator[list[Any]]:
    """Raises Fault for a damaged row."""
    for number, cells in _decode_rows(rows):
        if isinstance(cells, str):
            raise Fault("malformed", f"Row {number:,} {cells}.")
        values = [
            cell.strip() or None if type(cell) is str and cell.isascii() else value_of(cell)
            for cell in cells
        ]
        for at, spelling in about.spellings:
            cell = cells[at]
            if type(cell) is str and values[at]:
                values[at] = spelling.read(cell.strip(), number, about.columns[at])
        yield values


def _doubts(table: Table, rows: list[dict[str, Any]]) -> Iterator[str]:
    """What a scan would fail on, unless the tool is set up for it."""
    if table.header and any(re.fullmatch(r"[\d\W]+", name) for name in table.columns):
        yield (
            f"Row {table.header:,} is taken as the header. "
            "If the table has none, set the header row to 0."
        )
    for column, count in Counter(filter(None, table.columns)).items():
        if count > 1:
            yield f"{count} columns are called {column}, so no field can read it."
        for of_numbers, setting in ((True, "decimal mark"), (False, "date format")):
            spelling = Spelling(of_numbers=of_numbers, settles=bool(table.delimiter))
            cells = [row.get(column) for row in rows]
            spelling.learn({cell for cell in cells if type(cell) is str})
            if spelling.matters and not spelling.way:
                yield (
                    f"Some cells of {column} have two readings. "
                    f"Set its field's {setting}, under More."
                )
    proposed = propose_fields(rows, flat=True, zone="UTC")
    fields = [Field.parse({**keys, "name": name}) for name, keys, _ in proposed if "." not in name]
    readings = _readings(table, fields)
    readings.learn([[row.get(column) for column in table.columns] for row in rows])
    yield from (warning.message for warning in readings.warnings())
    yield from about_null_values(proposed)


def _read_on(rest: Iterator[Any]) -> list[str]:
    """Only its end shows that a file was cut short."""
    try:
        deque(islice(rest, SAMPLE_REACH), maxlen=0)
    except Fault as fault:
        return [fault.reason]
    return []


class TableReader(FileReader[TableConfig]):
    title = "Spreadsheet or table"
    blurb = (
        "A CSV, TSV, XLSX or JSON Lines file with a row for each record. "
        "Upload it, or give its path."
    )
    config_model = TableConfig

    def parse(
        self, source: Source, about: About, wanted: Collection[str] | None
    ) -> Iterator[Parts]:
        config = self.config
        fields = self.access.fields
        with read_table(File(source.stream, config.encoding), config, config.id_columns) as table:
            columns = RowShape(fields, config.many, table.columns).columns
            if self.access.keep_reply:
                columns += [
                    column
                    for column in dict.fromkeys(table.columns)
                    if column and column not in columns
                ]
            in_rows = row_fields(fields, config.many)
            keyed = Keyed(table, config.id_columns)
            yield from parse_rows(table, keyed, columns, in_rows, about, wanted)
            if config.many:
                about.warnings += _counted_again(table, in_rows)

    def records(self, about: About, rows: list[bytes]) -> list[Record | Fault]:
        shape = RowShape(self.access.fields, self.config.many, list(dict.fromkeys(about.columns)))
        return [self._record(about, shape, its_rows) for its_rows in rows]

    def _record(self, about: About, shape: RowShape, rows: bytes) -> Record | Fault:
        try:
            values = list(values_in(about, rows))
        except Fault as fault:
            return fault
        if about.damaged and (self.config.many or not values):
            return Fault(
                "malformed", f"A row that cannot be read may have this ID. {about.damaged}"
            )
        if self.access.keep_reply:
            whole = [as_row(about.columns, cells) for cells in values]
            self.last_reply = json.dumps(
                whole,
                indent=2,
                ensure_ascii=False,
                default=lambda cell: getattr(cell, "text", str(cell)),
            )
            values = [cells[: len(shape.columns)] for cells in values]
        return shape.record(values, about.version)

    async def sample(self, item_id: str | None) -> Sample:
        return await asyncio.to_thread(self._sample, item_id)

    def _sample(self, item_id: str | None) -> Sample:
        config = self.config
        with (
            config.open(self.access.guard) as source,
            read_table(File(source.stream, config.encoding), config, config.id_columns) as table,
        ):
            keyed = Keyed(table, config.id_columns)
            rest = iter(keyed)
            rows = list(islice(rest, rows_to_look_at(table)))
            first = next(
                (row for part in (rows, rest) for row in part if item_id in (None, row[0])), None
            )
            faults = _read_on(rest) if table.delimiter or table.keyed else []
        if first is None:
            raise Fault(
                "not_found",
                "No row has this ID. Check it." if item_id else "The table has no row with an ID.",
            )
        found = [
            as_row(table.columns, map(value_of, cells))
            for _, (_, cells, damage) in (first, *rows)
            if not damage
        ]
        repeated = Counter(item_id for item_id, _ in rows).most_common(1)[0]
        warnings = [*faults, *(warning.message for warning in table.warnings), *table.notes]
        warnings += [*filter(None, [keyed.gap]), *_doubts(table, found)]
        if repeated[1] > 1 and not config.many:
            warnings.append(
                f"The ID {quote(repeated[0])} has several rows. "
                "Choose another ID column, or allow that."
            )
        return Sample(first[0], config.records_of(found), flat=True, warnings=warnings)

    @classmethod
    async def guess(cls, config: dict[str, Any], access: Access) -> Guess:
        file = _TableFile.parse(
            {key: config[key] for key in config.keys() & _TableFile.model_fields.keys()}, "config"
        )
        given = config.get("id_column", [])

        def look() -> Peek:
            with file.open(access.guard) as source:
                with suppress(Fault):
                    # The ID column may be mistyped, and the others are then wanted all the more.
                    return peek(source, file, [given] if type(given) is str else given)
                return peek(source, file, ())

        seen = await asyncio.to_thread(look)
        settings = {}
        if not given:
            settings = {"id_column": likely_id_column(seen), "sheet": file.sheet or seen.sheet}
        return Guess(settings, {"id_column": seen.names})
