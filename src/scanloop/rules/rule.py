"""A checked rule, ready to judge records."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, Self

from scanloop.records.fields import Field, walk
from scanloop.records.numbers import shortest
from scanloop.records.values import Values
from scanloop.rules.checker import Checker
from scanloop.rules.evidence import evidence, why_unknown
from scanloop.rules.nodes import Clock, Constant, Node, Reference, Scope, descendants
from scanloop.rules.parser import parse

_COMPARING = {
    "=",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "in",
    "contains",
    "starts with",
    "ends with",
    "-",
    "/",
}


class Rule:
    """Raises Refusal if the text is not a well-typed condition over these fields and inputs."""

    def __init__(self, text: str, fields: Sequence[Field], inputs: Sequence[Field] = ()) -> None:
        checker = Checker(text, fields, inputs)
        self.root = checker.expect(parse(text), "boolean")
        self.reads = list(checker.reads)

    @classmethod
    def undecidable(cls, fields: Sequence[Field]) -> Self:
        """Stands in for a stored rule that cannot be read, and may have read any field."""
        rule = cls("true", fields)
        rule.root = Constant("boolean", "constant", (), None)
        rule.reads = [name for name, _ in walk(fields)]
        return rule

    def compared_with_themselves(self) -> list[str]:
        """The fields on both sides of a comparison whose sides are the same, as in doc != doc."""
        names = []
        for node in descendants(self.root):
            if node.op not in _COMPARING:
                continue
            others = map(_canonical, node.operands[1:])
            if _canonical(node.operands[0]) in others:
                names += [
                    one.dotted
                    for one in descendants(node.operands[0])
                    if isinstance(one, Reference)
                ]
        return list(dict.fromkeys(names))

    def decide(self, values: Values, inputs: Values, clock: Clock) -> tuple[bool | None, bool]:
        """The answer, which is None when unknown, and whether it is borderline."""
        scope = Scope([inputs, values], clock)
        answer = self.root.evaluate(scope)
        if type(answer) is not bool:
            answer = None
        if scope.ties is None:
            return answer, False
        flips = (
            _answer(self.root.evaluate(Scope([inputs, values], clock, tie))) for tie in scope.ties
        )
        return answer, any(flipped is not answer for flipped in flips)

    def evidence(self, values: Values, inputs: Values, clock: Clock) -> str:
        return evidence(self.root, Scope([inputs, values], clock))

    def why_unknown(self, values: Values, inputs: Values, clock: Clock) -> str:
        return why_unknown(self.root, Scope([inputs, values], clock))

    def canonical(self) -> list[Any]:
        """The rule as nested lists, free of its spacing, letter case and spelling of values."""
        return _canonical(self.root)


def _answer(value: object) -> bool | None:
    return value if type(value) is bool else None


def _canonical(node: Node) -> list[Any]:
    if isinstance(node, Reference):
        return ["field", node.frame, node.name]
    if not isinstance(node, Constant):
        return [node.op, *map(_canonical, node.operands)]
    if isinstance(node.value, timedelta):
        return [node.type, str(node.value // timedelta(microseconds=1))]
    return [node.type, shortest(node.value) if isinstance(node.value, Decimal) else node.value]
