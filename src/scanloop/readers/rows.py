"""Rows with named columns, as records."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Annotated, Any, Self

import pydantic
from pydantic import model_validator

from scanloop.errors import Fault, Refusal
from scanloop.files.columns import find_column, need_column
from scanloop.readers.base import ReaderConfig, Record
from scanloop.records.fields import Field, Path
from scanloop.records.jsondata import decode

NO_ROW = Fault(
    "not_found", "No row has this ID. Check it, or say in the contract what a missing record means."
)


class RowShape:
    """The columns that the allowed fields need.

    A column that is missing is a fault even for an optional field.
    """

    def __init__(self, fields: Sequence[Field], many: bool, columns: Sequence[str]) -> None:
        self._many = many
        self._holds_json: set[str] = set()
        by_key = {}
        for field in row_fields(fields, many):
            key = field.location
            if "." in key and find_column(key, columns) is None:
                key = key.split(".")[0]
            by_key[key] = need_column(key, columns)
            if key != field.location or field.type == "list":
                self._holds_json.add(key)
        self._keys = list(by_key)
        self._plain = not (many or self._holds_json)
        self.columns = list(by_key.values())

    def row(self, cells: Sequence[Any]) -> dict[str, Any]:
        row = dict(zip(self._keys, cells, strict=True))
        for key in self._holds_json:
            if isinstance(row[key], str):
                with suppress(ValueError):
                    # Left as text, it fails as the wrong type or as a missing field.
                    row[key] = decode(row[key].encode())
        return row

    def records(
        self, columns: Sequence[Sequence[Any]], version: str | None
    ) -> list[Record | Fault]:
        """For IDs that have one row each."""
        rows = zip(*columns, strict=True)
        if not self._plain:
            return [self.record([row], version) for row in rows]
        named = map(dict, map(zip, repeat(self._keys), rows))
        return list(map(Record, named, repeat(version)))

    def record(self, rows: Sequence[Sequence[Any]], version: str | None = None) -> Record | Fault:
        if len(rows) == 1 and self._plain:
            # This runs for every row, and `strict` would double its time.
            return Record(dict(zip(self._keys, rows[0])), version)  # noqa: B905
        if not rows:
            return NO_ROW
        if self._many:
            return Record({"rows": [self.row(cells) for cells in rows]}, version)
        if len(rows) > 1:
            return Fault(
                "malformed",
                f"{len(rows):,} rows have this ID. If that is normal, set many on the tool.",
            )
        return Record(self.row(rows[0]), version)


def row_fields(fields: Sequence[Field], many: bool) -> list[Field]:
    if not many:
        return list(fields)
    for field in fields:
        if field.type != "list" or field.location != "rows":
            raise Fault(
                "missing_field",
                f"With many set, {field.name} must be inside a list whose path is rows.",
            )
    return [inner for field in fields for inner in field.fields]


Columns = Path | Annotated[list[Path], pydantic.Field(min_length=1)]


class RowsConfig(ReaderConfig):
    id_column: Columns | None = pydantic.Field(
        None,
        title="ID column",
        description=(
            "For an ID of several columns, separate them with commas. "
            "With none, a row's ID is its number."
        ),
        json_schema_extra={"part": "rows"},
    )
    many: bool = pydantic.Field(
        False,
        title="An ID can have several rows",
        description="The record is then a list called rows.",
        json_schema_extra={"part": "rows"},
    )

    @model_validator(mode="after")
    def _many_needs_a_column(self) -> Self:
        if self.many and not self.id_column:
            raise ValueError("Rows can share an ID only if it is in a column. Give id_column.")
        return self

    @property
    def id_columns(self) -> list[str]:
        return [self.id_column] if isinstance(self.id_column, str) else self.id_column or []

    @property
    def ids_are_positions(self) -> bool:
        return not self.id_columns

    def check_fields(self, fields: Sequence[Field]) -> None:
        try:
            row_fields(fields, self.many)
        except Fault as fault:
            raise Refusal(fault.reason, "fields") from None

    def records_of(self, rows: list[dict[str, Any]]) -> list[Any]:
        """For a sample, whose rows need not share an ID."""
        return [{"rows": rows}] if self.many else list(rows)

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        """An example's columns are matched to the fields as a source's would be."""

        def renamed(row: Any) -> Any:
            if type(row) is not dict:
                return row
            shape = RowShape(row_fields(fields, self.many), False, list(row))
            return shape.row([self.example_cell(row[column]) for column in shape.columns])

        record = super().example(record, response, fields)
        if type(record) is not dict or not self.many:
            return renamed(record)
        if type(record.get("rows")) is list:
            return {"rows": list(map(renamed, record["rows"]))}
        return record

    def example_cell(self, value: Any) -> Any:
        return value
