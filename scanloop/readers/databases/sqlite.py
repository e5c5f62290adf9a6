"""SQLite as a source. An authorizer keeps it to reading, since a read-only file can still ATTACH or VACUUM INTO."""

import asyncio
import json
import re
import sqlite3
import threading
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any, TypeVar

from scanloop.errors import Fault
from scanloop.guard import Guard
from scanloop.readers.base import Access
from scanloop.readers.databases.base import PAGE_ROWS, BadRow, Database
from scanloop.values import one_line

T = TypeVar("T")

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+(e[+-][0-9]+)?)?")
_DATA_ERRORS = ("Could not decode", "malformed JSON", "integer overflow", "string or blob too big")


def _path(url: str) -> str:
    return url.removeprefix("sqlite:///")


def _authorize(action: int, *_: object) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


class Sqlite(Database):
    def __init__(self, url: str, access: Access) -> None:
        super().__init__(url, access)
        self._connection: sqlite3.Connection | None = None
        self._abandoned = threading.Event()

    @staticmethod
    def check_url(url: str) -> None:
        if not _path(url):
            raise ValueError("Name the file, as in sqlite:////srv/data/shop.sqlite.")

    @staticmethod
    def destination(url: str) -> str:
        return "sqlite"

    @staticmethod
    def check_reach(url: str, guard: Guard) -> None:
        guard.file(_path(url))

    def _connect(self) -> sqlite3.Connection:
        file = self.access.guard.file(_path(self.url))
        if not file.is_file():
            raise Fault("unreachable", f"There is no database file at {_path(self.url)}. Check the tool's address.")
        connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=1, check_same_thread=False)
        self._connection = connection
        connection.execute("SELECT * FROM json_each('[]')")  # Its first use needs rights that are about to go.
        connection.set_authorizer(_authorize)
        connection.set_progress_handler(self._abandoned.is_set, 100_000)
        return connection

    async def _in_thread(self, step: Callable[[sqlite3.Connection], T]) -> T:
        self._abandoned.clear()
        running = asyncio.ensure_future(asyncio.to_thread(lambda: step(self._connection or self._connect())))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self._abandoned.set()  # Stops a runaway query. The connection is not touched until it has.
            await asyncio.gather(running, return_exceptions=True)
            raise
        except (sqlite3.Error, OSError) as error:
            await self.close()
            raise self._fault(str(error)) from None

    def _fault(self, message: str) -> Fault:
        for cause in _DATA_ERRORS:
            if message.startswith(cause):
                return BadRow("text that is not UTF-8" if cause == _DATA_ERRORS[0] else cause)
        if "unable to open" in message or "Permission denied" in message:
            return Fault("unreachable", "The database file cannot be opened. Check its permissions.")
        return Fault("source_error", f"The query failed: {one_line(message, 300)}.", passing="locked" in message)

    async def describe(self, source: str) -> list[tuple[str, Any]]:
        cursor = await self._in_thread(lambda connection: connection.execute(f"SELECT * FROM {source} LIMIT 0"))
        return [(column[0], "any") for column in cursor.description]

    def one_of(self, expression: str, kind: Any, texts: list[str], number: int) -> tuple[str, Any]:
        # A column may hold 7 or '7', whatever type it declares.
        choices = [json.dumps(texts, ensure_ascii=False)[1:-1], *filter(_NUMBER.fullmatch, texts)]
        return f"{expression} IN (SELECT value FROM json_each(?{number}))", f"[{','.join(choices)}]"

    async def rows(self, query: str, parameters: Sequence[Any]) -> AsyncGenerator[Sequence[Sequence[Any]]]:
        cursor = await self._in_thread(lambda connection: connection.execute(query, parameters))
        while True:
            yield (page := await self._in_thread(lambda _: cursor.fetchmany(PAGE_ROWS)))
            if len(page) < PAGE_ROWS:
                return

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
