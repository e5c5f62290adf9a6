"""Totals, groups and a top list over the matches."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import msgspec

from scanloop.contracts.contract import SummaryRequest
from scanloop.errors import Refusal, suggest
from scanloop.records.fields import Field
from scanloop.records.numbers import EXACT, plain
from scanloop.records.outcomes import Matched
from scanloop.records.values import Values, restore

TOP = 20
MAX_GROUPS = 1_000


def check_summary(
    request: SummaryRequest | None, fields: Sequence[Field], inputs: Sequence[Field]
) -> list[str]:
    """Gives the tool's fields that the summary reads."""
    if request is None:
        return []
    types = {field.name: field.type for field in fields if field.type != "list"}
    types |= {f"input.{field.name}": field.type for field in inputs if field.type != "list"}
    numbers = [name for name, kind in types.items() if kind == "number"]
    for name in request.totals:
        if name not in numbers:
            raise Refusal(
                f"{name!r:.80} is not a number field of the record. {suggest(name, numbers)}",
                "summary.totals",
            )
    order_by = request.order_by
    if order_by:
        order_by = order_by.removeprefix("-")
    for key, given in (("group_by", request.group_by), ("order_by", order_by)):
        if given is not None and given not in types:
            raise Refusal(
                f"{given!r:.80} is not a single field of the record. {suggest(given, types)}",
                f"summary.{key}",
            )
    return [name for name in request.names() if not name.startswith("input.")]


def _written(value: object) -> Any:
    return plain(value) if isinstance(value, Decimal) else msgspec.to_builtins(value)


@dataclass
class _Group:
    count: int = 0
    totals: dict[str, Decimal] = field(default_factory=dict)

    def add(self, amounts: dict[str, Decimal]) -> None:
        self.count += 1
        for name, amount in amounts.items():
            self.totals[name] = EXACT.add(self.totals.get(name, 0), amount)


class Summary:
    def __init__(
        self, request: SummaryRequest, fields: Sequence[Field], inputs: Sequence[Field]
    ) -> None:
        self._request = request
        self._inputs = inputs
        self._fields = [field for field in fields if field.name in request.names()]
        self._summed = request.totals
        self._group_by = request.group_by
        self._order = (request.order_by or "").removeprefix("-")
        self._everything = _Group()
        self._groups: defaultdict[Any, _Group] = defaultdict(_Group)
        self._blank: Counter[str] = Counter()
        self._top: list[tuple[Any, Matched]] = []
        self._lacks_some = False

    def add(self, item: Matched) -> None:
        if item.erased_at:
            self._lacks_some = True
            return
        values: Values = restore(item.values or "{}", self._fields)
        if item.inputs:
            values |= {
                f"input.{name}": value for name, value in restore(item.inputs, self._inputs).items()
            }
        amounts = {}
        for name in self._summed:
            if values.get(name) is None:
                self._blank[name] += 1
            else:
                amounts[name] = values[name]
        self._everything.add(amounts)
        if self._group_by:
            self._groups[values.get(self._group_by)].add(amounts)
        if values.get(self._order) is not None:
            self._top.append((values[self._order], item))
            if len(self._top) > 50 * TOP:
                self._top = self._best()

    def _best(self) -> list[tuple[Any, Matched]]:
        pick = heapq.nlargest if self._request.order_by != self._order else heapq.nsmallest
        return pick(TOP, self._top, key=lambda pair: pair[0])

    def _totals(self, group: _Group) -> dict[str, str]:
        return {name: plain(group.totals.get(name, Decimal(0))) for name in self._request.totals}

    def document(self, partial: bool) -> dict[str, Any]:
        first = next(iter(self._request.totals), "")
        largest = heapq.nlargest(
            MAX_GROUPS,
            self._groups.items(),
            key=lambda pair: (pair[1].totals.get(first, 0), pair[1].count),
        )
        return {
            "partial": partial or self._lacks_some,
            "totals": self._totals(self._everything),
            "nulls": dict(self._blank),
            "groups": [
                {"value": _written(value), "count": group.count, "totals": self._totals(group)}
                for value, group in largest
            ],
            "groups_omitted": len(self._groups) - len(largest),
            "top": [
                {"item_id": item.item_id, "label": item.label, "value": _written(value)}
                for value, item in self._best()
            ],
        }
