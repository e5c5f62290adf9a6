"""Readers of files. One file, or several as one, is parsed once into a snapshot."""

import asyncio
import threading
from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial
from pathlib import PurePath
from typing import NamedTuple, Self, TypeVar

import pydantic
from pydantic import model_validator

from scanloop.errors import Fault, shown
from scanloop.files.opening import Source, from_path
from scanloop.files.patterns import files_of, fixed_folder, is_pattern
from scanloop.limits import MAX_FILES
from scanloop.net.guard import Guard
from scanloop.readers.base import Paced, ReaderConfig, Record, Sample
from scanloop.readers.snapshots import PAGE, About, FileIndex, Parts, SnapshotReader
from scanloop.records.fields import Path
from scanloop.records.warnings import ScanWarning

_MOST_SAID = 10  # Sentences of one kind, about different files.


class Named(NamedTuple):
    name: str  # Blank for a tool's only file.
    open: Callable[[], AbstractContextManager[Source]]


class FileConfig(ReaderConfig):
    upload: str | None = pydantic.Field(
        None,
        title="File",
        description="Up to 200 MB. It may be zipped. Several files are read as one.",
        json_schema_extra={"upload": True},
    )
    uploads: list[str] | None = pydantic.Field(
        None, title="Files", min_length=1, max_length=MAX_FILES, json_schema_extra={"upload": True}
    )
    path: Path | None = pydantic.Field(
        None,
        title="Path on the server",
        description=(
            "Instead of an upload, for a file that changes. Each run reads it afresh. "
            "A pattern such as /data/2026/*.csv reads many files as one."
        ),
    )

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if [self.path, self.upload, self.uploads].count(None) != 2:
            raise ValueError("Give either a path or an upload.")
        return self

    def query_names(self) -> list[str]:
        return ["all"]

    def upload_ids(self) -> list[str]:
        return [self.upload] if self.upload else self.uploads or []

    @property
    def needs_snapshot(self) -> bool:
        return True

    def check_reach(self, guard: Guard) -> None:
        if self.path:
            guard.file(str(fixed_folder(self.path)) if is_pattern(self.path) else self.path)

    def files(self, guard: Guard) -> list[Named]:
        """In the order of their names. Raises Fault."""
        self.check_reach(guard)
        if self.path and is_pattern(self.path):
            paths = sorted(files_of(self.path).items())
            return [Named(name, partial(_from_path, guard, str(path))) for name, path in paths]
        if self.path:
            return [Named("", partial(_from_path, guard, self.path))]
        if self.upload:
            return [Named("", partial(guard.upload, self.upload))]
        by_name: dict[str, Named] = {}
        for upload_id in self.upload_ids():
            with guard.upload(upload_id) as source:
                if source.name in by_name:
                    raise Fault(
                        "malformed", f"Two files are called {shown(source.name)}. Rename one."
                    )
                by_name[source.name] = Named(source.name, partial(guard.upload, upload_id))
        return [by_name[name] for name in sorted(by_name)]

    def suggested_name(self) -> tuple[str, str]:
        path = self.path or ""
        named = fixed_folder(path) if is_pattern(path) else PurePath(path)
        return named.name.partition(".")[0], "row"


def _from_path(guard: Guard, path: str) -> AbstractContextManager[Source]:
    return from_path(guard.file(path))


FileConfigT = TypeVar("FileConfigT", bound=FileConfig)


