"""Finding IDs in SQLite, where a column may hold 7, 7.0, '7' or a blob, whatever it declares."""

import json
import math
import re
import sqlite3
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from scanloop.readers.databases.base import Column, Finder, Found, Pages, RowsById, all_rows
from scanloop.readers.databases.finding import NUMBER, Key, Match, by_equality, by_spelling, split

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class IdColumn(NamedTuple):
    sql: str
    declared: str
    ignores_case: bool
    ignores_padding: bool

    @property
    def is_integer(self) -> bool:
        return "INT" in self.declared

    @property
    def is_text(self) -> bool:
        return not self.is_integer and bool(re.search("CHAR|CLOB|TEXT", self.declared))

    @property
    def is_plain(self) -> bool:
        """Whether equal values are spelled alike."""
        return (self.is_integer or self.is_text) and not (self.ignores_case or self.ignores_padding)

    def values(self, text: str) -> list[Any]:
        """All that a text can stand for."""
        values: list[Any] = [text, text.encode()]
        if text in ("Inf", "-Inf") or (NUMBER.fullmatch(text) and math.isfinite(float(text))):
            is_integer = text.lstrip("-").isdigit() and -(2**63) <= int(text) < 2**63
            values.append(int(text) if is_integer else float(text))
        return values

    def folded(self, value: Any) -> Any:
        """The same for values that its collation calls equal."""
        if type(value) is not str:
            return value
        if self.ignores_case:
            return value.translate(_LOWER)
        return value.rstrip(" ") if self.ignores_padding else value

    def refuses(self, text: str, value: Any) -> bool:
        """7.0 is not the integer 7, unless the column is declared to have fractions."""
        has_fractions = self.declared not in ("", "BLOB") and not self.is_integer
        return type(value) is int and not has_fractions and text != str(value)


def id_column(
    connection: sqlite3.Connection,
    source: str,
    column: Column,
    declared: str,
) -> IdColumn:
    def same(one: str, other: str) -> bool:
        """A UNION drops repeats under the collation of its first column."""
        empty = f"SELECT * FROM (SELECT {column.sql} FROM {source} LIMIT 0)"
        query = f"{empty} UNION SELECT '{one}' UNION SELECT '{other}'"
        return len(connection.execute(query).fetchall()) == 1

    return IdColumn(column.sql, declared.upper(), same("a", "A"), same("a", "a "))


def spelled(value: str) -> str:
    """An expression. SQLite writes a real with 15 digits, which may not be enough to find it."""
    text = f"CAST({value} AS TEXT)"
    return f"CASE typeof({value}) WHEN 'real' THEN spell_real({value}, {text}) ELSE {text} END"


def spell_real(value: float, text: str) -> str:
    return text if float(text) == value else repr(value)


class SqliteFinder(Finder):
    def __init__(
        self,
        run: Callable[[str, Sequence[Any]], Pages],
        wanted: list[Any],
        source: str,
        spelling: str,
        columns: Sequence[IdColumn],
        many: bool,
    ) -> None:
        """The SQL function `wanted(N)` gives `wanted[N]`. It carries what JSON cannot."""
        self._run = run
        self._wanted = wanted
        self._source = source
        self._spelling = spelling
        self._columns = columns
        self._many = many

    async def find(self, ids: Sequence[str], selected: Sequence[str]) -> Found:
        first = self._columns[0]
        if len(self._columns) == 1 and first.is_plain:  # The commonest case, by the shortest way.
            return Found(await self._by_spelling(selected, *_one_of(first, ids, 1)), {})

        keys, tangled = split(ids, len(self._columns))
        if all(column.is_plain for column in self._columns):
            found = await self._by_plain_parts(ids, keys, selected)
        else:
            found = await self._by_equality(keys, selected)
        if tangled:
            whole = f"{self._spelling} IN (SELECT value FROM json_each(?1))"
            found |= await self._by_spelling(selected, whole, _json(tangled))
        return Found(found, {})

    async def _by_spelling(
        self,
        selected: Sequence[str],
        condition: str,
        *parameters: str,
    ) -> RowsById:
        columns = ", ".join([self._spelling, *selected])
        query = f"SELECT {columns} FROM {self._source} WHERE {condition}"
        return await by_spelling(self._run(query, parameters))

    async def _by_plain_parts(
        self,
        ids: Sequence[str],
        keys: list[Key],
        selected: Sequence[str],
    ) -> RowsById:
        conditions = [f"{self._spelling} IN (SELECT value FROM json_each(?1))"]
        parameters = [_json(ids)]
        for place, column in enumerate(self._columns):
            condition, parameter = _one_of(column, [key.parts[place] for key in keys], place + 2)
            conditions.append(condition)
            parameters.append(parameter)
        return await self._by_spelling(selected, " AND ".join(conditions), *parameters)

    async def _by_equality(self, keys: list[Key], selected: Sequence[str]) -> RowsById:
        width = len(self._columns)
        keys_by_values: defaultdict[tuple[Any, ...], list[Key]] = defaultdict(list)
        for key in keys:
            choices = map(IdColumn.values, self._columns, key.parts)
            for values in product(*choices):
                keys_by_values[self._folded(values)].append(key)

        self._wanted.clear()
        conditions = []
        parameters = []
        for place, column in enumerate(self._columns):
            start = len(self._wanted)
            self._wanted.extend({values[place] for values in keys_by_values})
            wanted = f"SELECT wanted(value) FROM json_each(?{place + 1})"
            conditions.append(f"{column.sql} IN ({wanted})")
            parameters.append(str(list(range(start, len(self._wanted)))))
        columns = ", ".join([*(column.sql for column in self._columns), self._spelling, *selected])
        query = f"SELECT {columns} FROM {self._source} WHERE {' AND '.join(conditions)}"

        matches = [
            Match(key.item_id, row[width], row[width + 1 :])
            for row in await all_rows(self._run(query, parameters))
            for key in keys_by_values.get(self._folded(row), ())
            if not any(map(IdColumn.refuses, self._columns, key.parts, row))
        ]
        return by_equality(matches, self._many)

    def _folded(self, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(map(IdColumn.folded, self._columns, values))


def _json(texts: Sequence[str]) -> str:
    return json.dumps(list(texts), ensure_ascii=False)


def _one_of(column: IdColumn, texts: Sequence[str], number: int) -> tuple[str, str]:
    """A condition that passes at least the values that are spelled as these, and its parameter."""
    each = f"FROM json_each(?{number})"
    values = f"SELECT value {each}"
    if column.is_text:  # A program that binds bytes stores a blob.
        values += f" UNION ALL SELECT CAST(value AS BLOB) {each} WHERE type = 'text'"
    choices = [_json(texts)[1:-1], *filter(NUMBER.fullmatch, texts)]
    return f"{column.sql} IN ({values})", f"[{','.join(choices)}]"
