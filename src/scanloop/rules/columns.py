"""Applying a rule to many records at once, a column at a time.

This only picks out the records for which the rule is plainly false, which is nearly all of them.
Whatever is true, null, unknown or a tie is left to `Rule.decide`, which alone says what those mean.
"""

import operator
from collections.abc import Iterable, Mapping, Sequence
from decimal import Inexact
from itertools import compress, repeat
from typing import Any

from scanloop.rules import nodes
from scanloop.rules.nodes import Clock, Node, Scope, Unknown

# For each of `Scope.frames`: by name, the value of each record.
Frames = Sequence[Mapping[str, Sequence[Any]]]


class _NotPlain(Exception):
    """Some record has to be decided alone, and it is not known which."""


def in_doubt(root: Node, frames: Frames, count: int, clock: Clock) -> Iterable[int]:
    """The indexes of the records for which the rule may be other than false, or borderline."""
    table = _Table(frames, clock)
    with_nulls: set[int] = set()
    for node in nodes.descendants(root):
        if isinstance(node, nodes.Reference):
            with_nulls.update(_nulls_in(frames[node.frame][node.name]))
    rows: Sequence[int] = range(count)
    if with_nulls:
        rows = [row for row in rows if row not in with_nulls]
    try:
        return {*table.where(root, rows), *table.ties, *with_nulls}
    except _NotPlain:
        return range(count)


def _nulls_in(column: Sequence[Any]) -> Iterable[int]:
    return compress(range(len(column)), map(operator.is_, column, repeat(None)))


class _Table:
    """`rows` are always the indexes of records in which the rule reads no null."""

    def __init__(self, frames: Frames, clock: Clock) -> None:
        self._frames = frames
        self._scope = Scope([], clock)
        self.ties: set[int] = set()

    def where(self, node: Node, rows: Sequence[int]) -> Sequence[int]:
        """Those for which a condition is true. An operand sees only those that are still open."""
        if not isinstance(node, nodes.Junction):
            return list(compress(rows, self._values(node, rows)))
        if node.op == "and":
            for operand in node.operands:
                rows = self.where(operand, rows)
            return rows
        found: set[int] = set()
        for operand in node.operands:
            found.update(self.where(operand, [row for row in rows if row not in found]))
        return sorted(found)

    def _values(self, node: Node, rows: Sequence[int]) -> Sequence[Any]:
        """None of them is null or unknown."""
        match node:
            case nodes.Constant() | nodes.Parameter() | nodes.Present():
                return _decided([node.evaluate(self._scope)]) * len(rows)
            case nodes.Reference():
                return self._read(node, rows)
            case nodes.Junction():
                return list(map(set(self.where(node, rows)).__contains__, rows))
            case nodes.Ordering():
                left, right = self._operands(node, rows)
                self.ties.update(compress(rows, map(operator.eq, left, right)))
                return list(map(nodes.ORDERINGS[node.op], left, right))
            case nodes.Function():
                return _decided(list(map(node.apply, *self._operands(node, rows))))
            case nodes.Membership(computed=[]):
                return list(map(node.fixed.__contains__, self._values(node.operands[0], rows)))
            case nodes.Arithmetic():
                return self._worked_out(node, rows)
            case nodes.NullTest():
                return [False] * len(self._values(node.operands[0], rows))
            case nodes.Coalesce():
                return self._values(node.operands[0], rows)
        raise _NotPlain

    def _operands(self, node: Node, rows: Sequence[int]) -> list[Sequence[Any]]:
        return [self._values(operand, rows) for operand in node.operands]

    def _read(self, node: nodes.Reference, rows: Sequence[int]) -> Sequence[Any]:
        column = self._frames[node.frame][node.name]
        if len(rows) < len(column):
            column = list(map(column.__getitem__, rows))
        if isinstance(node, nodes.TextReference) and not all(map(str.isascii, column)):
            return list(map(nodes.composed, column))
        return column

    def _worked_out(self, node: nodes.Arithmetic, rows: Sequence[int]) -> Sequence[Any]:
        signs = nodes.EXACTLY if node.type == "number" else {"+": operator.add, "-": operator.sub}
        result, *others = self._operands(node, rows)
        try:
            for sign, column in zip(node.op, others, strict=True):
                result = _decided(list(map(signs[sign], result, column)))
        except (Inexact, OverflowError):
            raise _NotPlain from None
        return result


def _decided(values: list[Any]) -> list[Any]:
    if not {type(None), Unknown}.isdisjoint(map(type, values)):
        raise _NotPlain
    return values
