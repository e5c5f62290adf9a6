"""Which of a receipt's matches are ticked, across the pages of one form."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass
class Picks:
    """Every match or none, apart from those at the positions in `others`."""

    every: bool = True
    others: set[int] = field(default_factory=set)

    @classmethod
    def posted(cls, data: Any, found: Iterable[int] | None) -> Self:
        """`found` is what the page's search finds, if it has one.

        Ticking all or none then keeps to those.
        """
        pick = data.get("pick")
        if pick and found is None:
            return cls(pick == "all")
        picks = cls(data.get("picks", "").startswith("all"), _numbers(data.get("picks", "")))
        ticked = _numbers(" ".join(data.getlist("ticked")))
        for position in _numbers(data.get("shown", "")):
            picks._set(position, position in ticked)
        if pick and found is not None:
            for position in found:
                picks._set(position, pick == "all")
        return picks

    def _set(self, position: int, ticked: bool) -> None:
        if ticked == self.every:
            self.others.discard(position)
        else:
            self.others.add(position)

    def __contains__(self, position: int) -> bool:
        return (position in self.others) != self.every

    def __str__(self) -> str:
        return " ".join(["all" if self.every else "none", *map(str, sorted(self.others))])


def _numbers(text: str) -> set[int]:
    return set(map(int, re.findall(r"[0-9]{1,9}", text)))
