"""A receipt's related records: its stored sides, and each item's lists."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import msgspec

from receipts import items
from receipts.bulk import fetched
from receipts.models import Receipt
from scanloop.contracts.judge import Judge
from scanloop.contracts.related.index import Doubts, KeyIndex
from scanloop.contracts.related.lists import Lookups
from scanloop.contracts.related.side import Joined, Side
from scanloop.engine import relating
from scanloop.records.outcomes import Item

_STEP = 5_000
# Through the ORM an index comes as text, at twice its size.
_JOINS = 'SELECT name, "index", doubts, unrelated FROM receipts_join WHERE receipt_id = %s'


class StoredRecords:
    """`heartbeat` is called now and then while they are gone through."""

    def __init__(self, side: Receipt, heartbeat: Callable[[], object]) -> None:
        self._side = side
        self._heartbeat = heartbeat

    def __len__(self) -> int:
        return self._side.requested

    def __iter__(self) -> Iterator[Item]:
        for start in range(0, len(self), _STEP):
            self._heartbeat()
            yield from items.at(self._side.pk, range(start, min(start + _STEP, len(self))))

    def at(self, positions: Sequence[int]) -> Iterable[Item]:
        return items.at(self._side.pk, positions)


def sides_of(receipt: Receipt, heartbeat: Callable[[], object] = lambda: None) -> dict[str, Side]:
    return {
        name: Side(StoredRecords(side, heartbeat), side.judge.fields, side.gaps)
        for name, side in receipt.sides.items()
    }


def store_joins(receipt: Receipt, joined: Mapping[str, Joined]) -> None:
    for name, one in joined.items():
        receipt.joins.create(
            name=name,
            index=one.index.packed(),
            doubts=msgspec.json.encode(one.index.doubts).decode(),
            unrelated=one.unrelated.tobytes(),
        )


def stored_joins(receipt: Receipt) -> dict[str, Joined]:
    """Empty for a run that ended before it could relate its sides."""
    if not receipt.contract.related:
        return {}
    return {name: _restored(*stored) for name, *stored in fetched(_JOINS, receipt.pk)}


def _restored(index: bytes, doubts: str, unrelated: bytes) -> Joined:
    restored = KeyIndex.restore(index, msgspec.json.decode(doubts, type=Doubts))
    return Joined(restored, array("I", unrelated))


def unrelated_positions(receipt: Receipt, name: str) -> Sequence[int]:
    """In order, in the side of this list."""
    packed = receipt.joins.filter(name=name).values_list("unrelated", flat=True).first()
    return array("I", bytes(packed or b""))


def doubts_of(receipt: Receipt, name: str) -> Doubts:
    text = receipt.joins.filter(name=name).values_list("doubts", flat=True).first()
    return msgspec.json.decode(text or "{}", type=Doubts)


def stored_lookups(receipt: Receipt) -> Lookups:
    """Gives the receipt's items the lists that they were judged with."""
    judge = receipt.judge
    joined = stored_joins(receipt)
    if not joined:
        return Lookups(judge.fields, judge.contract.inputs)
    return relating.lookups(judge, sides_of(receipt), joined)


def lookups_under(judge: Judge, receipt: Receipt) -> Lookups:
    """The same by another judge's keys. The receipt must have stored all that it reads."""
    if not judge.relations:
        return Lookups(receipt.judge.fields, receipt.contract.inputs)
    sides = sides_of(receipt)
    return relating.lookups(judge, sides, relating.join_all(judge, sides))
