"""Why a rule gave its answer: the values that decided it, or those that left it unknown."""

from collections.abc import Iterable, Iterator
from itertools import islice

from scanloop.records.values import one_line, quote
from scanloop.rules.lists import ListFunction, inside
from scanloop.rules.nodes import (
    INPUTS,
    Arithmetic,
    Junction,
    Node,
    Reference,
    Scope,
    Unknown,
    undecided,
)

MAX_LENGTH = 400
MAX_ELEMENTS = 3


def evidence(node: Node, scope: Scope) -> str:
    return (
        one_line(_join("; ", _facts(node, scope)), MAX_LENGTH)
        or "the rule holds whatever the record says"
    )


def why_unknown(node: Node, scope: Scope) -> str:
    return one_line(_join(" and ", islice(_causes(node, scope, {}), 5)), MAX_LENGTH)


def _join(separator: str, parts: Iterable[str]) -> str:
    return separator.join(dict.fromkeys(parts))


def _written(reference: Reference) -> str:
    return reference.dotted if reference.frame == INPUTS else reference.name


def _facts(node: Node, scope: Scope) -> Iterator[str]:
    if isinstance(node, Reference):
        yield f"{_written(node)} = {quote(node.evaluate(scope))}"
    elif isinstance(node, ListFunction):
        yield from _list_facts(node, scope)
    else:
        operands = node.operands
        if isinstance(node, Junction):
            settling = node.op == "or"
            operands = [operand for operand in operands if operand.evaluate(scope) is settling][
                :1
            ] or operands
        for operand in operands:
            yield from _facts(operand, scope)


def _list_facts(node: ListFunction, scope: Scope) -> Iterator[str]:
    source, condition, expression = node.operands
    assert isinstance(source, Reference)
    result = node.evaluate(scope)
    elements = source.evaluate(scope)
    if type(result) is Unknown:
        yield f"{node.caption} is unknown"
    elif node.op not in ("any", "all"):
        yield f"{node.caption} = {quote(result)}"
    elif result is (node.op == "all"):
        yield f"{node.caption} = {quote(result)}, over {len(elements)}"
    else:
        deciding = 0
        for index, element in enumerate(elements):
            fact = ""
            with inside(scope, element):
                if condition.evaluate(scope) is True and expression.evaluate(scope) is result:
                    deciding += 1
                    if deciding <= MAX_ELEMENTS:
                        facts = _join(", ", [*_facts(condition, scope), *_facts(expression, scope)])
                        fact = f"{source.name}[{index}]: {facts}".removesuffix(": ")
            if fact:
                yield fact
        if deciding > MAX_ELEMENTS:
            yield f"and {deciding - MAX_ELEMENTS} more in {source.name}"


def _causes(node: Node, scope: Scope, places: dict[int, str]) -> Iterator[str]:
    """`node` is undecided. `places` names the list element that each frame holds."""
    if isinstance(node, Reference):
        yield f"{places.get(node.frame, '')}{_written(node)} is null"
    elif isinstance(node, ListFunction):
        yield from _list_causes(node, scope, places)
    else:
        culprits = [operand for operand in node.operands if undecided(operand.evaluate(scope))]
        for operand in culprits:
            yield from _causes(operand, scope, places)
        if culprits:
            return
        assert isinstance(node, Arithmetic)
        facts = _join(", ", _facts(node, scope))
        yield node.evaluate(scope).reason + (f" ({facts})" if facts else "")


def _list_causes(node: ListFunction, scope: Scope, places: dict[int, str]) -> list[str]:
    source, condition, expression = node.operands
    assert isinstance(source, Reference)
    elements = source.evaluate(scope)
    if elements is None:
        return list(_causes(source, scope, places))
    for index, element in enumerate(elements):
        place = {len(scope.frames): f"{places.get(source.frame, '')}{source.name}[{index}]."}
        with inside(scope, element):
            culprit = expression if condition.evaluate(scope) is True else condition
            if undecided(culprit.evaluate(scope)):
                return list(_causes(culprit, scope, places | place))
    return [f"{node.caption} has no elements to choose from"]
