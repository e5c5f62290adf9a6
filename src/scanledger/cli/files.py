"""Files that a command is given."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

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
