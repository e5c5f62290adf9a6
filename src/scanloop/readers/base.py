"""What every kind of reader provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import msgspec

from scanloop.errors import Fault, Refusal, suggest
from scanloop.net.endpoint import Config
from scanloop.net.guard import Guard
from scanloop.net.parameters import Arguments
from scanloop.records.fields import Field
from scanloop.records.jsondata import decode_reply
from scanloop.records.warnings import ScanWarning
from scanloop.secrets import Secrets

# Makes one call within the tool's rate limit, with retries, and gives its result.
Paced = Callable[[Callable[[], Awaitable[Any]]], Awaitable[Any]]


def unpaced(call: Callable[[], Awaitable[Any]]) -> Awaitable[Any]:
    return call()


class Record(msgspec.Struct, gc=False):
    data: Any
    version: str | None = None  # The source's own marker, such as an ETag.


@dataclass(frozen=True)
class Access:
    secrets: Secrets
    guard: Guard
    fields: Sequence[Field]  # The allowed fields. A reader need fetch no others.
    timeout: float
    # For a read of one ID: get all that the source has, and leave it in `last_reply`.
    keep_reply: bool = False
    registered: Sequence[Field] = ()  # All of the tool's fields, where the allowed ones are fewer.
    parameters: Arguments = field(default_factory=dict)  # The run's, for its saved query.
    query: str | None = None  # The contract's saved query.
    paced: Paced = unpaced  # For calls that `prepare` and `try_queries` make.

    @property
    def tool_fields(self) -> Sequence[Field]:
        return self.registered or self.fields


def one_record(data: Any, fields: Sequence[Field]) -> Any:
    """Optional fields must not all read as null from something that is no record at all."""
    if type(data) is dict:
        return data
    if data is None:
        raise Fault("not_found", "The source has no record with this ID. Check the ID.")
    if fields and all(
        f.location == "." or (type(data) is list and f.location[0].isdecimal()) for f in fields
    ):
        return data
    what = f"a list of {len(data)}" if type(data) is list else "a single value"
    raise Fault(
        "malformed", f"The source gave {what}, not one record. Check the tool's record path."
    )


class Sample(NamedTuple):
    """Records with all that the source gives, from which fields are proposed."""

    item_id: str  # Of the first.
    records: Sequence[Any]
    flat: bool = False  # Their values are cells, so text may stand for any type.
    warnings: Sequence[str] = ()


class QueryTrial(NamedTuple):
    query: str
    said: str  # How far it listed, and how its list ended or why it stopped.
    works: bool


class Guess(NamedTuple):
    settings: dict[str, Any]
    choices: dict[str, list[str]]  # By setting: values to offer.


def check_locations(fields: Sequence[Field], known: Sequence[str]) -> None:
    """For records whose keys are fixed.

    An optional field with a mistyped path would read as null for ever.
    """
    for number, one in enumerate(fields):
        key = one.location.split(".")[0]
        if key not in known:
            raise Refusal(f"These records have no {key}. {suggest(key, known)}", f"fields.{number}")


class ReaderConfig(Config):
    def query_names(self) -> list[str]:
        return []

    def query_parameters(self, query: str) -> list[str]:
        """The names of the parameters that one of `query_names()` takes from a run."""
        return []

    def upload_ids(self) -> list[str]:
        """The uploaded files that it reads, which a server must keep."""
        return []

    @property
    def needs_snapshot(self) -> bool:
        """Whether no record can be read alone, so that a run reads all of them first."""
        return False

    @property
    def ids_are_positions(self) -> bool:
        """Whether an ID is only a row's or a line's number, which another record may have later."""
        return False

    def check_fields(self, fields: Sequence[Field]) -> None:
        """Raise Refusal for a field that no record of this kind could have."""

    def suggested_name(self) -> tuple[str, str]:
        """Words for the source and for one record, such as billing and account."""
        return "source", "record"

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        """The record that a read would give, from an example's record or its raw response."""
        return one_record(record if response is None else decode_reply(response.encode()), fields)


