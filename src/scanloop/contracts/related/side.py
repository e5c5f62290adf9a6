"""One side's records, as they were read: each is whole, absent or unread."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from scanloop.contracts.related.index import Doubts, KeyIndex, entry, key_hash, related_positions
from scanloop.contracts.related.relation import Relation
from scanloop.records.fields import Field
from scanloop.records.outcomes import Failed, Item, NotMatched, NotScanned
from scanloop.records.values import Values, quote, restore
from scanloop.rules.nodes import ID, Unknown


class Records(Protocol):
    """The items of a scan that only read, by position."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Item]: ...
    def at(self, positions: Sequence[int]) -> Iterable[Item]:
        """In any order."""


class InMemory(list[Item]):
    def at(self, positions: Sequence[int]) -> Iterable[Item]:
        return [self[position] for position in positions]


@dataclass(frozen=True)
class Side:
    records: Records
    fields: Sequence[Field]
    gaps: Sequence[str] = ()


def values_of(item: Item, fields: Sequence[Field]) -> Values:
    """Those that were read, and its ID."""
    stored = None if type(item) is NotScanned else item.values
    values = restore(stored, fields) if stored else {}
    values[ID] = item.item_id
    return values


def inputs_of(item: Item, inputs: Sequence[Field]) -> Values:
    return restore(item.inputs, inputs) if item.inputs else {}


def why_unread(item: Item) -> str:
    if item.erased_at:
        return f"the record {quote(item.item_id)} was erased"
    if isinstance(item, Failed):
        return f"the record {quote(item.item_id)} could not be read ({item.code})"
    return f"the record {quote(item.item_id)} was not scanned"


@dataclass(frozen=True)
class Joined:
    index: KeyIndex
    # The positions of the records that were read whole, and that no item relates to.
    unrelated: "array[int]"

    def agrees_with(self, other: "Joined | None") -> bool:
        """But for the wording of its doubts."""
        return (
            other is not None
            and self.unrelated == other.unrelated
            and self.index.packed() == other.index.packed()
            and self.index.doubts.count == other.index.doubts.count
        )


def join(relation: Relation, own: Side, side: Side) -> Joined:
    """Goes once over each side."""
    index, whole = _index(relation, side)
    keys = _our_keys(relation, own, index.doubts)
    related = related_positions(index, keys, len(side.records), is_own=relation.is_own)
    return Joined(index, array("I", (position for position in whole if not related[position])))


def _index(relation: Relation, side: Side) -> tuple[KeyIndex, "array[int]"]:
    """With the positions of the records that were read whole."""
    entries = []
    whole = array("I")
    doubts = Doubts(gap=next(iter(side.gaps), None))
    for item in side.records:
        if type(item) is not NotScanned and item.missing and relation.missing_is_absent:
            continue
        values = values_of(item, side.fields)
        inputs = inputs_of(item, relation.their_inputs)
        key = relation.theirs.of(values, inputs)
        is_read = type(item) is NotMatched and not item.erased_at
        if is_read:
            whole.append(item.position)
        if isinstance(key, Unknown):
            doubts.count += 1
            if len(doubts.first) < 2:
                cause = _why_no_key(relation, item, values, inputs) if is_read else why_unread(item)
                doubts.first.append((item.position, cause))
        elif key is not None:
            entries.append(entry(key_hash(key), item.position, is_read=is_read))
    return KeyIndex.of(entries, doubts), whole


def _why_no_key(relation: Relation, item: Item, values: Values, inputs: Values) -> str:
    cause = relation.theirs.why_none(values, inputs)
    return f"the key of the record {quote(item.item_id)} is unknown, since {cause}"


def _our_keys(relation: Relation, own: Side, doubts: Doubts) -> Iterator[tuple[int, int]]:
    """It counts those that are unknown in `doubts`."""
    for item in own.records:
        key = relation.ours.of(values_of(item, own.fields), inputs_of(item, relation.our_inputs))
        if isinstance(key, Unknown):
            is_absent = type(item) is NotMatched and item.missing
            doubts.ours += not is_absent
        elif key is not None:
            yield item.position, key_hash(key)
