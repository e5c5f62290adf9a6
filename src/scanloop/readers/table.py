"""The `table` kind: the rows of a spreadsheet or a data file, or of many as one."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from scanloop.errors import Fault
from scanloop.files.columns import folded
from scanloop.files.guessing import Peek, likely_id_column, peek
from scanloop.files.keys import Keyed, Numbered
from scanloop.files.layout import Layout, Table
from scanloop.files.opening import File, Source
from scanloop.files.tables import as_row, read_table, value_of
from scanloop.readers.base import Access, Guess, QueryTrial, Record, Sample
from scanloop.readers.files import FileConfig, FileReader
from scanloop.readers.rows import NO_ROW, RowsConfig, RowShape, row_fields
from scanloop.readers.snapshots import About, Parts
from scanloop.readers.table_rows import (
    decode_rows,
    parse_rows,
    plain_page,
    share_currencies,
    values_in,
)
from scanloop.readers.table_samples import sample_of
from scanloop.records.fields import Field
from scanloop.records.warnings import ScanWarning

_FILES_LOOKED_AT = 20


class _TableFile(Layout, FileConfig):
    """What is needed to open a table whose ID column is not yet known."""


class TableConfig(RowsConfig, _TableFile):
    def example_cell(self, value: Any) -> Any:
        return value_of(value) if type(value) is str else value


def counted_again(table: Table, fields: Sequence[Field]) -> Iterator[ScanWarning]:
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


class TableReader(FileReader[TableConfig]):
    title = "Spreadsheet or table"
    blurb = (
        "CSV, Excel, ODS, JSON or Parquet, with a row for each record. One file, or many as one."
    )
    config_model = TableConfig

    @contextmanager
    def opened(self, source: Source, prefix: str) -> Iterator[tuple[Table, Keyed]]:
        config = self.config
        file = File(source.stream, config.encoding)
        if config.id_columns:
            with read_table(file, config, config.id_columns) as table:
                yield table, Keyed(table, config.id_columns)
            return
        with ExitStack() as stack:
            try:
                table = stack.enter_context(
                    read_table(file, config, _named(self.access.tool_fields))
                )
            except Fault:  # It may lack only columns that this scan does not need.
                if _named(self.access.fields) == _named(self.access.tool_fields):
                    raise
                table = stack.enter_context(read_table(file, config, _named(self.access.fields)))
            yield table, Numbered(table, prefix)

    def parse(
        self, source: Source, about: About, wanted: Collection[str] | None, number: int
    ) -> Iterator[Parts]:
        config = self.config
        fields = self.access.fields
        with self.opened(source, about.prefix) as (table, keyed):
            columns = RowShape(fields, config.many, table.columns).columns
            if self.access.keep_reply:
                columns += [
                    column
                    for column in dict.fromkeys(table.columns)
                    if column and column not in columns
                ]
            in_rows = row_fields(fields, config.many)
            yield from parse_rows(table, keyed, columns, in_rows, about, wanted, number)
            if config.many:
                about.warnings += counted_again(table, in_rows)

    def together(self, files: list[About]) -> About:
        share_currencies(files)
        return super().together(files)

    def records(self, about: About, rows: list[bytes]) -> list[Record | Fault]:
        @cache
        def shape_of(file: int) -> RowShape:
            columns = list(dict.fromkeys(about.of_file(file).columns))
            return RowShape(self.access.fields, self.config.many, columns)

        plain = None if self.config.many or self.access.keep_reply else plain_page(about, rows)
        if plain:
            return shape_of(plain.file).records(plain.columns, about.of_file(plain.file).version)
        return [self._record(about, shape_of, its_rows) for its_rows in rows]

    def _record(
        self, about: About, shape_of: Callable[[int], RowShape], packed: bytes
    ) -> Record | Fault:
        rows = decode_rows(packed)
        try:
            values = [values_in(about.of_file(row.file), row) for row in rows]
        except Fault as fault:
            return fault
        if about.damaged and (self.config.many or not rows):
            reason = f"A row that cannot be read may have this ID. {about.damaged}"
            return Fault("malformed", reason)
        if not rows:
            return NO_ROW
        if self.access.keep_reply:
            self._keep_reply([about.of_file(row.file) for row in rows], values)
            values = [
                cells[: len(shape_of(row.file).columns)]
                for row, cells in zip(rows, values, strict=True)
            ]
        last = rows[-1].file
        version = about.of_file(last).version
        if self.config.many:
            named = [shape_of(row.file).row(cells) for row, cells in zip(rows, values, strict=True)]
            return Record({"rows": named}, version)
        return shape_of(last).record(values, version)

    def _keep_reply(self, files: list[About], values: list[list[Any]]) -> None:
        whole = [as_row(about.columns, cells) for about, cells in zip(files, values, strict=True)]
        self.last_reply = json.dumps(
            whole,
            indent=2,
            ensure_ascii=False,
            default=lambda cell: getattr(cell, "text", str(cell)),
        )

    def sample_of(self, source: Source, about: About, item_id: str | None) -> Sample | None:
        with self.opened(source, about.prefix) as (table, keyed):
            return sample_of(table, keyed, self.config, item_id)

    async def try_queries(self) -> list[QueryTrial]:
        ignored = await asyncio.to_thread(self._ignored_settings)
        if not ignored:
            return []
        said = f"This kind of file has no use for {' or '.join(ignored)}. Clear that setting."
        return [QueryTrial("all", said, works=False)]

    async def lacking(self) -> list[str]:
        return await asyncio.to_thread(lambda: list(self._lacking()))

    def _lacking(self) -> Iterator[str]:
        fields = self.access.tool_fields
        if self.config.many:
            fields = [inner for field in fields for inner in field.fields]
        for file in self.config.files(self.access.guard)[:_FILES_LOOKED_AT]:
            with file.open() as source, self.opened(source, "") as (table, _):
                present = set(map(folded, table.columns))
                for field in fields:
                    if present.isdisjoint(
                        map(folded, (field.location, *field.location.split(".")[:1]))
                    ):
                        yield (
                            f"{source.name or 'The file'} has no column {field.location!r}, "
                            f"which the field {field.name} reads."
                        )

    def _ignored_settings(self) -> list[str]:
        """Among several files, each setting may be for another."""
        with suppress(Fault):
            first, *others = self.config.files(self.access.guard)
            if not others:
                with first.open() as source, self.opened(source, "") as (table, _):
                    return table.ignored
        return []

    @classmethod
    async def guess(cls, config: dict[str, Any], access: Access) -> Guess:
        file = _TableFile.parse(
            {key: config[key] for key in config.keys() & _TableFile.model_fields.keys()}, "config"
        )
        given = config.get("id_column", [])

        def look() -> Peek:
            with file.files(access.guard)[0].open() as source:
                with suppress(Fault):
                    # The ID column may be mistyped, and the others are then wanted all the more.
                    return peek(source, file, [given] if type(given) is str else given)
                return peek(source, file, ())

        seen = await asyncio.to_thread(look)
        settings = {}
        if not given:
            settings = {"id_column": likely_id_column(seen), "sheet": file.sheet or seen.sheet}
        return Guess(settings, {"id_column": seen.names})


def _named(fields: Sequence[Field]) -> list[str]:
    """The columns that a header must have. A dotted path may name one, or lead into one."""
    return [field.location for field in fields if "." not in field.location]
