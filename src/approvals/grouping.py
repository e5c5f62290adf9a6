"""Grouped actions: one message for each value of a field, which lists that group's items."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import pydantic

from approvals.placeholders import Filler, HeldBack
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode_stored, encode

DEFAULT_LINE = "{id}"


class Grouping(Document):
    by: str = pydantic.Field(max_length=100)  # A placeholder's name, such as values.manager.
    line: str = pydantic.Field(DEFAULT_LINE, min_length=1, max_length=2_000)

    @pydantic.field_validator("by")
    @classmethod
    def _in_full(cls, name: str) -> str:
        return name if "." in name else f"values.{name}"

    @classmethod
    def stored(cls, text: str) -> Self | None:
        return cls.parse(decode_stored(text)) if text else None

    def value_for(self, values: Mapping[str, Any]) -> str:
        """The group of an item. Raises HeldBack."""
        return Filler(values).text(f"{{{self.by}}}")

    def line_for(self, values: Mapping[str, Any]) -> str:
        """Raises HeldBack."""
        return Filler(values).text(self.line, _fits_a_line)


def as_json(grouping: Grouping | None) -> str:
    return encode(grouping.model_dump()).decode() if grouping else ""


def _fits_a_line(value: str) -> str:
    """Or a value could pass for further items."""
    if value.splitlines() != [value]:
        raise ValueError("has a line break, so it cannot go in an item's line")
    return value


def values_of_group(
    members: Sequence[Mapping[str, Any]], lines: Sequence[str], used: set[str]
) -> dict[str, Any]:
    """A message may use an item's own value only if all its items share that. Raises HeldBack."""
    own = {"items": "\n".join(lines), "count": str(len(members))}
    for name in sorted(used - own.keys()):
        if any(one.get(name) != members[0].get(name) for one in members):
            raise HeldBack(f"{{{name}}} differs within its group. Move it to the line of an item.")
    return {**members[0], **own}
