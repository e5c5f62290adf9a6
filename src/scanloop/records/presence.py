"""Which fields the records had.

A stored null does not say whether its key was there, and a mistyped path gives one.
"""

from collections.abc import Sequence
from typing import Any

from scanloop.records.fields import Field, narrow, walk
from scanloop.records.jsondata import ABSENT, find


def leaves(fields: Sequence[Field]) -> list[str]:
    """The dotted names of those that hold no others."""
    return [name for name, field in walk(fields) if not field.fields]


class Presence:
    """A field is looked for only until some record has it.

    So this costs nothing after the first few records.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        self.present: set[str] = set()
        self.absent: set[str] = set()
        self.awaited = list(fields)

    def look_at(self, record: Any) -> None:
        known = len(self.present)
        self._look(record, self.awaited, "")
        if len(self.present) > known:
            self.awaited = narrow(self.awaited, set(leaves(self.awaited)) - self.present)

    def _look(self, holder: Any, fields: Sequence[Field], prefix: str) -> None:
        for field in fields:
            found = find(holder, field.location)
            if found is ABSENT:
                self.absent.update(prefix + name for name in leaves([field]))
            elif not field.fields:
                self.present.add(prefix + field.name)
            elif type(found) is list:
                for element in found:
                    self._look(element, field.fields, f"{prefix}{field.name}.")
