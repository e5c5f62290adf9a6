"""What every kind of reader provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from scanloop.endpoint import Config
from scanloop.errors import Fault
from scanloop.fields import Field
from scanloop.guard import Guard
from scanloop.jsondata import decode_reply
from scanloop.secrets import Secrets

# Makes one call within the tool's rate limit, with retries, and gives its result.
Paced = Callable[[Callable[[], Awaitable[Any]]], Awaitable[Any]]


class Record(msgspec.Struct, gc=False):
    data: Any
    version: str | None = None  # The source's own marker, such as an ETag.


@dataclass(frozen=True)
class Access:
    secrets: Secrets
    guard: Guard
    fields: Sequence[Field]  # The allowed fields. A reader need fetch no others.
    timeout: float
    keep_reply: bool = False  # For a read of one ID: leave all that the source gave in `last_reply`.


def one_record(data: Any, fields: Sequence[Field]) -> Any:
    """Fields that are optional must not all read as null from something that is no record at all."""
    if type(data) is dict:
        return data
    if data is None:
        raise Fault("not_found", "The source has no record with this ID. Check the ID.")
    if fields and all(f.location == "." or (type(data) is list and f.location[0].isdecimal()) for f in fields):
        return data
    what = f"a list of {len(data)}" if type(data) is list else "a single value"
    raise Fault("malformed", f"The source gave {what}, not one record. Check the tool's record path.")


class ReaderConfig(Config):
    def query_names(self) -> list[str]:
        return []

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        """The record that a read would give, from an example's record or its raw response."""
        return one_record(record if response is None else decode_reply(response.encode()), fields)


ConfigT = TypeVar("ConfigT", bound=ReaderConfig)


class Reader(ABC, Generic[ConfigT]):
    """Reads records by ID. It connects on first use, so that a source that is down fails items and not the run."""

    title: ClassVar[str]
    blurb: ClassVar[str]
    config_model: ClassVar[type[ReaderConfig]]
    batch_size: ClassVar[int] = 1  # IDs in one call.
    max_lanes: ClassVar[int] = 1024  # Calls that one instance can have under way.

    def __init__(self, config: ConfigT, access: Access) -> None:
        self.config = config
        self.access = access
        self.last_reply: str | None = None

    @abstractmethod
    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        """One call to the source, within `access.timeout`. Gives a result for each ID, in order."""

    def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        """Pages of IDs from one of `config.query_names()`. Raises Fault if the list cannot be finished."""
        raise NotImplementedError

    async def warnings(self) -> list[str]:
        """What an administrator should know about the source, asked when the tool is tested."""
        return []

    async def close(self) -> None:
        """Release any connection."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
