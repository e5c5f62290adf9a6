"""Finding the records of one side by their key, in 16 bytes a record."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from hashlib import blake2b
from itertools import compress, count
from typing import NamedTuple, Self

import msgspec

from scanloop.records.numbers import shortest
from scanloop.rules.keys import KeyValue

_encode = msgspec.json.Encoder().encode
_READ = 1 << 31  # Set in an entry whose record was read whole.
_POSITION = _READ - 1
_LOW = 2**64 - 1


def key_hash(key: KeyValue) -> int:
    """96 bits, the same for equal values. That is too many to make two keys collide."""
    spelled = [shortest(value) if type(value) is Decimal else value for value in key]
    return int.from_bytes(blake2b(_encode(spelled), digest_size=12).digest())


def entry(hashed: int, position: int, *, is_read: bool) -> int:
    return hashed << 32 | (_READ if is_read else 0) | position


class Group(NamedTuple):
    """Places in an index: the records of one key, those that were not read first."""

    start: int
    first_read: int
    stop: int


class Doubts(msgspec.Struct):
    """What may belong to any key."""

    gap: str | None = None  # Why the side's list of IDs may be short.
    count: int = 0  # Of the records whose key is unknown.
    # The position of the first two, each with a clause about it. One may be the item itself.
    first: list[tuple[int, str]] = []
    ours: int = 0  # The scan's own items whose key is unknown.


@dataclass(frozen=True)
class KeyIndex:
    """Sorted entries of 128 bits, in two halves so that a search runs in C."""

    high: "array[int]"
    low: "array[int]"
    doubts: Doubts

    @classmethod
    def of(cls, entries: list[int], doubts: Doubts) -> Self:
        entries.sort()
        high = array("Q", (one >> 64 for one in entries))
        low = array("Q", (one & _LOW for one in entries))
        return cls(high, low, doubts)

    @classmethod
    def restore(cls, packed: bytes, doubts: Doubts) -> Self:
        middle = len(packed) // 2
        return cls(array("Q", packed[:middle]), array("Q", packed[middle:]), doubts)

    def packed(self) -> bytes:
        return self.high.tobytes() + self.low.tobytes()

    def __len__(self) -> int:
        return len(self.high)

    def group(self, hashed: int) -> Group:
        top = hashed >> 32
        start = bisect_left(self.high, top)
        if start == len(self.high) or self.high[start] != top:
            return Group(start, start, start)
        stop = bisect_right(self.high, top, start)
        rest = hashed << 32 & _LOW
        start = bisect_left(self.low, rest, start, stop)
        stop = bisect_left(self.low, rest + (1 << 32), start, stop)
        return Group(start, bisect_left(self.low, rest | _READ, start, stop), stop)

    def positions(self, start: int, stop: int) -> list[int]:
        return [one & _POSITION for one in self.low[start:stop]]

    def keys_of(self, positions: Container[int]) -> Iterator[tuple[int, int]]:
        """For each of these records that has a key, its hash and the record's position."""
        # This runs for every record of the side, so it is kept in C.
        is_wanted = map(positions.__contains__, map(_POSITION.__and__, self.low))
        for place in compress(count(), is_wanted):
            low = self.low[place]
            yield self.high[place] << 32 | low >> 32, low & _POSITION

    def without(self, positions: Container[int], doubts: Doubts) -> Self:
        is_kept = [one & _POSITION not in positions for one in self.low]
        high = array("Q", compress(self.high, is_kept))
        return type(self)(high, array("Q", compress(self.low, is_kept)), doubts)

    def place_of(self, position: int, group: Group) -> int | None:
        """Where a record that was read stands in a group, if it is in that group."""
        if group.first_read == group.stop:
            return None
        wanted = self.low[group.first_read] & ~_POSITION | position
        place = bisect_left(self.low, wanted, group.first_read, group.stop)
        return place if place < group.stop and self.low[place] == wanted else None


def related_positions(
    index: KeyIndex, keys: Iterable[tuple[int, int]], size: int, *, is_own: bool
) -> Sequence[int]:
    """For each of the `size` records, 1 if some item relates to it.

    `keys` are each item's position and the hash of its key. An item never relates to itself.
    """
    related = bytearray(size)
    # By group: whether all its records are marked. If not, the one item that has met it is left.
    finished = bytearray(len(index))
    for position, hashed in keys:
        group = index.group(hashed)
        if group.start == group.stop or finished[group.start]:
            continue
        members = index.positions(group.first_read, group.stop)
        itself = position if is_own else -1
        for member in members:
            if member != itself:
                related[member] = 1
        finished[group.start] = not is_own or position not in members or related[position]
    return related
