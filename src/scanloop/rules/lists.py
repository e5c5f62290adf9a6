"""List functions. Unlike SQL's aggregates, they never skip an element that they cannot judge."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from typing import Any

from scanloop.records.numbers import EXACT
from scanloop.records.values import Values
from scanloop.rules.nodes import Node, Scope, Unknown, undecided

UNJUDGED = Unknown("a list holds an element that cannot be judged")
_SETTLED_BY = {"any": True, "all": False}
_RESULTS: dict[str, Callable[[list[Any]], Any]] = {
    "any": lambda values: False,
    "all": lambda values: True,
    "count": lambda values: Decimal(len(values)),
    "count distinct": lambda values: Decimal(len(set(values))),
    "sum": lambda values: reduce(EXACT.add, values, Decimal(0)),
    "min": lambda values: min(values, default=None),
    "max": lambda values: max(values, default=None),
}


@dataclass(slots=True, eq=False)
class ListFunction(Node):
    """`op(value from list where condition)`.

    Its operands are the list, the condition and the value. A condition or value that the rule
    leaves out is the constant true.
    """

    caption: str

    def evaluate(self, scope: Scope) -> Any:
        source, condition, expression = self.operands
        elements = source.evaluate(scope)
        if elements is None:
            return UNJUDGED
        settling = _SETTLED_BY.get(self.op)
        values = []
        judged_all = True
        frames = scope.frames
        for element in elements:
            frames.append(element)
            chosen = condition.evaluate(scope)
            value = expression.evaluate(scope) if chosen is True else None
            frames.pop()
            if chosen is False:
                continue
            if undecided(value):
                judged_all = False
            elif value is settling:
                return settling
            else:
                values.append(value)
        return _RESULTS[self.op](values) if judged_all else UNJUDGED


@contextmanager
def inside(scope: Scope, element: Values) -> Iterator[None]:
    scope.frames.append(element)
    try:
        yield
    finally:
        scope.frames.pop()
