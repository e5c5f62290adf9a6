"""A connection to PostgreSQL that leaves nothing behind.

Behind a pooler in transaction mode, each transaction may run on another server connection, which
the owner's application uses next. So every setting is local to a transaction that is rolled back,
and no statement is prepared.
"""

import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import psycopg

from scanloop.errors import Fault
from scanloop.net.guard import Guard
from scanloop.readers.base import Access
from scanloop.readers.databases.base import BadRow, Row
from scanloop.readers.databases.postgres_values import Loaders
from scanloop.records.values import one_line

Connection = psycopg.AsyncConnection[Any]
Cursor = psycopg.AsyncRawServerCursor[Any]

# The zone, and the order of day and month, stay the server's: they decide what a query means.
_BEGIN = """
    BEGIN READ ONLY;
    SET LOCAL DateStyle = ISO;
    SET LOCAL extra_float_digits = 3;
    SET LOCAL cursor_tuple_fraction = 1;
"""
# Given on connecting, the name would pass to a pooler's next client, if that has none of its own.
_NAME = "SET LOCAL application_name = scanledger;"
_ADVISORY_LOCKS = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
# As one message, so that a pooler runs both on the same server connection.
_END_AND_UNLOCK = "ROLLBACK; SELECT pg_advisory_unlock_all()"
_FACTS = """
    SELECT pg_backend_pid(),
        has_table_privilege('pg_locks', 'SELECT')
            AND has_function_privilege('pg_lock_status()', 'EXECUTE')
            AND has_function_privilege('pg_advisory_unlock_all()', 'EXECUTE'),
        EXISTS (SELECT FROM pg_class WHERE relrowsecurity),
        {loose}
"""
_LOOSE_COLLATIONS = "EXISTS (SELECT FROM pg_collation WHERE NOT collisdeterministic)"


def check_reach(url: str, guard: Guard) -> None:
    parts = urlsplit(url)
    guard.check_literal(parts.hostname or "")
    certificate = dict(parse_qsl(parts.query)).get("sslrootcert", "system")
    if certificate != "system":
        guard.file(certificate)


def declare(connection: Connection) -> Cursor:
    """A cursor takes exactly one SELECT, which cannot commit, or hide a write in a CTE."""
    return psycopg.AsyncRawServerCursor(connection, "scan")


async def fetch(connection: Connection, query: str, parameters: Sequence[Any] = ()) -> list[Row]:
    """For the reader's own statements. Asking for binary rows makes the server take only one."""
    async with psycopg.AsyncRawCursor(connection) as cursor:
        await cursor.execute(query.encode(), parameters, binary=True)
        return await cursor.fetchall()


class Session:
    def __init__(self, url: str, access: Access) -> None:
        self.url = url
        self.access = access
        self.loaders = Loaders()
        self._connection: Connection | None = None
        # These are learned on connecting.
        self._pooled = False
        self.zone = "UTC"
        self.sees_locks = False
        self.has_row_security = False
        self.has_loose_collations = False  # Under which different texts can be equal.

    async def _connect(self) -> Connection:
        guard = self.access.guard
        parts = urlsplit(self.url)
        check_reach(self.url, guard)
        addresses = await guard.addresses(parts.hostname or "")
        given = {
            "user": parts.username,
            "password": parts.password,
            "dbname": parts.path.lstrip("/"),
        }
        settings: dict[str, Any] = dict(parse_qsl(parts.query))
        settings |= {
            key: self.access.secrets.fill(unquote(value)) for key, value in given.items() if value
        }
        if not guard.unrestricted:  # A tool must not borrow the worker's own credentials.
            settings = {
                "password": "-",
                "passfile": os.devnull,
                "sslcertmode": "disable",
            } | settings
        connection = await psycopg.AsyncConnection.connect(
            host=",".join([parts.hostname or ""] * len(addresses)),
            hostaddr=",".join(map(str, addresses)),
            port=parts.port or 5432,
            client_encoding="utf8",
            autocommit=True,
            prepare_threshold=None,
            **settings,
        )
        self._connection = connection
        self.loaders.register(connection)
        await self._learn(connection)
        return connection

    async def _learn(self, connection: Connection) -> None:
        loose = _LOOSE_COLLATIONS if connection.info.server_version >= 12_00_00 else "false"
        [facts] = await fetch(connection, _FACTS.format(loose=loose))
        process, self.sees_locks, self.has_row_security, self.has_loose_collations = facts
        self._pooled = process != connection.info.backend_pid  # A pooler makes one up.
        self.zone = connection.info.parameter_status("TimeZone") or "UTC"

    @asynccontextmanager
    async def transaction(self, settings: str = "") -> AsyncIterator[Connection]:
        """Read-only, and rolled back. `settings` holds SET LOCAL statements."""
        try:
            connection = self._connection or await self._connect()
            end = await self._begin(connection, settings)
            try:
                yield connection
            except (psycopg.Error, GeneratorExit):
                with suppress(psycopg.Error):
                    await connection.execute(end.encode())
                raise
            await connection.execute(end.encode())
        except psycopg.Error as error:
            fault = self._fault(error)
            if not isinstance(fault, BadRow):
                await self.close()
            raise fault from None
        except BaseException:
            await self.close()  # A pooler discards a connection that is left in a transaction.
            raise

    async def _begin(self, connection: Connection, settings: str) -> str:
        """Gives the statement that ends it. A query's advisory lock would outlive a rollback."""
        name = "" if "application_name=" in urlsplit(self.url).query else _NAME
        begin = f"{_BEGIN} {name} {settings}"
        if not (self._pooled and self.sees_locks):  # With no pooler, locks end with the connection.
            await connection.execute(begin.encode())
            return "ROLLBACK"
        results = await connection.execute(f"{begin} {_ADVISORY_LOCKS}".encode())
        held_by_others = (await results.set_result(-1)).rowcount
        return "ROLLBACK" if held_by_others else _END_AND_UNLOCK

    def _fault(self, error: psycopg.Error) -> Fault:
        state = error.sqlstate or ""
        if isinstance(error, psycopg.DataError) or state[:2] in ("21", "P0"):
            return BadRow(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower())
        message = one_line(
            self.access.secrets.mask(error.diag.message_primary or str(error).split("\n")[0]), 300
        )
        if (
            state == "42501"
            or state.startswith("28")
            or re.search("authentication|pg_hba|password|role ", message)
        ):
            return Fault(
                "denied", f"The database refused: {message}. Check the tool's role and password."
            )
        if state == "57014":
            return Fault(
                "timeout",
                "The database cancelled the query. Retry, or raise its timeout.",
                retryable=True,
            )
        if isinstance(error, psycopg.OperationalError) and state[:2] in ("", "08", "53", "57"):
            return Fault(
                "unreachable", f"The database is not available: {message}. Retry.", retryable=True
            )
        return Fault(
            "source_error", f"The query failed: {message}.", retryable=state[:2] in ("40", "55")
        )

    async def close(self) -> None:
        connection = self._connection
        self._connection = None
        if connection:
            await connection.close()
