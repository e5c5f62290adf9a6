"""Snapshots: a source that is read once, so that every read can be answered from that."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby, pairwise, starmap, takewhile
from operator import itemgetter
from tempfile import TemporaryFile
from typing import Any, Protocol

import msgspec

from scanloop.errors import Code
from scanloop.files.spellings import Spelling
from scanloop.readers.base import Access, ConfigT, Reader
from scanloop.records.warnings import ScanWarning

PAGE = 1_000
Parts = list[tuple[str, bytes]]  # IDs, each with the JSON of one of its rows.


class About(msgspec.Struct):
    """What is known of a file as a whole."""

    version: str | None = None
    changed_at: datetime | None = None
    notes: list[str] = []
    warnings: list[ScanWarning] = []
    fault: tuple[Code, str] | None = None  # It cannot be read at all.
    gap: str | None = None  # Why its list of IDs is incomplete.
    damaged: str | None = None  # Names a row that may belong to any ID.
    columns: list[str] = []
    places: list[int] | None = None  # Of `columns` in a row, if it is shared with other scans.
    spellings: list[tuple[int, Spelling]] = []
    name: str = ""  # Only if it is one of several.
    files: list["About"] = []  # If it stands for several.

    @property
    def prefix(self) -> str:
        """Of an ID that is a row's or a line's number."""
        return f"{self.name}:" if self.name else ""

    def of_file(self, number: int) -> "About":
        return self.files[number] if self.files else self


class Snapshot(Protocol):
    about: About

    def rows(self, ids: Sequence[str]) -> list[bytes]:
        """For each ID, its rows as a JSON list on one line."""


class Index:
    """A snapshot in a private database on disk, so that memory does not grow with the file."""

    def __init__(self) -> None:
        self.about = About()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000; CREATE TABLE part (id, json)"
        )

    def fill(self, pages: Iterable[Parts]) -> None:
        for page in pages:
            self._database.executemany("INSERT INTO part VALUES (?, ?)", page)

    def rows(self, ids: Sequence[str]) -> list[bytes]:
        return list(self.each(ids))

    def each(self, ids: Sequence[str]) -> Iterator[bytes]:
        """What `rows` gives, one at a time."""
        self._database.execute("CREATE INDEX IF NOT EXISTS by_id ON part (id)")
        query = (
            "SELECT wanted.key, part.json FROM json_each(?) AS wanted "
            "LEFT JOIN part ON part.id = wanted.value"
        )
        found = self._database.execute(query, [msgspec.json.encode(ids).decode()])
        # The index keeps the rows of one ID in the file's order.
        for _, rows in groupby(found, itemgetter(0)):
            yield b"[%b]" % b",".join([row for _, row in rows if row is not None])

    def parts(self) -> Iterator[tuple[str, bytes]]:
        return self._database.execute("SELECT id, json FROM part ORDER BY rowid")

    def ids(self) -> Iterator[list[str]]:
        cursor = self._database.execute("SELECT id FROM part ORDER BY rowid")
        while page := cursor.fetchmany(PAGE):
            yield [item_id for (item_id,) in page]

    def close(self) -> None:
        self._database.close()


class FileIndex(Index):
    """A file's rows are mostly wanted in the file's order.

    So its pages wait in a plain file, and go into the database only when an ID is looked up.
    """

    def __init__(self) -> None:
        super().__init__()
        self._file = TemporaryFile()  # noqa: SIM115
        self._ends = [0]
        self._is_loaded = False

    def fill(self, pages: Iterable[Parts], stopping: threading.Event | None = None) -> None:
        self._file.seek(self._ends[-1])
        for page in filter(None, pages if stopping is None else _until(stopping, pages)):
            size = self._file.write(msgspec.msgpack.encode(list(zip(*page, strict=True))))
            self._ends.append(self._ends[-1] + size)

    def size(self) -> int:
        return len(self._ends)

    def cut_to(self, size: int) -> None:
        del self._ends[size:]

    def _pages(self) -> Iterator[bytes]:
        for start, end in pairwise(self._ends):
            self._file.seek(start)
            yield self._file.read(end - start)

    def each(self, ids: Sequence[str]) -> Iterator[bytes]:
        if not self._is_loaded:
            self._database.executemany("INSERT INTO part VALUES (?, ?)", self.parts())
            self._is_loaded = True
        return super().each(ids)

    def parts(self) -> Iterator[tuple[str, bytes]]:
        pages = map(msgspec.msgpack.decode, self._pages())
        return chain.from_iterable(starmap(zip, pages))

    def ids(self) -> Iterator[list[str]]:
        return (_decode_ids(page)[0] for page in self._pages())

    def close(self) -> None:
        super().close()
        self._file.close()


_decode_ids = msgspec.msgpack.Decoder(tuple[list[str], msgspec.Raw]).decode


def _until(stopping: threading.Event, pages: Iterable[Parts]) -> Iterator[Parts]:
    return takewhile(lambda _: not stopping.is_set(), pages)


class SnapshotReader(Reader[ConfigT]):
    """While it has a `snapshot`, it answers from that, with no call to its source.

    A caller that holds one from earlier may set it in place of `prepare`.
    """

    def __init__(self, config: ConfigT, access: Access) -> None:
        super().__init__(config, access)
        self.snapshot: Snapshot | None = None
        self.index: Index | None = None  # The snapshot, if it holds the whole source.
        self._is_borrowed = False

    def borrow(self, index: Index) -> None:
        """Its owner closes it."""
        self.snapshot = self.index = index
        self._is_borrowed = True

    def answer_from(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.batch_size = PAGE

    async def close(self) -> None:
        if self.index is not None and not self._is_borrowed:
            self.index.close()


def is_from_snapshot(reader: Reader[Any]) -> bool:
    return isinstance(reader, SnapshotReader) and reader.snapshot is not None
