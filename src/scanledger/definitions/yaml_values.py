"""YAML 1.2 as the values that JSON has, with the line of each.

They are built from the parser's events. So no number passes through a float, nothing is expanded
before it is counted, and whatever JSON would not write as a number, such as 007, stays text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from scanloop.errors import shown
from scanloop.limits import MAX_NESTING

MAX_ALIASED = 10 * 2**20  # Characters that a file's aliases may stand for, counting 10 a value.
_VALUE_SIZE = 10
_MAX_DIGITS = 1_000

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(?P<rest>(\.[0-9]+)?([eE][-+]?[0-9]{1,6})?)")
_UNREAD = re.compile(rb"^%YAML (?!1\.[12]\b)|\\U(?!000|0010)", re.MULTILINE)
_TEXT_TAG = "tag:yaml.org,2002:str"


class Misread(Exception):
    """The message never quotes the file, where a secret may have been typed."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Node:
    value: Any
    line: int
    size: int = _VALUE_SIZE
    depth: int = 0
    parts: dict[str, "Node"] = field(default_factory=dict)  # By key, or by a list's index.

    def hold(self, key: str, part: "Node") -> None:
        self.parts[key] = part
        self.size += part.size + len(key)
        self.depth = max(self.depth, part.depth + 1)


def is_plain_text(text: str) -> bool:
    """Whether it is read as text with no quotes around it."""
    return text not in _WORDS and not _NUMBER.fullmatch(text)


def documents_in(content: bytes) -> list[Node]:
    """Raises Misread."""
    try:
        return list(_Builder(YAML(typ="safe", pure=True).parse(content)).documents())
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = " ".join(filter(None, [error.context, error.problem]))
        cause = re.sub(r"'[^']{12,}'", "something else", cause)
        raise Misread(mark.line + 1 if mark else 1, f"This is not YAML: {cause}.") from None
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = "It is not UTF-8 text, or holds a control character. Save it as UTF-8."
        raise Misread(line, message) from None
    except (AssertionError, ValueError, OverflowError):  # The parser lets these through.
        message = "It names a version of YAML past 1.2, or has an escape that is no character."
        raise Misread(_first_line_with(_UNREAD, content), message) from None


def _first_line_with(pattern: re.Pattern[bytes], content: bytes) -> int:
    found = pattern.search(content)
    return content.count(b"\n", 0, found.start() if found else 0) + 1


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self._stream = stream
        self._anchors: dict[str, Node] = {}
        self._aliased = 0

    def documents(self) -> Iterator[Node]:
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                self._anchors = {}
                yield self._node(next(self._stream), 0)

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            node = self._aliased_node(event.anchor, line)
        elif event.tag not in (None, _TEXT_TAG):
            raise Misread(line, f"Tags such as {shown(event.tag)} are not read. Remove it.")
        elif isinstance(event, events.ScalarEvent):
            node = Node(_scalar(event, line), line, _VALUE_SIZE + len(event.value))
        elif depth >= MAX_NESTING:
            node = Node(None, line, depth=1)
        elif isinstance(event, events.SequenceStartEvent):
            node = self._list(line, depth + 1)
        else:
            node = self._mapping(line, depth + 1)
        if depth + node.depth > MAX_NESTING:
            raise Misread(line, f"It is nested deeper than the limit of {MAX_NESTING} levels.")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _aliased_node(self, name: str, line: int) -> Node:
        if name not in self._anchors:
            message = "This alias names no anchor that ends above it in its document."
            raise Misread(line, f"{message} Put text that starts with * in quotes.")
        self._aliased += self._anchors[name].size
        if self._aliased > MAX_ALIASED:
            raise Misread(line, f"Its aliases expand past the limit of {MAX_ALIASED >> 20} MB.")
        return self._anchors[name]

    def _list(self, line: int, depth: int) -> Node:
        node = Node([], line)
        for event in self._stream:
            if isinstance(event, events.SequenceEndEvent):
                break
            part = self._node(event, depth)
            node.hold(str(len(node.value)), part)
            node.value.append(part.value)
        return node

    def _mapping(self, line: int, depth: int) -> Node:
        node = Node({}, line)
        merged: list[Node] = []
        for event in self._stream:
            if isinstance(event, events.MappingEndEvent):
                break
            at = event.start_mark.line + 1
            if not isinstance(event, events.ScalarEvent):
                raise Misread(at, "A key must be text. Put a value that starts with { in quotes.")
            key = _joined(event.value, at)
            part = self._node(next(self._stream), depth)
            if key == "<<" and not event.style:
                merged += part.parts.values() if isinstance(part.value, list) else [part]
            elif key in node.value:
                raise Misread(at, f"The key {shown(key)} comes twice. Keep one.")
            else:
                _put(node, key, Node(part.value, at, part.size, part.depth, part.parts))
        for other in merged:
            if not isinstance(other.value, dict):
                raise Misread(other.line, "Only keys with their values can be merged with <<.")
            for key in [key for key in other.parts if key not in node.parts]:
                _put(node, key, other.parts[key])
        return node


def _put(mapping: Node, key: str, part: Node) -> None:
    mapping.hold(key, part)
    mapping.value[key] = part.value


def _scalar(event: Any, line: int) -> Any:
    text = event.value
    if event.style or event.tag or is_plain_text(text):
        return _joined(text, line)
    number = _NUMBER.fullmatch(text)
    if number is None:
        return _WORDS[text]
    if len(text) > _MAX_DIGITS:
        raise Misread(line, f"A number is past the limit of {_MAX_DIGITS:,} digits. Quote it.")
    return Decimal(text) if number["rest"] else int(text)


def _joined(text: str, line: int) -> str:
    """An escape such as \\ud83d\\ude00 comes as two halves."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise Misread(line, "An escape stands for half of a character.") from None
