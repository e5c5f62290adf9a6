"""The conditions that narrow a table, written as in `total>=1000` or `shipped is null`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

from django.db.models import Q, lookups

from receipts.browsing.columns import Column, named
from scanloop.errors import Refusal
from scanloop.records.values import one_line

IS_NULL = " is null"
IS_NOT_NULL = " is not null"
OPERATORS = {
    "=": "is",
    "!=": "is not",
    "~": "contains",
    ">=": "is at least",
    "<=": "is at most",
    ">": "is above",
    "<": "is below",
    IS_NULL: "is null",
    IS_NOT_NULL: "is not null",
}
_LOOKUPS: dict[str, Any] = {
    "=": lookups.Exact,
    "~": lookups.IContains,
    ">=": lookups.GreaterThanOrEqual,
    "<=": lookups.LessThanOrEqual,
    ">": lookups.GreaterThan,
    "<": lookups.LessThan,
}
_WRITTEN = re.compile(r"([\w.]+)(?:([!<>]?=|[~<>])(.*)|( is (?:not )?null))", re.DOTALL)


class Condition(NamedTuple):
    column: Column
    operator: str
    text: str = ""

    @classmethod
    def parse(cls, written: str, columns: dict[str, Column]) -> Self:
        found = _WRITTEN.fullmatch(written)
        if not found:
            raise Refusal(
                f"{one_line(written, 80)!r} is not a condition. "
                "Write one such as total>=1000, region=North or shipped is null.",
                "where",
            )
        condition = cls(named(columns, found[1], "where"), found[2] or found[4], found[3] or "")
        condition.test()
        return condition

    def __str__(self) -> str:
        return f"{self.column.name}{self.operator}{self.text}"

    @property
    def words(self) -> str:
        subject = f"{self.column.name} {OPERATORS[self.operator]}"
        if self.operator in (IS_NULL, IS_NOT_NULL):
            return subject
        return f"{subject} {one_line(self.text, 60) or 'empty text'}"

    def test(self) -> Q:
        """Raises Refusal."""
        column = self.column
        if self.operator in (IS_NULL, IS_NOT_NULL):
            return Q(lookups.IsNull(column.value(), self.operator == IS_NULL))
        if self.operator == "~" and column.type != "text":
            raise Refusal(f"{column.name} is not text, so it cannot contain anything.", "where")
        other = column.read(self.text)
        if self.operator == "!=":
            is_null = Q(lookups.IsNull(column.value(), True))
            return ~Q(lookups.Exact(column.value(), other)) | is_null
        return Q(_LOOKUPS[self.operator](column.value(), other))


def all_of(conditions: Iterable[Condition]) -> Q:
    """Several `=` on one field mean any of those values."""
    tests = []
    choices = defaultdict(list)
    for condition in conditions:
        if condition.operator == "=":
            choices[condition.column.name].append(condition.test())
        else:
            tests.append(condition.test())
    return Q(*tests, *(reduce(or_, alike) for alike in choices.values()))
