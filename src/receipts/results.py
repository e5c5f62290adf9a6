"""What a scan found: one receipt's items, or those of a retry together with the runs before it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from itertools import accumulate, groupby
from operator import itemgetter, or_
from typing import Any, cast

from django.db.models import Case, F, Q, QuerySet, When
from django.urls import reverse

from receipts import items
from receipts.items import Chosen
from receipts.models import BLOCK, Receipt
from scanloop.contracts.related.lists import Lookups, WithLists
from scanloop.contracts.summary import Summary
from scanloop.engine.receipt import Counts
from scanloop.records.fields import walk
from scanloop.records.jsondata import decode_stored
from scanloop.records.outcomes import Item, Matched
from scanloop.records.paging import pages_of

_BATCH = 20_000
_ANSWERED = ("matched", "not_matched")


class Results:
    """Each ID once, by its latest outcome.

    A retry takes over all that had failed or was not scanned.

    The items that it gives are numbered through the whole chain: the first run's positions, and
    then each retry's. With no retry, or without `chain`, those numbers are the receipt's own
    positions.
    """

    def __init__(self, receipt: Receipt, chain: bool = True) -> None:
        self.receipt = receipt
        self.links = receipt.chain() if chain else [receipt]
        self._starts = [0, *accumulate(link.requested for link in self.links[:-1])]

    @property
    def is_chain(self) -> bool:
        return len(self.links) > 1

    @property
    def leaves_out_earlier(self) -> bool:
        return self.receipt.retry_of_id is not None and not self.is_chain

    @property
    def counts(self) -> Counts:
        return self.receipt.combined if self.is_chain else self.receipt.counts

    def select(self, **which: Any) -> Chosen:
        """In order, with each item's number as `number`. It takes what `items.select` does."""
        found = items.select([link.pk for link in self.links], **which)
        number: Any = F("position")
        if self.is_chain:
            found = found.filter(Q(receipt=self.receipt) | Q(outcome__in=_ANSWERED))
            number += Case(
                *(When(receipt=link, then=start) for link, start in self.links_with_starts())
            )
        return found.annotate(number=number).order_by("receipt_id", "position")

    def numbered_ids(self, chosen: Chosen) -> QuerySet[Any, tuple[int, str]]:
        return chosen.values_list("number", "item_id")

    def only(self, chosen: Chosen, numbers: Iterable[int]) -> Chosen:
        by_link = self._positions(numbers)
        each = (Q(receipt=link, position__in=wanted) for link, wanted in by_link.items())
        blocks = {one // BLOCK for wanted in by_link.values() for one in wanted}
        return chosen.filter(reduce(or_, each, Q(position__in=[]))).in_blocks(blocks)

    def _positions(self, numbers: Iterable[int]) -> dict[Receipt, list[int]]:
        positions: dict[Receipt, list[int]] = {}
        for number in numbers:
            link, position = self.locate(number)
            positions.setdefault(link, []).append(position)
        return positions

    def numbers(self, chosen: Chosen, first: int = 0) -> Iterator[int]:
        """From the number `first` on, in the order of the set. It looks no further than it must."""
        for link, start in self.links_with_starts():
            for position in chosen.positions(link, max(0, first - start)):
                yield start + position

    def _unordered(self, numbers: Iterable[int]) -> Iterator[Item]:
        starts = dict(self.links_with_starts())
        for link, positions in self._positions(numbers).items():
            for item in items.at(link.pk, positions):
                if link is self.receipt or item.outcome in _ANSWERED:
                    item.position += starts[link]
                    yield item

    def at(self, numbers: Iterable[int]) -> dict[int, Item]:
        return {item.position: item for item in self._unordered(numbers)}

    def each(self, numbers: Iterable[int]) -> Iterator[Item]:
        """In the order given, and in flat memory."""
        for page in pages_of(numbers, _BATCH):
            yield from self._in_order_of(page)

    def _in_order_of(self, numbers: list[int]) -> Iterator[Item]:
        found = self._if_small(numbers)
        if found is not None:
            yield from (found.pop(number) for number in numbers if number in found)
            return
        for part in pages_of(numbers, max(1, len(numbers) // 16)):
            yield from self._in_order_of(part)

    def _if_small(self, numbers: list[int]) -> dict[int, Item] | None:
        found = {}
        size = 0
        for item in self._unordered(numbers):
            if size > items.MAX_BYTES:
                return None
            found[item.position] = item
            size += items.size_of(item)
        return found

    def fetch(self, chosen: Chosen) -> Iterator[Item]:
        return self.each(chosen.values_list("number", flat=True))

    def with_id(self, item_id: str) -> tuple[Receipt, Item] | None:
        """Its latest outcome, with the receipt that holds it and its position there."""
        found = items.with_id(item_id, [link.pk for link in self.links])
        return next(((link, found[link.pk]) for link in self.links[::-1] if link.pk in found), None)

    def by_link(self, numbers: Iterable[int]) -> Iterator[tuple[Receipt, Iterator[Item]]]:
        """Each receipt with the items that it holds, and their positions there.

        A receipt comes again whenever the order returns to it.
        """
        for link, run in groupby(map(self._located, self.each(numbers)), itemgetter(0)):
            yield link, (item for _, item in run)

    def _located(self, item: Item) -> tuple[Receipt, Item]:
        link, item.position = self.locate(item.position)
        return link, item

    def matches(self) -> Iterator[tuple[Receipt, Item]]:
        """Numbered, each with the receipt that holds it."""
        for link, start in self.links_with_starts():
            for item in items.in_order(link, link.rows.filter(outcome="matched")):
                item.position += start
                yield link, item

    def stream_with_lists(
        self, lookups_of: Callable[[Receipt], Lookups]
    ) -> Iterator[tuple[Receipt, WithLists]]:
        """Every item, numbered, with its typed values and related lists."""
        for link, start in self.links_with_starts():
            current = (
                item
                for item in items.every(link)
                if link is self.receipt or item.outcome in _ANSWERED
            )
            for one in lookups_of(link).each(current):
                one.item.position += start
                yield link, one

    def locate(self, number: int) -> tuple[Receipt, int]:
        """The receipt that holds an item, and its position there."""
        index = max(0, bisect_right(self._starts, number) - 1)
        return self.links[index], number - self._starts[index]

    def url_of(self, number: int, page: str = "item") -> str:
        link, position = self.locate(number)
        return reverse(page, args=[link.public_id, position])

    def reads_alike(self, link: Receipt) -> bool:
        """Whether its values have this receipt's types.

        A retry takes the tool's newest version, which may differ.
        """
        return self._types[link.pk] == self._types[self.receipt.pk]

    def links_that_share(self, name: str) -> tuple[int, ...] | None:
        """The keys of those in which a field has the type that it has here. None for all."""
        own = self._types[self.receipt.pk][name]
        if all(types.get(name, own) == own for types in self._types.values()):
            return None
        return tuple(pk for pk, types in self._types.items() if types.get(name) == own)

    @cached_property
    def _types(self) -> dict[int, dict[str, str]]:
        return {
            link.pk: {name: field.type for name, field in walk(link.judge.fields)}
            for link in self.links
        }

    def links_with_starts(self) -> Iterator[tuple[Receipt, int]]:
        return zip(self.links, self._starts, strict=True)

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        if not self.is_chain:
            return self.receipt.findings.summary
        if self.receipt.format == 1:  # It was sealed with only its own.
            return self.summarise()
        stored = self.receipt.chain_summary_json
        return decode_stored(stored) if stored else None

    def summarise(self) -> dict[str, Any] | None:
        """From the items.

        Matches whose values have other types are left out, which makes it partial.
        """
        judge = self.receipt.judge
        if judge.contract.summary is None:
            return None
        summary = Summary(judge.contract.summary, judge.fields, judge.contract.inputs)
        names = judge.contract.summary.names()
        own = self._types[self.receipt.pk]
        partial = not self.counts.covered
        for link, item in self.matches():
            if link is self.receipt or all(
                self._types[link.pk].get(name) == own.get(name) for name in names
            ):
                summary.add(cast(Matched, item))
            else:
                partial = True
        return summary.document(partial)
