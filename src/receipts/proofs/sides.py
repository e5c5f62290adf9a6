"""The records of a receipt's sides, kept on disk while they are related again."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from receipts.proofs.items import Salted
from scanloop.records.outcomes import Failed, Item, Matched, NotMatched, NotScanned

_KINDS: dict[str, Any] = {kind.outcome: kind for kind in (Matched, NotMatched, Failed, NotScanned)}
_BETWEEN_HEARTBEATS = 1_000


class SideEvidence(NamedTuple):
    tool: bytes
    items: Iterable[Salted]


class Spool:
    """Items by position, in a temporary file, so that memory does not grow with a side."""

    def __init__(self, file: IO[bytes], heartbeat: Callable[[], object]) -> None:
        self._file = file
        self._heartbeat = heartbeat
        self._ends = array("Q", [0])

    def keeping(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self._beat(len(self))
            size = self._file.write(msgspec.msgpack.encode([item.outcome, *astuple(item)]))
            self._ends.append(self._ends[-1] + size)
            yield item

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __iter__(self) -> Iterator[Item]:
        for position in range(len(self)):
            self._beat(position)
            yield self._item(position)

    def at(self, positions: Sequence[int]) -> Iterable[Item]:
        self._heartbeat()
        return [self._item(position) for position in positions]

    def _beat(self, position: int) -> None:
        if not position % _BETWEEN_HEARTBEATS:
            self._heartbeat()

    def _item(self, position: int) -> Item:
        start, end = self._ends[position : position + 2]
        self._file.seek(start)
        outcome, *columns, erased_at = msgspec.msgpack.decode(self._file.read(end - start))
        item: Item = _KINDS[outcome](*columns, erased_at=erased_at)
        return item
