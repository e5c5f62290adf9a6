"""Files that a command is given."""

from collections.abc import Callable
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
