"""Some columns of a table, or just the parts of their cells that some paths lead to."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from scanloop.files.columns import find_column, need_column
from scanloop.files.layout import Raw
from scanloop.files.tables import value_of
from scanloop.records.jsondata import ABSENT, decode, find

Steps = list[str]


class ChosenColumns:
    """A location is a column's name, or a path into a column, such as user.limit."""

    def __init__(self, columns: Sequence[str], locations: Sequence[str]) -> None:
        self._paths: dict[int, list[Steps]] = {}
        self.never_found: dict[str, int] = {}  # The paths that no row has had, with their places.
        for location in locations:
            is_path = "." in location and find_column(location, columns) is None
            name, *steps = location.split(".") if is_path else [location]
            at = columns.index(need_column(name, columns))
            self._paths.setdefault(at, []).append(steps)
            if steps:
                self.never_found[location] = at
        self.places = sorted(self._paths)
        self.whole = {at for at, paths in self._paths.items() if [] in paths}

    def pick(self, cells: Sequence[Raw]) -> list[Raw]:
        for location, at in list(self.never_found.items()):
            outermost = location.partition(".")[0]
            if find({outermost: _as_json(cells[at])}, location) is not ABSENT:
                del self.never_found[location]
        return [cells[at] if at in self.whole else self._part(cells[at], at) for at in self.places]

    def _part(self, cell: Raw, at: int) -> Raw:
        value = _as_json(cell)
        return [] if value is ABSENT else [_pruned(value, self._paths[at])]


def _as_json(cell: Raw) -> Any:
    value = value_of(cell)
    if isinstance(value, str):
        with suppress(ValueError):
            return decode(value.encode())
    return value


def _pruned(value: Any, paths: list[Steps]) -> Any:
    """The least in which each path finds what it finds in the value."""
    if value is None or [] in paths:
        return value
    if isinstance(value, dict):
        inner = {key: [rest for step, *rest in paths if step == key] for key in value}
        return {key: _pruned(value[key], rest) for key, rest in inner.items() if rest}
    if isinstance(value, list | tuple):
        elements = []
        for index, element in enumerate(value):
            wanted = [rest for step, *rest in paths if _leads_to(step, index, len(value))]
            elements.append(_pruned(element, wanted) if wanted else None)
        return elements
    return {}  # As in a single value, every path leads nowhere.


def _leads_to(step: str, index: int, length: int) -> bool:
    return int(step) == index if step.isdecimal() else step == "-1" and index == length - 1
