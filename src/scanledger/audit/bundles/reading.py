"""The files of a bundle that nobody has vouched for yet."""

import hashlib
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

import msgspec

from receipts.proofs import Broken
from scanledger.audit.bundles.layout import ITEMS, MANIFEST

T = TypeVar("T")

MAX_FILE_BYTES = 500 * 2**20
MAX_LINE_BYTES = 64 * 2**20
_CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"}  # What a desktop adds to a folder.
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def _cause(error: Exception) -> str:
    return "it is nested too deep" if isinstance(error, RecursionError) else str(error)


def json_lines(file: IO[bytes], name: str, kind: type[T]) -> Iterator[T]:
    decode = msgspec.json.Decoder(kind).decode
    for number, line in enumerate(
        iter(partial(file.readline, MAX_LINE_BYTES + len(b"\r\n")), b""), 1
    ):
        try:
            if len(line) > MAX_LINE_BYTES and len(line.rstrip(b"\r\n")) > MAX_LINE_BYTES:
                raise ValueError(f"it is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
            if not line.isspace():
                yield decode(line.removeprefix(b"\xef\xbb\xbf"))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Broken(f"Line {number:,} of {name} is malformed: {_cause(error)}.") from None


class Files:
    """A zip, or the folder that it was unpacked into, or a zip of that folder."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._open: Callable[[str], Any]
        if path.is_dir():
            found = {
                one.relative_to(path).as_posix(): one for one in path.rglob("*") if one.is_file()
            }
            sizes = [(name, one.stat().st_size) for name, one in found.items()]
            self._open = lambda name: found[name].open("rb")
        else:
            try:
                archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(path.open("rb"))))
            except (zipfile.BadZipFile, ValueError, NotImplementedError):
                raise Broken(
                    "It is not a zip file, or not a whole one. Download the bundle again."
                ) from None
            # zipfile expands the other methods with no bound on memory.
            if any(
                one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                for one in archive.infolist()
            ):
                raise Broken(
                    "It is compressed in a way that is not read here. Unpack it, and give "
                    "the folder."
                )
            sizes = [
                (one.filename, one.file_size)
                for one in archive.infolist()
                if not one.filename.endswith("/")
            ]
            self._open = archive.open
        sizes = [
            (name, size) for name, size in sizes if not _CLUTTER & set(PurePosixPath(name).parts)
        ]
        twice = [name for name, count in Counter(name for name, _ in sizes).items() if count > 1]
        if twice:
            raise Broken(f"It holds {twice[0]} twice.")
        manifests = [name for name, _ in sizes if PurePosixPath(name).name == MANIFEST]
        if not manifests:
            raise Broken(f"It is not a bundle: it has no {MANIFEST}.")
        folder = min(manifests, key=len).removesuffix(MANIFEST)
        self._full = {
            name.removeprefix(folder) if name.startswith(folder) else f"../{name}": name
            for name, _ in sizes
        }
        for name, size in sizes:
            if size > MAX_FILE_BYTES and PurePosixPath(name).name != ITEMS:
                raise Broken(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")

    @property
    def names(self) -> set[str]:
        return set(self._full)

    def split_off(self, folder: str) -> "Files":
        """The files in that folder, which are then no longer among these."""
        inner = copy(self)
        inside = [name for name in self._full if name.startswith(folder)]
        inner._full = {name.removeprefix(folder): self._full.pop(name) for name in inside}
        return inner

    @contextmanager
    def _opened(self, name: str) -> Iterator[Any]:
        if name not in self._full:
            raise Broken(f"{name} is missing.")
        try:
            with self._open(self._full[name]) as file:
                yield file
        except _DAMAGED as error:
            cause = error.strerror if isinstance(error, OSError) else None
            raise Broken(
                f"{name} cannot be read: {cause or 'it is damaged, or has a password'}."
            ) from None

    def content(self, name: str) -> bytes:
        with self._opened(name) as file:
            return bytes(file.read(MAX_FILE_BYTES))

    def json(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.content(name), type=kind)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Broken(f"{name} is malformed: {_cause(error)}.") from None

    def lines(self, name: str, kind: type[T]) -> Iterator[T]:
        with self._opened(name) as file:
            yield from json_lines(file, name, kind)

    def hash(self, name: str) -> str:
        with self._opened(name) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
