"""The related list of each item. Its records are fetched only as far as the rule looks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from scanloop.contracts.related.index import Group, KeyIndex, key_hash
from scanloop.contracts.related.relation import Relation
from scanloop.contracts.related.side import Side, inputs_of, values_of, why_unread
from scanloop.records.fields import Field
from scanloop.records.outcomes import Item, NotScanned
from scanloop.records.values import Values, one_line
from scanloop.rules.keys import KeyValue
from scanloop.rules.lists import NoList, RelatedList
from scanloop.rules.nodes import Unknown

Lists = Mapping[str, "Partners | NoList"]

BATCH = 1_000  # Items whose records are fetched together.
_AHEAD = 20_000  # The most records that are fetched for a batch before the rule asks for them.
_FIRST_PAGE = 5
_CACHED_BYTES = 16 * 2**20
_OVERHEAD_BYTES = 500  # About what Python adds to each record.


class Lookup:
    """One relation's index, and the records that were last fetched."""

    def __init__(self, relation: Relation, index: KeyIndex, side: Side) -> None:
        self.relation = relation
        self.index = index
        self.side = side
        self._cache: dict[int, Values] = {}
        self._cached_bytes = 0

    def list_for(self, position: int, values: Values, inputs: Values) -> "Partners | NoList":
        relation = self.relation
        key = relation.ours.of(values, inputs)
        if key is None or isinstance(key, Unknown):
            cause = f"the key for {relation.name} is {'null' if key is None else 'unknown'}"
            return NoList(f"{cause}, since {relation.ours.why_none(values, inputs)}", key is None)
        group = self.index.group(key_hash(key))
        if not relation.is_own:
            return Partners(self, key, group, None, None)
        return Partners(self, key, group, position, self.index.place_of(position, group))

    def records(self, positions: Sequence[int]) -> list[Values]:
        if self._cached_bytes > _CACHED_BYTES:
            self._cache = {}
            self._cached_bytes = 0
        cache = self._cache
        lacking = [position for position in positions if position not in cache]
        for item in self.side.records.at(lacking) if lacking else ():
            assert not isinstance(item, NotScanned)
            cache[item.position] = values_of(item, self.side.fields)
            self._cached_bytes += len(item.values or "") + _OVERHEAD_BYTES
        return [cache[position] for position in positions]

    def fetch_ahead(self, lists: Iterable["Partners | NoList"]) -> None:
        """The start of each list, in one go."""
        groups = {one.group for one in lists if type(one) is Partners}
        share = max(_FIRST_PAGE, _AHEAD // (len(groups) or 1))
        wanted = []
        for _, first, stop in groups:
            wanted += self.index.positions(first, min(stop, first + share))
        self.records(wanted)


@dataclass(slots=True)
class Partners(RelatedList):
    lookup: Lookup
    value: KeyValue
    group: Group
    # For a list of the scan's other items: the item's position, and its place in the group.
    own_position: int | None
    own_place: int | None

    def __len__(self) -> int:
        return self.group.stop - self.group.first_read - (self.own_place is not None)

    def __iter__(self) -> Iterator[Values]:
        start = self.group.first_read
        size = _FIRST_PAGE
        while start < self.group.stop:
            stop = min(start + size, self.group.stop)
            yield from self.lookup.records(self._positions(start, stop))
            start = stop
            size = BATCH

    def positions(self) -> list[int]:
        """Of its records, in their side."""
        return self._positions(self.group.first_read, self.group.stop)

    def _positions(self, start: int, stop: int) -> list[int]:
        positions = self.lookup.index.positions(start, stop)
        if self.own_place is not None and start <= self.own_place < stop:
            del positions[self.own_place - start]
        return positions

    def key(self) -> str:
        return self.lookup.relation.theirs.describe(self.value)

    @property
    def is_open(self) -> bool:
        if self.group.start < self.group.first_read:
            return True
        doubts = self.lookup.index.doubts
        return bool((doubts.count or doubts.gap) and self._doubt_of_every_key())

    def why_open(self) -> str:
        start, first_read, _ = self.group
        if start == first_read:
            return self._doubt_of_every_key()
        [unread] = self.lookup.side.records.at(self.lookup.index.positions(start, start + 1))
        return why_unread(unread) + _and_others(first_read - start - 1)

    def _doubt_of_every_key(self) -> str:
        if len(self) and self.lookup.relation.theirs.is_the_id:
            return ""  # It has the one record that it can have.
        doubts = self.lookup.index.doubts
        for position, cause in doubts.first:
            if position != self.own_position:
                return cause + _and_others(doubts.count - 1)
        if doubts.gap:
            return f"its list of IDs is incomplete ({one_line(doubts.gap, 200).rstrip('.')})"
        return ""


def _and_others(count: int) -> str:
    return f", like {count:,} more" if count else ""


class WithLists(NamedTuple):
    item: Item
    values: Values  # Empty but for its ID, if no record was read.
    inputs: Values
    lists: Lists


class Lookups:
    """Gives items their lists. With no relations, each item gets none."""

    def __init__(
        self, fields: Sequence[Field], inputs: Sequence[Field], lookups: Sequence[Lookup] = ()
    ) -> None:
        self._fields = fields
        self._inputs = inputs
        self.by_name = {lookup.relation.name: lookup for lookup in lookups}

    def of(self, item: Item) -> WithLists:
        values = values_of(item, self._fields)
        inputs = inputs_of(item, self._inputs)
        lists = {
            name: lookup.list_for(item.position, values, inputs)
            for name, lookup in self.by_name.items()
        }
        return WithLists(item, values, inputs, lists)

    def each(self, items: Iterable[Item]) -> Iterator[WithLists]:
        """Each item must have the position that it has in its own receipt."""
        remaining = iter(items)
        while batch := [self.of(item) for item in islice(remaining, BATCH)]:
            for name, lookup in self.by_name.items():
                lookup.fetch_ahead(one.lists[name] for one in batch)
            yield from batch
