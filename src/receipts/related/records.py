"""The records that a receipt read for one related list, by state and in pages."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from django.db.models import Q

from receipts import items
from receipts.items import Chosen
from receipts.models import Receipt
from receipts.related.stored import unrelated_positions
from scanloop.contracts.contract import OWN
from scanloop.errors import Refusal, shown, suggest
from scanloop.records.outcomes import Item, record_document

State = Literal["read", "unrelated", "absent", "failed", "not_scanned"]
STATES: dict[State, str] = {
    "read": "Read",
    "unrelated": "Unrelated",
    "absent": "Absent",
    "failed": "Failed",
    "not_scanned": "Not scanned",
}
_STORED_AS = {
    "read": Q(outcome="not_matched", missing=False),
    "absent": Q(outcome="not_matched", missing=True),
    "failed": Q(outcome="failed"),
    "not_scanned": Q(outcome="not_scanned"),
}
_BATCH = 2_000


class NoSuchList(Refusal):
    pass


class AtPositions:
    """Some of a side's records, in the order given. They are fetched as they are sliced."""

    def __init__(self, side: Receipt, positions: Sequence[int]) -> None:
        self._side = side
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, part: slice) -> list[Item]:
        wanted = self._positions[part]
        found = {item.position: item for item in items.at(self._side.pk, wanted)}
        return [found[position] for position in wanted]

    def __iter__(self) -> Iterator[Item]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    def starting_at(self, position: int, count: int) -> list[Item]:
        """The positions must be in order."""
        start = bisect_left(self._positions, position)
        return self[start : start + count]


class _Queried:
    """The same, for those that the database can pick."""

    def __init__(self, side: Receipt, chosen: Chosen, count: int | None) -> None:
        self._side = side
        self._chosen = chosen
        self._count = count

    def __len__(self) -> int:
        if self._count is None:
            self._count = self._chosen.count()
        return self._count

    def __getitem__(self, part: slice) -> list[Item]:
        positions = islice(self._chosen.positions(self._side), part.start, part.stop)
        return list(items.at(self._side.pk, positions))

    def __iter__(self) -> Iterator[Item]:
        return items.in_order(self._side, self._chosen)

    def starting_at(self, position: int, count: int) -> list[Item]:
        positions = islice(self._chosen.positions(self._side, position), count)
        return list(items.at(self._side.pk, positions))


Records = AtPositions | _Queried


class RecordList:
    """`name` is that of a related list, or OWN for the scan's own records. Raises NoSuchList.

    A retry's lists hold all that its chain has read.
    """

    def __init__(self, receipt: Receipt, name: str) -> None:
        names = receipt.contract.related
        if not (name in names or (names and name == OWN)):
            advice = suggest(name, names) if names else "Its contract has none."
            raise NoSuchList(f"The receipt has no related list {shown(name)}. {advice}", "name")
        self.receipt = receipt
        self.name = name
        self.relation = receipt.judge.relations.get(name)
        self.side = receipt.sides[self.relation.side if self.relation else OWN]
        self.tool = self.side.tool_name
        self.fields = self.side.judge.fields

    @cached_property
    def counts(self) -> dict[State, int]:
        """The unrelated are among the read. They are left out if nothing was related to them."""
        side = self.side
        absent = 0 if side.judge.contract.not_found == "fail" else side.not_found
        counts: dict[State, int] = {"read": side.not_matched - absent}
        unrelated = self.receipt.related.get(self.name, {}).get("unrelated")
        if unrelated is not None:
            counts["unrelated"] = unrelated
        return counts | {"absent": absent, "failed": side.failed, "not_scanned": side.not_scanned}

    @cached_property
    def _unrelated(self) -> Sequence[int]:
        return unrelated_positions(self.receipt, self.name)

    def is_unrelated(self, position: int) -> bool:
        place = bisect_left(self._unrelated, position)
        return place < len(self._unrelated) and self._unrelated[place] == position

    def select(self, state: State | None = None, search: str = "") -> Records:
        """In the order in which the side holds them."""
        if state == "unrelated":
            return self.among(self._unrelated, search)
        if not (state or search):
            return AtPositions(self.side, range(self.side.requested))
        found = items.select([self.side.pk], search=search).filter(
            _STORED_AS[state] if state else Q()
        )
        return _Queried(self.side, found, self.counts[state] if state and not search else None)

    def among(self, positions: Sequence[int], search: str = "") -> AtPositions:
        if search:
            found = set(
                items.select([self.side.pk], search=search).values_list("position", flat=True)
            )
            positions = [position for position in positions if position in found]
        return AtPositions(self.side, positions)

    def document(self, item: Item) -> dict[str, Any]:
        return record_document(self.tool, item, unrelated=self.is_unrelated(item.position))


def record_page(
    receipt: Receipt, name: str, state: State | None, start: int, limit: int
) -> dict[str, Any]:
    """Shaped as a page of items is. Raises NoSuchList."""
    records = RecordList(receipt, name)
    found = records.select(state).starting_at(start, limit + 1)
    return {
        "items": [records.document(item) for item in found[:limit]],
        "next_cursor": str(found[limit].position) if len(found) > limit else None,
    }
