"""The typed tree of a rule, and how each node is evaluated.

`None` is SQL's null, and so also the unknown result of comparing with one. `Unknown` is a result
that could not be worked out, such as a division by zero. It spreads as null does, but `coalesce`
and `is null` cannot turn it into an answer: that would make a non-match out of an error.
"""

import operator
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal, Inexact
from typing import Any, Literal, NamedTuple

import msgspec

from scanloop.limits import MAX_PRODUCT_DIGITS, MAX_STEPS
from scanloop.records.numbers import EXACT, PRODUCT, QUOTIENT
from scanloop.records.values import Values

Type = Literal["text", "number", "boolean", "date", "datetime", "list", "duration"]
# Places in `Scope.frames`. The elements of the lists being walked follow them.
INPUTS = 0
RECORD = 1
# The key of a record's ID among its values. No field can have this name.
ID = "id()"


class Unknown(NamedTuple):
    reason: str


_OUT_OF_RANGE = Unknown("it computes a date outside the years 1 to 9999")


class Clock(NamedTuple):
    now: datetime
    today: date
    zone: tzinfo = UTC


class OutOfSteps(Exception):
    """The rule would take too long on one item."""


class Scope(msgspec.Struct, gc=False):
    frames: list[Values]
    clock: Clock
    flipped: "Node | None" = None  # The one comparison that treats equality the other way.
    ties: "dict[Node, None] | None" = None  # The ordering comparisons that met equal values.
    steps: float = MAX_STEPS  # How many are left.


def undecided(value: object) -> bool:
    return value is None or type(value) is Unknown


@dataclass(slots=True, eq=False)
class Node:
    type: Type
    op: str
    operands: Sequence["Node"]

    def evaluate(self, scope: Scope) -> Any:
        raise NotImplementedError


@dataclass(slots=True, eq=False)
class Constant(Node):
    value: Any

    def evaluate(self, scope: Scope) -> Any:
        return self.value


@dataclass(slots=True, eq=False)
class Parameter(Node):
    """`param.NAME`, with the value that this run has for it."""

    name: str
    value: Any

    def evaluate(self, scope: Scope) -> Any:
        return self.value


@dataclass(slots=True, eq=False)
class Present(Node):
    """`today` or `now`."""

    def evaluate(self, scope: Scope) -> Any:
        return scope.clock.today if self.op == "today" else scope.clock.now


@dataclass(slots=True, eq=False)
class Reference(Node):
    frame: int
    name: str
    dotted: str

    def evaluate(self, scope: Scope) -> Any:
        return scope.frames[self.frame][self.name]


def composed(text: str) -> str:
    """An accented letter has two encodings that look the same.

    One must not be a silent non-match for the other.
    """
    return unicodedata.normalize("NFC", text)


@dataclass(slots=True, eq=False)
class TextReference(Reference):
    def evaluate(self, scope: Scope) -> Any:
        text = scope.frames[self.frame][self.name]
        return text if text is None or text.isascii() else composed(text)


@dataclass(slots=True, eq=False)
class Junction(Node):
    """`and` or `or`, over any number of conditions."""

    def evaluate(self, scope: Scope) -> Any:
        settling = self.op == "or"
        result: Any = not settling
        for operand in self.operands:
            value = operand.evaluate(scope)
            if value is settling:
                return settling
            if type(value) is not bool and type(result) is not Unknown:
                result = value
        return result


ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(slots=True, eq=False)
class Ordering(Node):
    def evaluate(self, scope: Scope) -> Any:
        left = self.operands[0].evaluate(scope)
        right = self.operands[1].evaluate(scope)
        if type(right) is Unknown:
            return right
        if left is None or type(left) is Unknown:
            return left
        if right is None:
            return None
        if left != right:
            return ORDERINGS[self.op](left, right)
        if scope.ties is None:
            scope.ties = {}
        scope.ties[self] = None
        return ("=" in self.op) != (scope.flipped is self)


@dataclass(slots=True, eq=False)
class Function(Node):
    """Anything whose result is null when one of its operands is."""

    apply: Callable[..., Any]

    def evaluate(self, scope: Scope) -> Any:
        values = []
        has_null = False
        for operand in self.operands:
            value = operand.evaluate(scope)
            if value is None:
                has_null = True
            elif type(value) is Unknown:
                return value
            values.append(value)
        return None if has_null else self.apply(*values)


