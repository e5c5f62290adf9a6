"""What the `sql` reader needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from scanloop.errors import Fault
from scanloop.guard import Guard
from scanloop.readers.base import Access

PAGE_ROWS = 10_000


class BadRow(Fault):
    """The query failed on the data of some row. The database's message is withheld, since it may quote that row."""

    def __init__(self, cause: str) -> None:
        super().__init__("source_error", f"The query failed on a row's data ({cause}). Mend the row or the query.")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database(ABC):
    """One read-only connection. Its methods raise only Fault."""

    def __init__(self, url: str, access: Access) -> None:
        self.url = url
        self.access = access

    @staticmethod
    @abstractmethod
    def check_url(url: str) -> None:
        """Raises ValueError."""

    @staticmethod
    @abstractmethod
    def destination(url: str) -> str: ...

    @staticmethod
    @abstractmethod
    def check_reach(url: str, guard: Guard) -> None: ...

    @abstractmethod
    async def describe(self, source: str) -> list[tuple[str, Any]]:
        """The name and type of each column of a subquery."""

    @abstractmethod
    def one_of(self, expression: str, kind: Any, texts: list[str], number: int) -> tuple[str, Any]:
        """A condition that passes at least the values that are written as these texts, and its parameter."""

    @abstractmethod
    def rows(self, query: str, parameters: Sequence[Any]) -> AsyncGenerator[Sequence[Sequence[Any]]]:
        """The result, a page at a time."""

    async def warnings(self) -> list[str]:
        return []

    @abstractmethod
    async def close(self) -> None: ...
