"""Finding IDs in PostgreSQL. A row has an ID if the column's own type says that they are equal."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import psycopg

from scanloop.errors import Fault
from scanloop.readers.databases.base import Column, Finder, Found, Pages, all_rows
from scanloop.readers.databases.finding import Key, Match, by_equality, by_spelling, joined, split
from scanloop.readers.databases.postgres_session import Connection, Session, fetch
from scanloop.readers.databases.postgres_types import IdType, built_in

# The reader's own statement runs under these, and never the tool's query.
_NEUTRAL = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SAVEPOINT parsing;"
_BAD_INPUT = ("22", "23", "54", "426")  # SQLSTATEs. Some extensions raise a syntax error.
_YEAR_NOT_FIRST = re.compile(r"\s*\d\d?([-/. ])\d\d?\1\d")


def id_text(columns: Sequence[Column]) -> str:
    return joined(map(_spelled, columns))


def _spelled(column: Column) -> str:
    """As a server in UTC with the usual styles spells it."""
    match built_in(column.kind):
        case "timestamptz":
            in_utc = f"CAST({column.sql} AT TIME ZONE 'UTC' AS text)"
            return rf"regexp_replace({in_utc}, '(:[0-9.]+)( BC)?$', E'\\1+00\\2')"
        case "bytea":
            return rf"E'\\x' || encode({column.sql}, 'hex')"
    return f"CAST({column.sql} AS text)"


def _array(texts: list[str]) -> str:
    """As an array, several times faster than the driver writes one. No ID holds a NUL."""
    if not texts:
        return "{}"
    escaped = "\0".join(texts).replace("\\", "\\\\").replace('"', '\\"')
    return '{"' + escaped.replace("\0", '","') + '"}'


class PostgresFinder(Finder):
    def __init__(
        self,
        session: Session,
        run: Callable[[str, Sequence[Any]], Pages],
        source: str,
        spelling: str,
        types: Sequence[IdType],
        many: bool,
    ) -> None:
        self._session = session
        self._run = run
        self._source = source
        self._spelling = spelling
        self._types = types
        self._many = many
        self._arrays = [f"${number}::{kind.name}[]" for number, kind in enumerate(types, 1)]
        # Each column is compared by itself, so that an index serves.
        self._narrowing = self._each_equals([f"ANY({array})" for array in self._arrays])

    def _each_equals(self, operands: Sequence[str]) -> str:
        pairs = zip(self._types, operands, strict=True)
        return " AND ".join(f"{kind.key} {kind.equals} {operand}" for kind, operand in pairs)

    async def find(self, ids: Sequence[str], selected: Sequence[str]) -> Found:
        columns = ", ".join([self._spelling, *selected])
        select = f"SELECT {columns} FROM {self._source} WHERE"
        if len(self._types) == 1:  # The commonest case, by the shortest way.
            [kind] = self._types
            possible = kind.only_possible(ids)
            if kind.all_plain(possible):
                pages = self._run(f"{select} {self._narrowing}", [_array(possible)])
                return Found(await by_spelling(pages), {})

        keys, tangled = split(ids, len(self._types))
        for place, kind in enumerate(self._types):
            keys = [key for key in keys if kind.possible(key.parts[place])]
        if all(map(self._is_plain, keys)):
            arrays = self._parameters(keys)
            whole = f"{self._spelling} = ANY(${len(arrays) + 1}::text[])"
            query = f"{select} {self._narrowing} AND {whole}"
            found = Found(await by_spelling(self._run(query, [*arrays, _array(list(ids))])), {})
        else:
            found = await self._by_equality(keys, columns)
        if tangled:
            query = f"{select} {self._spelling} = ANY($1::text[])"
            found.rows.update(await by_spelling(self._run(query, [_array(tangled)])))
        return found

    def _is_plain(self, key: Key) -> bool:
        return all(kind.plain(part) for kind, part in zip(self._types, key.parts, strict=True))

    def _parameters(self, keys: list[Key]) -> list[str]:
        return [_array([key.parts[place] for key in keys]) for place in range(len(self._types))]

    async def _by_equality(self, keys: list[Key], columns: str) -> Found:
        unclear = {key.item_id for key in keys if self._has_unclear_date(key)}
        keys = await self._parsed([key for key in keys if key.item_id not in unclear])
        rows = await all_rows(self._run(self._join(columns), self._parameters(keys)))
        matches = (Match(keys[row[0] - 1].item_id, row[1], row[2:]) for row in rows)
        fault = Fault("bad_id", "The ID holds a date with two readings. Write it as 2026-03-31.")
        return Found(by_equality(matches, self._many), dict.fromkeys(unclear, fault))

    def _has_unclear_date(self, key: Key) -> bool:
        pairs = zip(self._types, key.parts, strict=True)
        return any(kind.is_time and _YEAR_NOT_FIRST.match(part) for kind, part in pairs)

    def _join(self, columns: str) -> str:
        """Gives each row the number of a key that it equals, and keeps the source's order."""
        names = [f"part_{place}" for place in range(len(self._types))]
        equal = self._each_equals([f"wanted.{name}" for name in names])
        return f"""
            SELECT wanted.number, {columns}
            FROM (
                SELECT *, row_number() OVER () AS "scanledger row"
                FROM {self._source} WHERE {self._narrowing}
            ) AS source
            JOIN unnest({", ".join(self._arrays)})
                WITH ORDINALITY AS wanted({", ".join(names)}, number) ON {equal}
            ORDER BY source."scanledger row"
        """

    async def _parsed(self, keys: list[Key]) -> list[Key]:
        """Those that are values of the columns' types. One that is not would fail its batch."""
        for place, kind in enumerate(self._types):
            if kind.parse is None or not keys:
                continue
            async with self._session.transaction(_NEUTRAL) as connection:
                values = await _parse(connection, kind, {key.parts[place] for key in keys})
            keys = [
                Key(item_id, [*parts[:place], values[parts[place]], *parts[place + 1 :]])
                for item_id, parts in keys
                if parts[place] in values
            ]
        return keys


async def _parse(connection: Connection, kind: IdType, given: Collection[str]) -> dict[str, str]:
    """The server's spelling of each text that it accepts."""
    texts = list(given)
    query = f"SELECT given, {kind.parse} FROM unnest($1::text[]) AS given"
    parameters = [_array(texts)]
    if connection.info.server_version >= 16_00_00:
        query += " WHERE pg_input_is_valid(given, $2)"
        parameters.append(kind.name)
    try:
        return {row[0]: row[1] for row in await fetch(connection, query, parameters)}
    except psycopg.Error as error:
        if not (error.sqlstate or "").startswith(_BAD_INPUT):
            raise
    # An older server, or an older extension, can only say so by failing.
    await connection.execute("ROLLBACK TO parsing")
    if len(texts) == 1:
        return {}
    half = len(texts) // 2
    first = await _parse(connection, kind, texts[:half])
    return first | await _parse(connection, kind, texts[half:])
