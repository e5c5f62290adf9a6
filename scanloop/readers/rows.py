"""Rows with named columns, as records."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from scanloop.errors import Fault, suggest
from scanloop.fields import Field
from scanloop.jsondata import decode
from scanloop.readers.base import Record


def _folded(name: str) -> str:
    return name.strip().casefold()


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """Whatever its letter case and surrounding spaces."""
    found = [column for column in columns if _folded(column) == _folded(name)]
    found = [column for column in found if column == name] or found
    if len(found) > 1:
        raise Fault("malformed", f"The source has {len(found)} columns called {name}. Give each its own name.")
    return found[0] if found else None


def need_column(name: str, columns: Sequence[str]) -> str:
    if (column := find_column(name, columns)) is None:
        raise Fault("missing_field", f"The source has no column {name}. {suggest(name, columns)}")
    return column


class RowShape:
    """The columns that the allowed fields need. A column that is missing is a fault even for an optional field."""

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
        self.columns = list(by_key.values())

    def row(self, cells: Sequence[Any]) -> dict[str, Any]:
        row = dict(zip(self._keys, cells, strict=True))
        for key in self._holds_json:
            if isinstance(row[key], str):
                with suppress(ValueError):  # Left as text, it fails as the wrong type or as a missing field.
                    row[key] = decode(row[key].encode())
        return row

    def record(self, rows: Sequence[Sequence[Any]]) -> Record | Fault:
        if not rows:
            return Fault(
                "not_found", "No row has this ID. Check it, or say in the contract what a missing record means."
            )
        if self._many:
            return Record({"rows": [self.row(cells) for cells in rows]})
        if len(rows) > 1:
            return Fault("malformed", f"{len(rows):,} rows have this ID. If that is normal, set many on the tool.")
        return Record(self.row(rows[0]))


def row_fields(fields: Sequence[Field], many: bool) -> list[Field]:
    if not many:
        return list(fields)
    for field in fields:
        if field.type != "list" or field.location != "rows":
            raise Fault("missing_field", f"With many set, {field.name} must be inside a list whose path is rows.")
    return [inner for field in fields for inner in field.fields]


def example_rows(record: Any, fields: Sequence[Field], many: bool) -> Any:
    """An example's columns are matched to the fields as a source's would be."""

    def renamed(row: Any) -> Any:
        if type(row) is not dict:
            return row
        shape = RowShape(row_fields(fields, many), False, list(row))
        return shape.row([row[column] for column in shape.columns])

    if type(record) is not dict or not many:
        return renamed(record)
    return {"rows": list(map(renamed, record["rows"]))} if type(record.get("rows")) is list else record
