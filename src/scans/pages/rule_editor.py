"""The two views of a rule in the contract form: rows, and text.

Whichever is shown is the one that counts.
"""

import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from scanloop.errors import Refusal
from scanloop.rules import Rule, Vocabulary
from scanloop.rules.builder import Names, Part, from_text, sentence, to_text
from scanloop.rules.builder.parts import MODES, NEARNESS, QUANTIFIERS, Side, rename_lists

MAX_DEPTH = 12
_BOXES = {"date": "date", "datetime": "datetime-local"}


def _every(part: Part) -> Iterator[Part]:
    yield part
    for inner in part.parts:
        yield from _every(inner)


def _posted(data: Any) -> Part:
    """Each row names the one that holds it, and comes after that one."""
    parts = {"root": Part("group", mode=data.get("part-root-mode", ""), key="root")}
    depths = {"root": 0}
    for name in data:
        found = re.fullmatch(r"part-([0-9a-f]{8})-in", name)
        if found and depths.get(data[name], MAX_DEPTH) < MAX_DEPTH:
            key = found[1]
            given = {
                word: data.get(f"part-{key}-{word}", "").replace("\r\n", "\n")
                for word in ("subject", "comparison", "mode", "kind0", "value0", "kind1", "value1")
            }
            sides = [Side(given[f"kind{number}"], given[f"value{number}"]) for number in range(2)]
            parts[key] = Part(given["subject"], given["comparison"], sides, given["mode"], key=key)
            depths[key] = depths[data[name]] + 1
            parts[data[name]].parts.append(parts[key])
    return parts["root"]


def _depth(part: Part) -> int:
    return 1 + max(map(_depth, part.parts), default=0)


def _is_whole_alone(part: Part, names: Names) -> bool:
    """To have a match in a related list, or none, needs no further condition."""
    return part.form in ("any", "none") and names.is_related(part)


def _box(side: Side, kind: str, listed: bool) -> str | None:
    """The type of the input in which the side is typed, if it has one."""
    if " " in side.kind or listed:
        return "text"
    if side.kind == "value":
        return _BOXES.get(kind, "text")
    return None


@dataclass
class Row:
    """A part, with what the page offers for it."""

    part: Part
    names: Names
    depth: int = 0

    @property
    def subjects(self) -> list[tuple[str, list[tuple[str, str]]]]:
        return [
            (heading, list(choices.items()))
            for heading, choices in self.names.subjects().items()
            if choices
        ]

    @property
    def comparisons(self) -> list[tuple[str, str]]:
        return list(self.names.comparisons(self.part).items())

    @property
    def sides(self) -> list[dict[str, Any]]:
        part = self.part
        kind = self.names.type_of(self.part)
        kinds = list(self.names.side_kinds(part).items())
        listed = part.comparison in ("in", "not in")
        is_near = part.comparison in NEARNESS
        return [
            {
                "side": side,
                "kinds": kinds,
                "counts": is_near or " " in side.kind,
                "unit": ("of" if kind == "number" else "days of") if is_near else "",
                "box": _box(side, kind, listed),
                "numeric": kind == "number" and not listed,
            }
            for side in part.sides
        ]

    @property
    def holds_rows(self) -> bool:
        return self.part.subject == "group" or self.part.on_a_list

    @property
    def lead(self) -> str:
        if self.part.form in QUANTIFIERS and not _is_whole_alone(self.part, self.names):
            return "meets"
        return "taking those that meet" if self.part.on_a_list else ""

    @property
    def modes(self) -> list[tuple[str, str]]:
        return list(MODES.items())

    @property
    def may_nest(self) -> bool:
        return self.depth < MAX_DEPTH - 2

    @property
    def rows(self) -> list["Row"]:
        return [
            Row(inner, self.names.inside(self.part), self.depth + 1) for inner in self.part.parts
        ]


class RuleEditor:
    """`text` is the rule that it stands for, and `problem` is why that is not yet a sound one."""

    def __init__(
        self, data: Any, text: str, vocabulary: Vocabulary, renamed: Mapping[str, str] | None = None
    ) -> None:
        """`renamed` gives the new name of each related list that has just got one."""
        self._vocabulary = vocabulary
        self._names = Names(
            vocabulary.fields, vocabulary.inputs, vocabulary.related, vocabulary.parameters
        )
        self.text = text.replace("\r\n", "\n")
        self.problem: Refusal | None = None
        self.reads: list[str] = []
        self.focus: str | None = None
        # Clicks that have not yet been answered, in order.
        steps = data.getlist("build") if data else ["builder"]
        self.as_rows = bool(data) and data.get("rule_view") == "builder"
        self._root = Part("group")
        try:
            if self.as_rows:
                self._root = _posted(data)
                rename_lists(self._root, renamed or {})
                self._change(steps)
                self._write()
            self._check()
            if not self.as_rows:
                self._root = from_text(self.text, self._names)
        except Refusal as refusal:
            self.problem = refusal
        views = [step for step in steps if step in ("builder", "text")]
        if views and not self.problem:
            self.as_rows = views[-1] == "builder" and _depth(self._root) <= MAX_DEPTH
        self._root.key = "root"
        self._root.parts = self._root.parts or [Part()]
        for part in _every(self._root):
            part.key = part.key or secrets.token_hex(4)

    def _change(self, steps: list[str]) -> None:
        for part in _every(self._root):
            is_new = part.form in QUANTIFIERS and not part.mode  # It has only just been chosen.
            if is_new and not _is_whole_alone(part, self._names):
                part.parts.append(Part())
        for step, _, key in (step.partition(":") for step in steps):
            for part in list(_every(self._root)):
                if step == "remove" and key in [inner.key for inner in part.parts]:
                    part.parts = [inner for inner in part.parts if inner.key != key]
                    self.focus = f"add-{part.key}"
                elif part.key == key and step in ("row", "group"):
                    row = Part(key=secrets.token_hex(4))
                    group = Part("group", mode="any" if part.mode == "all" else "all", parts=[row])
                    part.parts.append(row if step == "row" else group)
                    self.focus = row.key
        self._names.fit(self._root)

    def _write(self) -> None:
        """Rows that say what the text said leave it as it was written."""
        # A row is also blank when its field has gone from the tool. Leaving it out would silently
        # change the rule.
        parts = list(_every(self._root))
        if len(parts) > 2 and any(not part.subject for part in parts):
            raise Refusal("Choose a field in each row, or remove the row.", "rule")
        before = self.text
        self.text = to_text(self._root, self._names)
        try:
            Rule(before, self._vocabulary)
            if to_text(from_text(before, self._names), self._names) == self.text:
                self.text = before
        except Refusal:
            return

    def _check(self) -> None:
        if self.text.strip():
            self.reads = Rule(self.text, self._vocabulary).reads

    @property
    def root(self) -> Row:
        return Row(self._root, self._names)

    @property
    def padded_texts(self) -> list[str]:
        """Those with a space at an end, which is easy to type and hard to see."""
        texts = re.findall(r"'((?:[^']|'')*)'", self.text)
        return [text for text in texts if text.strip() not in ("", text)]

    @property
    def sentence(self) -> str:
        return sentence(self._root, self._names) if self.text.strip() and not self.problem else ""