ConfigT = TypeVar("ConfigT", bound=ReaderConfig)


class Reader(ABC, Generic[ConfigT]):
    """Reads records by ID.

    It connects on first use, so that a source that is down fails items and not the run.
    """

    title: ClassVar[str]
    blurb: ClassVar[str]
    config_model: ClassVar[type[ReaderConfig]]
    attested: ClassVar[bool] = False  # Nothing but an administrator's word says that it only reads.
    pinned_keys: ClassVar[tuple[str, ...]] = ()  # The settings that `pin` gives.
    takes_curl: ClassVar[bool] = False  # Its form can be filled in from a curl command.
    batch_size: int = 1  # IDs in one call.
    max_slots: ClassVar[int] = 1024  # Calls that one instance can have under way.

    def __init__(self, config: ConfigT, access: Access) -> None:
        self.config = config
        self.access = access
        self.last_reply: str | None = None

    @abstractmethod
    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        """One call to the source, within `access.timeout`. Gives a result for each ID, in order."""

    def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        """Pages of IDs from one of `config.query_names()`.

        Raises Fault if the list cannot be finished.
        """
        raise NotImplementedError

    def lacking_values(self, query: str) -> str | None:
        """Why a saved query cannot be tried outside a run, as when a tool is tested."""
        needed = self.config.query_parameters(query)
        lacking = [name for name in needed if name not in self.access.parameters]
        if not lacking:
            return None
        return f"The saved query {query} needs a value for {', '.join(lacking)}, which a run gives."

    async def prepare(self, wanted: Collection[str] | None) -> None:
        """Work that comes before the first read and is not bound by the call timeout.

        None wants any ID.
        """

    @property
    def notes(self) -> Sequence[str]:
        """How the source was read so far, for the receipt."""
        return ()

    @property
    def scan_warnings(self) -> Sequence[ScanWarning]:
        """Why what has been listed or read so far may give a wrong answer, for the receipt."""
        return ()

    @property
    def data_date(self) -> datetime | None:
        """When the data was last changed, for a source that is a copy and can go out of date."""
        return None

    async def sample(self, item_id: str | None) -> Sample:
        """With no ID, the first that a saved query lists. Raises Fault."""
        item_id = item_id or await self.first_id()
        [result] = await self.read([item_id])
        if isinstance(result, Fault):
            raise result
        return Sample(item_id, [result.data])

    async def first_id(self) -> str:
        queries = self.config.query_names()
        ready = [query for query in queries if not self.lacking_values(query)]
        if queries and not ready:
            cause = self.lacking_values(queries[0])
            raise Fault("bad_id", f"{cause} Enter the ID of a record to fetch.")
        for query in ready[:1]:
            async with aclosing(self.list_ids(query, self.access.paced)) as pages:
                async for page in pages:
                    if page and type(page[0]) in (str, int):
                        return str(page[0])
            raise Fault("not_found", "The source lists no record. Check the settings.")
        raise Fault("bad_id", "Enter the ID of a record to fetch.")

    @classmethod
    async def guess(cls, config: dict[str, Any], access: Access) -> Guess:
        """Fill in settings that were left blank, where the source shows what they should be.

        Raises Fault.
        """
        return Guess({}, {})

    async def pin(self) -> dict[str, Any]:
        """Settings that record the source as it is now, added when an `attested` tool is saved.

        Raises Fault.
        """
        return {}

    async def warnings(self) -> list[str]:
        """What an administrator should know about the source, asked when the tool is tested."""
        return []

    async def lacking(self) -> list[str]:
        """A sentence for each thing that the tool names and its source is seen to lack."""
        return []

    async def try_queries(self) -> list[QueryTrial]:
        """The start of each query that an administrator saved, asked when the tool is tested."""
        return []

    def untried_queries(self) -> list[str]:
        """For `warnings`: a sentence on each saved query that a test of the tool cannot try."""
        causes = filter(None, map(self.lacking_values, self.config.query_names()))
        return [f"{cause} It was not tried: preview a contract that uses it." for cause in causes]

    async def close(self) -> None:
        """Release any connection."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
