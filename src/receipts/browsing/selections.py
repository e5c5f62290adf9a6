"""Which of a receipt's items are wanted, and in what order.

The table, its export, a proposal, REST and the agents' tools all ask through this, so each takes
exactly what another shows.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import Case, Count, F, QuerySet, When, Window

from receipts.browsing.columns import columns_of, named
from receipts.browsing.conditions import Condition, all_of
from receipts.items import ALWAYS_ROWS, Chosen
from receipts.results import Results
from scanloop.errors import Refusal

BORDERLINE = "borderline"  # It is asked for as an outcome is.
BY_ID = "id()"  # As a rule writes it, since a field may be called id.
MAX_CONDITIONS = 20
MAX_FIRST = 10_000


class Slice(NamedTuple):
    numbers: list[int]
    total: int


class Selection:
    """Raises Refusal. `first` keeps that many from the top, and `rows` only those numbers."""

    def __init__(
        self,
        results: Results,
        outcome: str | None = None,
        *,
        code: str | None = None,
        search: str = "",
        where: Sequence[str] = (),
        sort: str = "",
        first: int | None = None,
        rows: Collection[int] | None = None,
        unerased: bool = False,
    ) -> None:
        if len(where) > MAX_CONDITIONS:
            raise Refusal(f"Give at most {MAX_CONDITIONS} conditions.", "where")
        if first is not None and not 1 <= first <= MAX_FIRST:
            raise Refusal(f"Keep from 1 to {MAX_FIRST:,} rows.", "first")
        self.results = results
        self.outcome = outcome
        self.code = code
        self.search = search.replace("\0", "")
        self.columns = columns_of(results)
        self.conditions = [Condition.parse(one, self.columns) for one in dict.fromkeys(where)]
        self.sort = sort
        self.first = first
        self.rows = rows
        self._unerased = unerased or bool(self.conditions)  # An erased value is not null.
        self._order = self._ordering()

    def without_erased(self) -> "Selection":
        return Selection(
            self.results,
            self.outcome,
            code=self.code,
            search=self.search,
            where=list(map(str, self.conditions)),
            sort=self.sort,
            first=self.first,
            rows=self.rows,
            unerased=True,
        )

    @property
    def is_narrowed(self) -> bool:
        return bool(self.search or self.conditions or self.first or self.rows is not None)

    @property
    def is_sorted(self) -> bool:
        """Whether its order is other than that of the ID set."""
        return bool(self.sort or self.search)

    def _ordering(self) -> list[Any]:
        order: list[Any] = []
        if self.search:
            order.append(exact_first(self.search))
        if self.sort:
            name = self.sort.removeprefix("-")
            key = F("item_id") if name == BY_ID else named(self.columns, name, "sort").sort_key()
            order.append(
                key.asc(nulls_last=True) if name == self.sort else key.desc(nulls_last=True)
            )
        return [*order, "receipt_id", "position"]

    @cached_property
    def _passing(self) -> Chosen:
        is_borderline = self.outcome == BORDERLINE
        found = self.results.select(
            outcome=None if is_borderline else self.outcome,
            code=self.code,
            search=self.search,
            borderline=is_borderline,
        )
        if self.rows is not None:
            found = self.results.only(found, self.rows)
        if self._unerased:
            found = found.filter(erased_at=None)
        return found.filter(all_of(self.conditions)).order_by(*self._order)

    @cached_property
    def items(self) -> Chosen:
        """In order, with each item's number as `number`."""
        if self.first is None:
            return self._passing
        return self.results.only(self._passing, _numbers(self._passing[: self.first]))

    def numbers(self, start: int = 0, stop: int | None = None) -> Iterable[int]:
        """In order, from the `start`-th."""
        if self.is_sorted or self.outcome in ALWAYS_ROWS:
            return _numbers(self.items[start:stop])
        if self.outcome or self.is_narrowed or self.results.is_chain:
            return islice(self.results.numbers(self.items), start, stop)
        return range(self.results.counts.requested)[start:stop]

    def slice(self, start: int, stop: int) -> Slice:
        """One pass over the values both sorts and counts them."""
        if not self.is_narrowed:
            return Slice(list(self.numbers(start, stop)), self._stated_count())
        counted: Any = self.items.annotate(total=Window(Count("*")))
        rows = list(counted.values_list("number", "total")[start:stop])
        total = rows[0][1] if rows else self.items.count() if start else 0
        return Slice([number for number, _ in rows], total)

    def _stated_count(self) -> int:
        if self.code:
            return int(self.results.receipt.failures_by_code.get(self.code, 0))
        return int(getattr(self.results.counts, self.outcome or "requested"))

    @property
    def in_words(self) -> list[str]:
        """What narrows it, for a page other than its table."""
        words = [one.words for one in self.conditions]
        if self.search:
            words.append(f"holding “{self.search}”")
        if self.first:
            name = self.sort.removeprefix("-")
            end = "lowest" if name == self.sort else "highest"
            words.append(
                f"the {self.first:,} {end} by {name}" if name else f"the first {self.first:,}"
            )
        if self.rows:
            words.append(f"{len(self.rows):,} ticked")
        return words

    def described(self, *, with_values: bool) -> dict[str, str]:
        """For an export. The ledger gets no values."""
        where = [
            one.words if with_values else str(one._replace(text=one.text and "…"))
            for one in self.conditions
        ]
        given = {
            "q": self.search,
            "outcome": self.outcome,
            "cause": self.code,
            "where": ", ".join(where),
            "sort": self.sort,
            "first": self.first,
            "ticked rows": len(self.rows or ()),
        }
        return {key: str(value) for key, value in given.items() if value}


def exact_first(search: str) -> Case:
    """An order in which the item whose ID was searched for leads."""
    return Case(When(item_id=search, then=0), When(item_id__iexact=search, then=1), default=2)


def _numbers(found: QuerySet[Any]) -> list[int]:
    return list(found.values_list("number", flat=True))
