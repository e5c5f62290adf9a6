"""Duplicates: the matches that share a key, with the other items that have it."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.contrib.postgres.aggregates import ArrayAgg

from receipts.models import Receipt
from receipts.related.stored import stored_joins
from receipts.results import Results
from scanloop.contracts.related.index import KeyIndex
from scanloop.contracts.related.side import inputs_of, values_of
from scanloop.records.erased import erased_words
from scanloop.records.outcomes import Item, Matched

SHOWN = 8  # Of one group's items.


def grouping_lists(receipt: Receipt) -> list[str]:
    """The lists of the scan's other items whose key is the same on both sides."""
    if not receipt.contract.related:
        return []
    return [
        name
        for name, relation in receipt.judge.relations.items()
        if relation.is_own and relation.ours.canonical() == relation.theirs.canonical()
    ]


@dataclass(frozen=True)
class Group:
    key: str
    size: int  # Of all the items that have the key, whatever their outcome.
    matches: int
    members: list[Item]  # Some of them, numbered as `Results` numbers them.

    @property
    def more(self) -> int:
        return self.size - len(self.members)


class Groups:
    """Those with the most matches first, and sliced like a list.

    They come from the stored indexes, so no record is fetched but for the groups that are shown.
    With `search`, only the groups in which some match holds it.
    """

    def __init__(self, results: Results, name: str, search: str = "") -> None:
        self._results = results
        self.name = name
        self._indexes: list[tuple[Receipt, int, KeyIndex]] = []
        for link, start in results.links_with_starts():
            joined = stored_joins(link).get(name)
            if joined:
                self._indexes.append((link, start, joined.index))
        self._matches = self._matches_by_key("")
        wanted = self._matches_by_key(search) if search else self._matches
        self._keys = [key for key in wanted if len(self._matches[key]) > 1 or self._size(key) > 1]
        self._keys.sort(key=lambda key: (-len(self._matches[key]), self._matches[key][0]))
        self.matches = sum(len(self._matches[key]) for key in self._keys)

    def _matches_by_key(self, search: str) -> dict[int, list[int]]:
        """Their numbers, in order, by the hash of their key. It is the same in every link."""
        found: dict[int, list[int]] = {}
        for link, start, index in self._indexes:
            selection = self._results.select(outcome="matched", search=search).filter(receipt=link)
            matched = set(selection.aggregate(all=ArrayAgg("position", default=[]))["all"])
            for key, position in index.keys_of(matched):
                found.setdefault(key, []).append(start + position)
        return found

    def _size(self, key: int) -> int:
        """The last index holds all that the chain has read."""
        group = self._indexes[-1][2].group(key)
        return max(group.stop - group.start, len(self._matches[key]))

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, part: slice) -> list[Group]:
        """Each with its first few items. Matches come before others for a place."""
        wanted = {key: [*self._matches[key][:SHOWN], *self._first(key)] for key in self._keys[part]}
        found = self._results.at({number for numbers in wanted.values() for number in numbers})
        groups = []
        for key, numbers in wanted.items():
            current = [number for number in dict.fromkeys(numbers) if number in found]
            groups.append(self._group(key, [found[number] for number in sorted(current[:SHOWN])]))
        return groups

    def _first(self, key: int) -> Iterator[int]:
        for link, start, index in self._indexes:
            group = index.group(key)
            positions = index.positions(group.start, min(group.stop, group.start + 2 * SHOWN))
            # Past its own items, a retry's side holds those of the runs before it.
            yield from (start + position for position in positions if position < link.requested)

    def _group(self, key: int, members: list[Item]) -> Group:
        match = next(item for item in members if isinstance(item, Matched))
        judge = self._results.locate(match.position)[0].judge
        ours = judge.relations[self.name].ours
        value = ours.of(values_of(match, judge.fields), inputs_of(match, judge.contract.inputs))
        if match.erased_at:  # Its own side, which holds the index, is still to be erased.
            words = erased_words(match.erased_at)
        else:
            assert type(value) is tuple  # Or it would not be in the index.
            words = ours.describe(value)
        return Group(words, self._size(key), len(self._matches[key]), members)