class FileReader(SnapshotReader[FileConfigT]):
    batch_size = PAGE
    max_slots = 1

    @abstractmethod
    def parse(
        self, source: Source, about: About, wanted: Collection[str] | None, number: int
    ) -> Iterator[Parts]:
        """Gives what the allowed fields need of the wanted rows, and fills in `about`.

        `number` counts the files from 0. It runs on a thread.
        """

    @abstractmethod
    def records(self, about: About, rows: list[bytes]) -> list[Record | Fault]:
        """One for each list of rows."""

    @abstractmethod
    def sample_of(self, source: Source, about: About, item_id: str | None) -> Sample | None:
        """None if this file lacks the ID, or has no record at all. It runs on a thread."""

    async def sample(self, item_id: str | None) -> Sample:
        return await asyncio.to_thread(self._sample, item_id)

    def _sample(self, item_id: str | None) -> Sample:
        files = self.config.files(self.access.guard)
        for file in files:
            with file.open() as source:
                sample = self.sample_of(source, About(name=file.name), item_id)
            if sample and len(files) > 1:
                said = f"The sample is from {shown(file.name)}, one of {len(files):,} files."
                return sample._replace(warnings=[said, *sample.warnings])
            if sample:
                return sample
        lack = (
            "No record has this ID. Check it." if item_id else "The file has no record with an ID."
        )
        raise Fault("not_found", lack)

    async def prepare(self, wanted: Collection[str] | None) -> None:
        if self.snapshot is None:
            stopping = threading.Event()
            try:
                self.snapshot = self.index = await asyncio.to_thread(self._take, wanted, stopping)
            finally:
                stopping.set()

    def _take(self, wanted: Collection[str] | None, stopping: threading.Event) -> FileIndex:
        index = FileIndex()
        try:
            files = self.config.files(self.access.guard)
        except Fault as fault:
            index.about.fault = (fault.code, fault.reason)
            return index
        abouts = [About(name=file.name) for file in files]
        for number, (file, about) in enumerate(zip(files, abouts, strict=True)):
            if stopping.is_set():
                break
            before = index.size()
            try:
                with file.open() as source:
                    about.version = source.version
                    about.changed_at = source.changed_at
                    index.fill(self.parse(source, about, wanted, number), stopping)
            except Fault as fault:
                index.cut_to(before)
                about.fault = (fault.code, fault.reason)
        index.about = self.as_one(abouts)
        return index

    def as_one(self, files: list[About]) -> About:
        return self.together(files) if files[0].name else files[0]

    def together(self, files: list[About]) -> About:
        """A file that cannot be read leaves a gap, and may hold any ID."""
        newest = max(files, key=lambda one: one.changed_at.timestamp() if one.changed_at else 0)
        unread = _by_file((one, one.fault[1]) for one in files if one.fault)
        gaps = _by_file((one, one.gap) for one in files if one.gap)
        damaged = _by_file((one, one.damaged) for one in files if one.damaged)
        first = shown(files[0].name)
        count = f"{len(files):,} files, from {first} to {shown(files[-1].name)}"
        about = About(
            version=newest.version,
            changed_at=newest.changed_at,
            notes=[f"The tool has {count if len(files) > 1 else f'one file, {first}'}."],
            gap=" ".join([*unread, *gaps][:_MOST_SAID]) or None,
            damaged=next(iter([*unread, *damaged]), None),
            files=files,
        )
        about.notes += _by_file((one, note) for one in files for note in one.notes)[:_MOST_SAID]
        for code in dict.fromkeys(warning.code for one in files for warning in one.warnings):
            pairs = [(one, w.message) for one in files for w in one.warnings if w.code == code]
            about.warnings += [ScanWarning(code, said) for said in _by_file(pairs)[:_MOST_SAID]]
        for one in files:
            one.notes = []
            one.warnings = []
        return about

    @property
    def notes(self) -> Sequence[str]:
        return self.snapshot.about.notes if self.snapshot else ()

    @property
    def scan_warnings(self) -> Sequence[ScanWarning]:
        return self.snapshot.about.warnings if self.snapshot else ()

    @property
    def data_date(self) -> datetime | None:
        return self.snapshot.about.changed_at if self.snapshot else None

    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        await self.prepare(None)
        # Nothing else here waits, and a deadline or a heartbeat needs its turn.
        await asyncio.sleep(0)
        assert self.snapshot
        fault = self.snapshot.about.fault
        if fault:
            return [Fault(*fault)] * len(ids)
        return self.records(self.snapshot.about, self.snapshot.rows(ids))

    async def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        await self.prepare(None)
        assert self.index
        for page in self.index.ids():
            yield page
            await asyncio.sleep(0)
        about = self.index.about
        if about.fault or about.gap:
            raise Fault(*about.fault or ("malformed", about.gap or ""))


def _by_file(said: Iterable[tuple[About, str]]) -> list[str]:
    """Each sentence once, with the files that it is about."""
    names: dict[str, list[str]] = {}
    for about, sentence in said:
        names.setdefault(sentence, []).append(about.name)
    return [
        f"In {shown(first)}{f' and {len(rest):,} more' if rest else ''}: {sentence}"
        for sentence, (first, *rest) in names.items()
    ]
