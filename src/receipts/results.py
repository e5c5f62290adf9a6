"""What a scan found: one receipt's items, or those of a retry together with the runs before it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, groupby
from operator import itemgetter, or_
from typing import Any, cast

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When
from django.urls import reverse

from receipts import items
from receipts.models import Item as StoredItem
from receipts.models import Receipt
from scanloop.contracts.related.lists import Lookups, WithLists
from scanloop.contracts.summary import Summary
from scanloop.engine.receipt import Counts
from scanloop.records.fields import walk
from scanloop.records.jsondata import decode_stored
from scanloop.records.outcomes import Item, Matched

_BATCH = 2_000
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

    def select(
        self, *, outcome: str | None = None, code: str | None = None, search: str = ""
    ) -> QuerySet[StoredItem]:
        """In order, with each item's number as `number`."""
        current = Q(receipt=self.receipt)
        number: Any = F("position")
        if self.is_chain:
            current |= Q(receipt__in=self.links[:-1], outcome__in=_ANSWERED)
            number += Case(
                *(When(receipt=link, then=start) for link, start in self.links_with_starts())
            )
        found = (
            StoredItem.objects.filter(current)
            .annotate(number=number)
            .order_by("receipt_id", "position")
        )
        return items.narrowed(found, outcome=outcome, code=code, search=search)

    def fetch(self, selection: QuerySet[StoredItem]) -> list[Item]:
        return items.fetch(selection, position="number")

    def numbered_ids(self, selection: QuerySet[Any]) -> QuerySet[Any, tuple[int, str]]:
        return selection.values_list("number", "item_id")

    def numbered(self, numbers: Iterable[int]) -> Q:
        """The condition for the items that have these numbers."""
        positions: dict[Receipt, list[int]] = {}
        for number in numbers:
            link, position = self.locate(number)
            positions.setdefault(link, []).append(position)
        each = (Q(receipt=link, position__in=wanted) for link, wanted in positions.items())
        return reduce(or_, each, Q(position__in=[]))

    def at(self, numbers: Iterable[int]) -> dict[int, Item]:
        found = self.fetch(self.select().filter(self.numbered(numbers)))
        return {item.position: item for item in found}

    def in_order_of(self, numbers: Sequence[int]) -> Iterator[tuple[Receipt, Iterator[Item]]]:
        """As `by_link`, for any order. A receipt comes again whenever the order returns to it."""
        for link, run in groupby(self._located(numbers), itemgetter(0)):
            yield link, (item for _, item in run)

    def _located(self, numbers: Sequence[int]) -> Iterator[tuple[Receipt, Item]]:
        for start in range(0, len(numbers), _BATCH):
            batch = numbers[start : start + _BATCH]
            found = self.at(batch)
            for number in batch:
                link, found[number].position = self.locate(number)
                yield link, found[number]

    def starting_at(self, selection: QuerySet[StoredItem], number: int) -> QuerySet[StoredItem]:
        link, position = self.locate(number)
        later = self.links[self.links.index(link) + 1 :]
        return selection.filter(Q(receipt=link, position__gte=position) | Q(receipt__in=later))

    def by_link(self, selection: QuerySet[StoredItem]) -> Iterator[tuple[Receipt, Iterator[Item]]]:
        """Each receipt with the items that it holds, in order and with their positions there.

        In flat memory, with no transaction held.
        """
        for link in self.links:
            yield link, items.in_order(selection.filter(receipt=link))

    def stream(self, only_matches: bool = False) -> Iterator[tuple[Receipt, Item]]:
        """Every item, numbered, with the receipt that holds it. Call it inside a transaction."""
        for link, start in self.links_with_starts():
            for item in items.stream(link.pk, only_matches):
                if link is self.receipt or item.outcome in _ANSWERED:
                    item.position += start
                    yield link, item

    def stream_with_lists(
        self, lookups_of: Callable[[Receipt], Lookups]
    ) -> Iterator[tuple[Receipt, WithLists]]:
        """The same, with each item's typed values and related lists."""
        for link, start in self.links_with_starts():
            current = (
                item
                for item in items.stream(link.pk)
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

    @transaction.atomic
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
        for link, item in self.stream(only_matches=True):
            if link is self.receipt or all(
                self._types[link.pk].get(name) == own.get(name) for name in names
            ):
                summary.add(cast(Matched, item))
            else:
                partial = True
        return summary.document(partial)
