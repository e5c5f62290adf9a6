"""From rows to a rule's text."""

import re
from datetime import UTC, date, datetime

from scanloop.errors import Refusal
from scanloop.records.numbers import plain, read_typed_number
from scanloop.records.times import instant
from scanloop.rules.builder.names import Names
from scanloop.rules.builder.parts import MULTIPLES, NEARNESS, QUANTIFIERS, WEEKEND, Part, Side

_WORDS = (
    "or and not between in is from "
    "where null distinct true false contains starts ends matches today now"
)
_JOINS = re.compile(r"\b(and|or)\b", re.IGNORECASE).search
_RESERVED = frozenset(_WORDS.split())


def to_text(root: Part, names: Names) -> str:
    """Raises Refusal for a row that is not finished.

    The parts must have been fitted to the names.
    """
    return _group(root, names, top=True)


def written_name(name: str) -> str:
    """In double quotes, where it would otherwise be read as something else."""
    return ".".join(
        f'"{step}"' if step in _RESERVED or step[0].isdigit() else step for step in name.split(".")
    )


def written_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _group(group: Part, names: Names, *, top: bool = False) -> str:
    """Empty if it has no conditions."""
    written = [(part, _part(part, names)) for part in group.parts]
    written = [(part, text) for part, text in written if text]
    negated = group.mode in ("none", "not all")
    alone = top and len(written) == 1
    # Text that a person wrote may itself join conditions.
    texts = [
        f"({text})" if part.form == "text" and not alone and _JOINS(text) else text
        for part, text in written
    ]
    joined = (" or " if group.mode in ("any", "none") else " and ").join(texts)
    if negated and texts:
        return f"not ({joined})"
    return joined if top or len(texts) < 2 else f"({joined})"


def _part(part: Part, names: Names) -> str:
    if part.form == "group":
        return _group(part, names)
    if part.form in ("", "text"):
        return "".join(side.value.strip() for side in part.sides)
    subject = written_name(part.names[0])
    if part.on_a_list:
        condition = _group(part, names.inside(part), top=True)
        where = f" where {condition}" if condition else ""
        if part.form == "all":
            if not condition:
                every = "every match in" if names.is_related(part) else "every one of the"
                raise Refusal(f"Say what must be true of {every} {part.names[0]}.", "rule")
            return f"all({condition} from {subject})"
        if part.form in QUANTIFIERS:
            call = f"any({subject}{where})"
            return f"not {call}" if part.form == "none" else call
        each = f"{written_name(part.names[1])} from " if part.names[1:] else ""
        subject = f"{part.form}({each}{subject}{where})"
    kind = names.type_of(part)
    comparison = part.comparison
    try:
        if comparison in ("in", "not in"):
            if kind == "number" and re.search(r"\d,\d", part.sides[0].value):
                raise ValueError(
                    "put a space after each comma, and none inside a number, as in 1000, 2500.5"
                )
            choices = [
                _literal(kind, one.strip()) for one in part.sides[0].value.split(",") if one.strip()
            ]
            return f"{subject} {comparison} ({', '.join(choices) or _literal('', '')})"
        if comparison in NEARNESS | WEEKEND | MULTIPLES:
            return _with_a_function(subject, kind, part)
        sides = " and ".join(_side(kind, side) for side in part.sides)
        return f"{subject} {comparison} {sides}".strip()
    except ValueError as error:
        raise Refusal(f"In the condition on {part.names[-1]}, {error}.", "rule") from None


def _with_a_function(subject: str, kind: str, part: Part) -> str:
    negated = part.comparison.startswith("not ")
    if part.comparison in WEEKEND:
        return f"weekday({subject}) {'not in' if negated else 'in'} (6, 7)"
    [side] = part.sides
    other = _side(kind, side)
    if part.comparison in MULTIPLES:
        return f"mod({subject}, {other}) {'!=' if negated else '='} 0"
    gap = f"{subject} - {other}" if kind == "number" else f"days_between({subject}, {other})"
    return f"abs({gap}) {'>' if negated else '<='} {_literal('number', side.value)}"


def _side(kind: str, side: Side) -> str:
    if side.kind == "value":
        return _literal(kind, side.value)
    unit, _, way = side.kind.partition(" ")
    if not way:
        return written_name(unit.removeprefix("field:")) if unit.startswith("field:") else unit
    count = side.value.strip()
    if not re.fullmatch(r"[0-9]{1,6}", count):
        raise ValueError(f"enter a whole number of {unit}")
    return f"{'today' if kind == 'date' else 'now'} {'-' if way == 'ago' else '+'} {count} {unit}"


def _literal(kind: str, value: str) -> str:
    if kind == "text":
        return written_text(value)
    value = value.strip()
    if not value:
        raise ValueError("enter a value")
    try:
        if kind == "number":
            return plain(read_typed_number(value))
        if kind == "date":
            return f"date '{date.fromisoformat(value)}'"
        moment = datetime.fromisoformat(value)
        return f"datetime '{instant(moment.replace(tzinfo=moment.tzinfo or UTC))}'"
    except (ValueError, OverflowError):
        example = {"number": "a number such as 10000 or 12.5", "date": "a date such as 2026-01-31"}
        raise ValueError(f"enter {example.get(kind, 'a time such as 2026-01-31T09:00')}") from None
