"""IDs for databases whose driver tells each column's Python type.

The database narrows the rows down, by its index and in its own collation. They are then matched to
IDs here, so that no collation makes two texts equal.
"""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from scanloop.errors import Fault, shown
from scanloop.readers.databases.base import Column, Finder, Found, Pages, Row
from scanloop.readers.databases.finding import NUMBER, Match, by_equality, split
from scanloop.records.paging import pages_of

Values = tuple[Any, ...]  # Of an ID's columns.

_MOST_VALUES = 2_000  # SQL Server takes 2,100 in a statement.


class Kind(NamedTuple):
    type: type
    width: int | None = None  # Of a text column that may be padded with spaces.
    code: int | None = None  # The driver's own.

    def unpadded(self, value: Any) -> Any:
        return value.rstrip(" ") if type(value) is str and len(value) == self.width else value


def _whole(text: str) -> int:
    if not re.fullmatch(r"0|-?[1-9][0-9]{0,19}", text) or not -(2**63) <= int(text) < 2**64:
        raise ValueError(text)
    return int(text)


def _number(text: str) -> Decimal:
    if not NUMBER.fullmatch(text) or len(text) > 80 or "e" in text:
        raise ValueError(text)
    return Decimal(text)


# Each raises ValueError for a text that no value of the type has.
_READERS: dict[type, Callable[[str], Any]] = {
    str: str,
    int: _whole,
    Decimal: _number,
    float: lambda text: float(_number(text)),
    UUID: UUID,
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
}


def check_types(columns: Sequence[Column]) -> None:
    for column in columns:
        if column.kind.type not in _READERS:
            reason = f"The column {shown(column.name)} is of a type that cannot be an ID."
            raise Fault("source_error", f"{reason} Turn it into text in the query.")


def values_of(row: Row, columns: Sequence[Column]) -> Values:
    """From a row that begins with these columns."""
    return tuple(column.kind.unpadded(value) for column, value in zip(columns, row, strict=False))


def spelled(values: Sequence[Any]) -> str | None:
    return None if None in values else ",".join(map(_text, values))


def _text(value: Any) -> str:
    if type(value) is float:
        value = Decimal(repr(value)).normalize()
    return format(value, "f") if type(value) is Decimal else str(value)


class TypedFinder(Finder):
    """`run` takes a query and its values, and `place` adds a value to those and gives its SQL."""

    def __init__(
        self,
        run: Callable[[str, Sequence[Any]], Pages],
        place: Callable[[Any, list[Any]], str],
        source: str,
        columns: Sequence[Column],
        many: bool,
    ) -> None:
        check_types(columns)
        self._run = run
        self._place = place
        self._source = source
        self._columns = columns
        self._many = many

    async def find(self, ids: Sequence[str], selected: Sequence[str]) -> Found:
        width = len(self._columns)
        keys, tangled = split(ids, width)
        wanted: dict[Values, list[str]] = {}
        for item_id, parts in keys:
            with suppress(ValueError):
                wanted.setdefault(self._read(parts), []).append(item_id)
        matches = []
        for some in pages_of(wanted, _MOST_VALUES // width):
            asked = set(some)
            async for key, row in self._rows(some, selected):
                for item_id in wanted[key] if key in asked else ():
                    matches.append(Match(item_id, spelled(key) or "", row))
        if tangled:
            async for key, row in self._rows(None, selected):
                matches += [Match(one, one, row) for one in tangled if one == spelled(key)]
        return Found(by_equality(matches, self._many), {})

    def _read(self, parts: Sequence[str]) -> Values:
        pairs = zip(self._columns, parts, strict=True)
        return tuple(one.kind.unpadded(_READERS[one.kind.type](part)) for one, part in pairs)

    async def _rows(
        self, keys: list[Values] | None, selected: Sequence[str]
    ) -> AsyncIterator[tuple[Values, Row]]:
        """At least those that have these keys, each with its own. With no keys, all."""
        columns = ", ".join([*(column.sql for column in self._columns), *selected])
        values: list[Any] = []
        tests = []
        for number, column in enumerate(self._columns if keys else ()):
            distinct = dict.fromkeys(key[number] for key in keys or ())
            places = ", ".join(self._place(value, values) for value in distinct)
            tests.append(f"{column.sql} IN ({places})")
        query = f"SELECT {columns} FROM {self._source} WHERE {' AND '.join(tests) or '1 = 1'}"
        async with aclosing(self._run(query, values)) as pages:
            async for page in pages:
                for row in page:
                    yield values_of(row, self._columns), row[len(self._columns) :]
