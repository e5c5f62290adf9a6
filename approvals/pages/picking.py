"""Which of a receipt's matches are ticked, across the pages of one form."""

import re
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass
class Picks:
    """Every match or none, apart from those at the positions in `others`."""

    every: bool = True
    others: set[int] = field(default_factory=set)

    @classmethod
    def posted(cls, data: Any) -> Self:
        if data.get("pick") in ("all", "none"):
            return cls(data["pick"] == "all")
        picks = cls(data.get("picks", "").startswith("all"), _numbers(data.get("picks", "")))
        ticked = _numbers(" ".join(data.getlist("ticked")))
        for position in _numbers(data.get("shown", "")):
            picks.others.discard(position)
            if (position in ticked) != picks.every:
                picks.others.add(position)
        return picks

    def __contains__(self, position: int) -> bool:
        return (position in self.others) != self.every

    def __str__(self) -> str:
        return " ".join(["all" if self.every else "none", *map(str, sorted(self.others))])


def _numbers(text: str) -> set[int]:
    return set(map(int, re.findall(r"[0-9]{1,9}", text)))
