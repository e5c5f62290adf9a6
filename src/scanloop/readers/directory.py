"""The `directory` kind: the files below one folder."""

import asyncio
import os
import stat
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

import pydantic
from pydantic import field_validator

from scanloop.errors import Fault
from scanloop.files.opening import modified_at, unopened
from scanloop.limits import MAX_IDS, MAX_RECORD_BYTES
from scanloop.net.guard import Guard
from scanloop.readers.base import Paced, Record
from scanloop.readers.stored_files import StoredFilesConfig, StoredFilesReader
from scanloop.records import fields
from scanloop.records.times import instant
from scanloop.records.values import one_line

_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class DirectoryConfig(StoredFilesConfig):
    root: fields.Path = pydantic.Field(
        title="Folder", description="Nothing outside it is read.", examples=["/data/reports"]
    )
    glob: fields.Path = pydantic.Field(
        "**/*",
        title="Which files",
        description="*.json is those in the folder itself, and **/*.json those at any depth.",
    )

    @field_validator("glob")
    @classmethod
    def _stays_below(cls, glob: str) -> str:
        if glob.startswith("/") or ".." in glob.split("/") or glob.count("**") > 4:
            raise ValueError("Write a pattern below the folder, such as **/*.json.")
        return glob

    def check_reach(self, guard: Guard) -> None:
        guard.file(self.root)

    def suggested_name(self) -> tuple[str, str]:
        return PurePath(self.root).name, "file"


def _fits(names: Sequence[str], glob: Sequence[str], *, as_folder: bool = False) -> bool:
    """Of a folder: whether a file below it could fit."""
    if not (names and glob):
        return bool(glob) == as_folder and not names
    if glob[0] == "**":
        return (
            as_folder
            or len(glob) == 1
            or any(_fits(names[at:], glob[1:]) for at in range(len(names)))
        )
    return fnmatchcase(names[0], glob[0]) and _fits(names[1:], glob[1:], as_folder=as_folder)


@contextmanager
def _folder_of(root: Path, real: Path) -> Iterator[int]:
    """Step by step and through no link, in case one has been put in since the path was resolved."""
    folder = os.open(root, _FOLDER)
    try:
        for name in real.relative_to(root).parts[:-1]:
            outer = folder
            folder = os.open(name, _FOLDER, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


class DirectoryReader(StoredFilesReader[DirectoryConfig]):
    title = "Folder"
    blurb = (
        "The files below a folder on the server: "
        "their names, sizes and times, and the content of JSON files."
    )
    config_model = DirectoryConfig
    batch_size = 20
    max_slots = 2

    @property
    def _glob(self) -> Sequence[str]:
        return PurePath(self.config.glob).parts

    def _root(self) -> Path:
        root = self.access.guard.file(self.config.root)
        try:
            os.scandir(root).close()
        except OSError as error:
            raise unopened("The folder", error) from None
        return root

    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        try:
            return await asyncio.wait_for(
                asyncio.to_thread(self._read_all, ids), self.access.timeout
            )
        except TimeoutError:
            reason = (
                f"The folder did not answer within {self.access.timeout:g} s. "
                "Retry, or raise the call timeout."
            )
            return [Fault("timeout", reason, retryable=True)] * len(ids)
        except Fault as fault:
            return [fault] * len(ids)

    def _read_all(self, ids: Sequence[str]) -> list[Record | Fault]:
        root = self._root()
        results: list[Record | Fault] = []
        for item_id in ids:
            try:
                results.append(self._read(root, item_id))
            except (FileNotFoundError, NotADirectoryError):
                results.append(Fault("not_found", "There is no such file. Check the ID."))
            except OSError as error:
                results.append(unopened("The file", error))
            except Fault as fault:
                results.append(fault)
        return results

    def _read(self, root: Path, item_id: str) -> Record:
        names = item_id.split("/")
        if {"", ".", ".."} & set(names):
            raise Fault(
                "bad_id", "This ID is not a plain path below the tool's folder, so it was not read."
            )
        real = Path(os.path.realpath(root / item_id))
        if not real.is_relative_to(root):
            raise Fault(
                "bad_id", "A symbolic link leads outside the tool's folder, so it was not read."
            )
        if not _fits(names, self._glob):
            raise Fault("bad_id", f"The tool reads only files that fit {self.config.glob}.")
        with _folder_of(root, real) as folder:
            status = os.stat(
                real.name if real != root else ".", dir_fd=folder, follow_symlinks=False
            )
            if not stat.S_ISREG(status.st_mode):
                raise Fault("malformed", "This is not a plain file. Check the ID.")
            content = None
            if self.wants_content(status.st_size):
                with open(
                    os.open(real.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder),
                    "rb",
                ) as file:
                    content = file.read(MAX_RECORD_BYTES)
        modified = modified_at(status)
        return self.record(item_id, status.st_size, modified, content, instant(modified))

    async def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        root = await asyncio.to_thread(self._root)
        found: list[str] = []
        waiting = [""]
        trouble = None
        while waiting and len(found) <= MAX_IDS:
            below = waiting.pop()
            try:
                files, folders = await asyncio.to_thread(self._list, root, below)
            except OSError as error:
                trouble = unopened(f"The folder {one_line(ascii(below), 200)}", error)
                continue
            found += files
            waiting += folders
        named = [path for path in found if path.encode(errors="replace").decode() == path]
        yield sorted(named)
        if trouble or len(named) < len(found):
            raise trouble or Fault(
                "malformed", "It left out files whose names are not UTF-8. Rename them."
            )

    def _list(self, root: Path, below: str) -> tuple[list[str], list[str]]:
        """A link to a folder is not followed.

        One that leads outside is listed, so that it fails and is not missed.
        """
        files = []
        folders = []
        with os.scandir(root / below) as entries:
            for entry in entries:
                path = below + entry.name
                names = path.split("/")
                outside = False
                if entry.is_symlink():
                    outside = not Path(os.path.realpath(entry)).is_relative_to(root)
                may_hold = _fits(names, self._glob, as_folder=True)
                if entry.is_dir(follow_symlinks=False):
                    if may_hold:
                        folders.append(path + "/")
                elif os.path.isdir(entry):
                    if outside and may_hold:
                        files.append(path)
                elif (entry.is_symlink() or entry.is_file()) and _fits(names, self._glob):
                    files.append(path)
        return files, folders
