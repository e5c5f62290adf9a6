"""Templates that only substitute.

Filling is one pass, so a value that looks like a placeholder stays a value.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from scanloop.contracts.judge import Judge
from scanloop.errors import Problems, suggest
from scanloop.records.outcomes import Matched, source_ref

# Doubled braces stand for single ones.
# Secrets are not placeholders here: they are filled in only when sending.
PLACEHOLDER = re.compile(r"\{(\{[\w.]+\})\}|\{(?!secret\.)([\w.]+)\}", re.ASCII)
# Not a bare { id } inside longer text, which GraphQL has.
_NEAR_MISS = re.compile(
    r"\{\s*(values|inputs|param)\.[^{}]*\}|\{\{\s*(id|evidence|source_ref)\b[^{}]*\}\}|^\{\s*id\s*\}$"
)


OF_A_GROUP = ["items", "count"]


class HeldBack(Exception):
    """Why no payload can be made for one item."""


def names_for(judge: Judge) -> list[str]:
    values = [f"values.{field.name}" for field in judge.fields if field.type != "list"]
    inputs = [f"inputs.{field.name}" for field in judge.contract.inputs if field.type != "list"]
    parameters = [f"param.{one.name}" for one in judge.contract.parameters]
    return ["id", *values, *inputs, *parameters, "evidence", "source_ref"]


def names_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for _, name in PLACEHOLDER.findall(text) if name}


def check_names(texts: Iterable[str], known: list[str], whose: str, key: str) -> None:
    """Its refusal names every one that is wrong."""
    problems = Problems()
    for text in texts:
        for stray in _NEAR_MISS.finditer(PLACEHOLDER.sub("x", text)):
            advice = "Write only a name in single braces, such as {id}."
            problems.add(f"{stray[0]:.80} is not a placeholder. {advice}", key)
        for name in sorted(names_in([text]) - set(known)):
            problems.add(f"{whose} uses {{{name:.80}}}, {_why_unknown(name, known)}", key)
    problems.refuse_if_any()


def _why_unknown(name: str, known: list[str]) -> str:
    if name in OF_A_GROUP:
        return "which only the message of a group has."
    advice = suggest(f"{{{name}}}", [f"{{{one}}}" for one in known])
    if name.startswith("values."):
        advice += " If the tool has that field, add it to the contract's fields and scan again."
    return f"which this receipt does not hold. {advice}"


def values_of(tool: str, item: Matched, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """By placeholder."""
    values = {"id": item.item_id, "evidence": item.evidence, "source_ref": source_ref(tool, item)}
    values |= {f"param.{name}": value for name, value in parameters.items()}
    for prefix, stored in (("values", item.values), ("inputs", item.inputs)):
        decoded = msgspec.json.decode(stored or "{}")
        values |= {f"{prefix}.{name}": value for name, value in decoded.items()}
    return values


class Filler:
    """Fills templates for one match, or for one group of them."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def text(self, template: str, fit: Callable[[str], str] = str) -> str:
        """`fit` makes a value safe for its place.

        If it cannot, it raises ValueError with a phrase such as "has a line break".
        """

        def filled(found: re.Match[str]) -> str:
            if found[1]:
                return found[1]
            value: Any = self._values.get(found[2])
            if value is None or not str(value).strip():
                raise HeldBack(f"{found[0]} is blank.")
            try:
                return fit(str(value).lower() if isinstance(value, bool) else value)
            except ValueError as error:
                raise HeldBack(f"{found[0]} {error}.") from None

        return PLACEHOLDER.sub(filled, template)

    def json(self, template: Any) -> Any:
        """Each string stays one string."""
        if isinstance(template, dict):
            return {key: self.json(value) for key, value in template.items()}
        if isinstance(template, list):
            return [self.json(value) for value in template]
        return self.text(template) if isinstance(template, str) else template
