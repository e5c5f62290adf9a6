"""PostgreSQL as a source.

Every query runs as a named cursor in a read-only transaction. A cursor takes exactly one SELECT, so a query can
neither commit its way out of the transaction nor hide a write in a CTE. Functions can still have side effects,
which is why `warnings` asks for a role that can only SELECT.
"""

import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import date
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import psycopg
from psycopg.types.json import set_json_loads

from scanloop.errors import Fault
from scanloop.guard import Guard
from scanloop.jsondata import decode
from scanloop.readers.base import Access
from scanloop.readers.databases.base import PAGE_ROWS, BadRow, Database
from scanloop.templates import check_password, split_url
from scanloop.values import one_line

_OPTIONS = ("sslmode", "sslrootcert", "channel_binding", "options", "application_name", "connect_timeout")
_PRIVILEGES = """
    SELECT rolsuper OR rolcreaterole OR rolcreatedb OR pg_has_role('pg_signal_backend', 'MEMBER') OR EXISTS (
        SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema)'
          AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE'))
    FROM pg_roles WHERE rolname = current_user
"""


def _is_integer(text: str) -> bool:
    if len(text) < 19 and text.isascii() and text.isdigit():
        return True
    return bool(re.fullmatch(r"-?[0-9]{1,19}", text)) and -(2**63) <= int(text) < 2**63


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


# By type: the array that IDs are cast to, and which of them can be. One that cannot would fail its whole batch.
_CASTS: dict[str, tuple[str, Callable[[str], object]]] = {
    **dict.fromkeys(("int2", "int4", "int8"), ("int8", _is_integer)),
    "uuid": ("uuid", re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch),
    "numeric": ("numeric", re.compile(r"-?[0-9]+(\.[0-9]+)?").fullmatch),
    "date": ("date", _is_date),
    "bpchar": ("bpchar", bool),
}


def _load_json(data: str | bytes) -> Any:
    try:
        return decode(data if isinstance(data, bytes) else data.encode())
    except ValueError:
        raise psycopg.DataError from None


class Postgres(Database):
    def __init__(self, url: str, access: Access) -> None:
        super().__init__(url, access)
        self._connection: psycopg.AsyncConnection[Any] | None = None

    @staticmethod
    def check_url(url: str) -> None:
        parts = split_url(url)
        check_password(parts.password)
        try:
            sound = parts.hostname and parts.port != 0 and not re.search(r"[{,%/]", parts.hostname)
        except ValueError:
            sound = False
        if not sound or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("Name one fixed host, as in postgresql://reader:{secret.password}@host:5432/database.")
        for name, _ in parse_qsl(parts.query):
            if name not in _OPTIONS:
                raise ValueError(f"The address cannot set {name:.40}. It can set: {', '.join(_OPTIONS)}.")

    @staticmethod
    def destination(url: str) -> str:
        parts = urlsplit(url)
        return f"postgresql://{parts.hostname}:{parts.port or 5432}"

    @staticmethod
    def check_reach(url: str, guard: Guard) -> None:
        parts = urlsplit(url)
        guard.check_literal(parts.hostname or "")
        if (certificate := dict(parse_qsl(parts.query)).get("sslrootcert", "system")) != "system":
            guard.file(certificate)

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        guard, parts = self.access.guard, urlsplit(self.url)
        self.check_reach(self.url, guard)
        addresses = await guard.addresses(parts.hostname or "")
        given = {"user": parts.username, "password": parts.password, "dbname": parts.path.lstrip("/")}
        settings: dict[str, Any] = {"application_name": "scanledger", **dict(parse_qsl(parts.query))}
        settings |= {key: self.access.secrets.fill(unquote(value)) for key, value in given.items() if value}
        if not guard.unrestricted:  # A tool must not borrow the worker's own credentials.
            settings = {"password": "-", "passfile": os.devnull, "sslcertmode": "disable"} | settings
        connection = await psycopg.AsyncConnection.connect(
            host=",".join([parts.hostname or ""] * len(addresses)),
            hostaddr=",".join(map(str, addresses)),
            port=parts.port or 5432,
            client_encoding="utf8",
            autocommit=True,
            **settings,
        )
        self._connection = connection
        set_json_loads(_load_json, connection)
        await connection.execute(
            "SET DateStyle = ISO; SET extra_float_digits = 3; SET cursor_tuple_fraction = 1;"
            "SET default_transaction_read_only = on"
        )
        await connection.set_autocommit(False)
        await connection.set_read_only(True)
        return connection

    @asynccontextmanager
    async def _cursor(self, query: str, parameters: Sequence[Any]) -> AsyncIterator[psycopg.AsyncRawServerCursor[Any]]:
        try:
            connection = self._connection or await self._connect()
            async with (
                connection.transaction(force_rollback=True),
                psycopg.AsyncRawServerCursor(connection, "scan") as cursor,
            ):
                await cursor.execute(query.encode(), parameters)
                yield cursor
        except psycopg.Error as error:
            fault = self._fault(error)
            if not isinstance(fault, BadRow):
                await self.close()
            raise fault from None
        except BaseException:
            await self.close()
            raise

    def _fault(self, error: psycopg.Error) -> Fault:
        state = error.sqlstate or ""
        if isinstance(error, psycopg.DataError) or state[:2] in ("21", "P0"):
            return BadRow(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower())
        message = one_line(self.access.secrets.mask(error.diag.message_primary or str(error).split("\n")[0]), 300)
        if state == "42501" or state.startswith("28") or re.search("authentication|pg_hba|password|role ", message):
            return Fault("denied", f"The database refused: {message}. Check the tool's role and password.")
        if state == "57014":
            return Fault("timeout", "The database cancelled the query. Retry, or raise its timeout.", passing=True)
        if isinstance(error, psycopg.OperationalError) and state[:2] in ("", "08", "53", "57"):
            return Fault("unreachable", f"The database is not available: {message}. Retry.", passing=True)
        return Fault("source_error", f"The query failed: {message}.", passing=state[:2] in ("40", "55"))

    async def describe(self, source: str) -> list[tuple[str, Any]]:
        async with self._cursor(f"SELECT * FROM {source} LIMIT 0", []) as cursor:
            return [(column.name, column.type_display.split("(")[0]) for column in cursor.description or ()]

    def one_of(self, expression: str, kind: Any, texts: list[str], number: int) -> tuple[str, Any]:
        if kind not in _CASTS:
            return f"CAST({expression} AS TEXT) = ANY(${number}::text[])", texts
        array, fits = _CASTS[kind]
        fitting = list(filter(fits, texts))
        # Only text needs quoting, which is where the driver spends its time on a list.
        written = fitting if array == "bpchar" else "{" + ",".join(fitting) + "}"
        return f"{expression} = ANY(${number}::{array}[])", written

    async def rows(self, query: str, parameters: Sequence[Any]) -> AsyncGenerator[Sequence[Sequence[Any]]]:
        async with self._cursor(query, parameters) as cursor:
            while True:
                yield (page := await cursor.fetchmany(PAGE_ROWS))
                if len(page) < PAGE_ROWS:
                    return

    async def warnings(self) -> list[str]:
        async with aclosing(self.rows(_PRIVILEGES, [])) as pages:
            powerful = [row[0] async for page in pages for row in page]
        advice = "This database role can do more than read. Give the tool a role that can only SELECT."
        return [advice] if any(powerful) else []

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()
