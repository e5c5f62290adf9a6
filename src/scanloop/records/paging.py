"""Taking a long sequence a page at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def pages_of(things: Iterable[T], size: int = 1_000) -> Iterator[list[T]]:
    remaining = iter(things)
    while page := list(islice(remaining, size)):
        yield page


def pages_within(
    things: Iterable[T], count: int, size: int, size_of: Callable[[T], int]
) -> Iterator[list[T]]:
    """A page ends at `count` things, or with the one that takes it to `size`."""
    page: list[T] = []
    taken = 0
    for thing in things:
        page.append(thing)
        taken += size_of(thing)
        if taken >= size or len(page) == count:
            yield page
            page = []
            taken = 0
    if page:
        yield page