class Equality(Function):
    """The commonest function, with its two operands unrolled."""

    def evaluate(self, scope: Scope) -> Any:
        left = self.operands[0].evaluate(scope)
        right = self.operands[1].evaluate(scope)
        if type(left) is Unknown or type(right) is Unknown:
            return left if type(left) is Unknown else right
        return None if left is None or right is None else self.apply(left, right)


@dataclass(slots=True, eq=False)
class Membership(Node):
    """`x in (...)`. Fixed choices are looked up in a set, and the rest are compared in turn."""

    fixed: frozenset[Any] = field(init=False)
    computed: list[Node] = field(init=False)

    def __post_init__(self) -> None:
        self.fixed = frozenset(
            choice.value for choice in self.operands[1:] if isinstance(choice, Constant)
        )
        self.computed = [choice for choice in self.operands[1:] if not isinstance(choice, Constant)]

    def evaluate(self, scope: Scope) -> Any:
        value = self.operands[0].evaluate(scope)
        if type(value) is Unknown:
            return value
        if value in self.fixed:
            return True
        result: Any = None if value is None else False
        for choice in self.computed:
            other = choice.evaluate(scope)
            if not undecided(other) and other == value:
                return True
            if undecided(other) and type(result) is not Unknown:
                result = other
        return result


def _divide(left: Decimal, right: Decimal) -> Decimal | Unknown:
    return QUOTIENT.divide(left, right) if right else Unknown("it divides by zero")


EXACTLY: dict[str, Callable[[Any, Any], Any]] = {
    "+": EXACT.add,
    "-": EXACT.subtract,
    "*": PRODUCT.multiply,
    "/": _divide,
}


@dataclass(slots=True, eq=False)
class Arithmetic(Node):
    """A chain such as `a + b - c`, left to right. `op` holds its signs, in order."""

    def evaluate(self, scope: Scope) -> Any:
        result = self.operands[0].evaluate(scope)
        for sign, operand in zip(self.op, self.operands[1:], strict=True):
            if type(result) is Unknown:
                break
            value = operand.evaluate(scope)
            if undecided(value):
                result = value
            elif result is not None and self.type == "number":
                try:
                    result = EXACTLY[sign](result, value)
                except Inexact:
                    result = Unknown(
                        f"it computes a number past the limit of {MAX_PRODUCT_DIGITS:,} digits"
                    )
            elif result is not None:
                try:
                    result = result + value if sign == "+" else result - value
                except OverflowError:
                    result = _OUT_OF_RANGE
        return result


@dataclass(slots=True, eq=False)
class NullTest(Node):
    def evaluate(self, scope: Scope) -> Any:
        value = self.operands[0].evaluate(scope)
        return value if type(value) is Unknown else value is None


@dataclass(slots=True, eq=False)
class Coalesce(Node):
    def evaluate(self, scope: Scope) -> Any:
        for operand in self.operands:
            value = operand.evaluate(scope)
            if value is not None:
                return value
        return None


@dataclass(slots=True, eq=False)
class Choice(Node):
    """`if(condition, one, other)`. Only the chosen value is worked out."""

    def evaluate(self, scope: Scope) -> Any:
        condition, one, other = self.operands
        holds = condition.evaluate(scope)
        if undecided(holds):
            return holds
        return (one if holds else other).evaluate(scope)


@dataclass(slots=True, eq=False)
class Local(Node):
    """A datetime in the contract's zone, for a function to take apart."""

    def evaluate(self, scope: Scope) -> Any:
        moment = self.operands[0].evaluate(scope)
        if undecided(moment):
            return moment
        try:
            return moment.astimezone(scope.clock.zone)
        except OverflowError:
            return _OUT_OF_RANGE


def descendants(node: Node) -> Iterator[Node]:
    """The node itself, and all below it."""
    yield node
    for operand in node.operands:
        yield from descendants(operand)


def fixed_value(node: Node, scope: Scope) -> Any:
    """What it is for every record. None if it reads a field, or cannot be worked out."""
    if any(isinstance(one, Reference) for one in descendants(node)):
        return None
    value = node.evaluate(scope)
    return None if undecided(value) else value
