"""Files that a command is given."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, TypeVar

from scanloop.errors import Refusal

T = TypeVar("T")


def read_file(path: Path, parse: Callable[[bytes], T], limit: int = 2**20) -> T:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise Refusal(f"It is larger than the limit of {limit >> 20} MB.")
        return parse(content)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None
    except Refusal as refusal:
        raise Refusal("\n".join(f"{path}: {problem}" for problem in refusal.problems)) from None


class Output:
    """Opened first, so that a bad path wastes no scan.

    It is emptied last, so that a refusal loses nothing.
    """

    def __init__(self, path: Path, flag: str, stack: ExitStack) -> None:
        self._path = path
        try:
            self._file = stack.enter_context(path.open("ab"))
        except OSError as error:
            raise Refusal(f"{path} cannot be written: {error.strerror}.", flag) from None

    def write(self, pieces: Iterable[bytes]) -> None:
        if self._path.is_file():
            self._file.truncate(0)
        self._file.writelines(pieces)


@contextmanager
def new_file(path: Path, *, may_replace: bool = False) -> Iterator[IO[bytes]]:
    """Whole or not at all, and readable only by its owner."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    if path.exists() and not may_replace:
        raise Refusal(f"{path} exists. Choose another name.")
    try:
        with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            try:
                yield draft
                draft.flush()
                os.fsync(draft.fileno())
                os.replace(draft.name, path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}.") from None
