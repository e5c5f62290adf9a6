"""Typed values, and their three written forms: stored, canonical, and quoted in a sentence."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import msgspec

from scanloop.records.fields import Field
from scanloop.records.numbers import plain, shortest, trimmed
from scanloop.records.times import instant

# By field name: str, Decimal, bool, date, datetime (in UTC), None, or a list of Values.
Values = dict[str, Any]

canonical_json = msgspec.json.Encoder(order="sorted").encode
_canonical_lines = msgspec.json.Encoder(order="sorted").encode_lines
_ordered_json = msgspec.json.Encoder().encode
json_lines = msgspec.json.Encoder().encode_lines
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_RESTORERS: dict[str, Callable[[str], object]] = {
    "number": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def _spelled(values: Values, number: Callable[[Decimal], str]) -> Values:
    spelled = values.copy()
    for name, value in values.items():
        kind = type(value)
        if kind is Decimal:
            spelled[name] = number(value)
        elif kind is list:
            spelled[name] = [_spelled(element, number) for element in value]
    return spelled


def stored(values: Values) -> str:
    """JSON in the tool's field order.

    Numbers are strings with the decimal places that the source gave.
    """
    return _ordered_json(_spelled(values, plain)).decode()


def canonical(values: Values) -> bytes:
    """JSON that is the same for equal values."""
    return canonical_json(_spelled(values, shortest))


def stored_with_hash(values: Values) -> tuple[str, bytes]:
    """`stored` and `hash_values` at once.

    Only a number with an exponent or a last digit of 0 needs respelling.
    """
    text = _ordered_json(values).decode()
    if "E+" in text or "E-" in text:
        return stored(values), hash_values(values)
    return text, hashlib.sha256(
        canonical(values) if '0"' in text else canonical_json(values)
    ).digest()


class ColumnWriter:
    """`stored_with_hash` for many records at once. None of the fields may be a list."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._names = [field.name for field in fields]
        self._numbers = [field.name for field in fields if field.type == "number"]
        self._stored = _object_of(self._names)
        self._canonical = _object_of(sorted(self._names))

    def write(self, columns: Mapping[str, Sequence[Any]]) -> tuple[str, list[bytes]]:
        """A line of stored JSON for each record, and each one's hash."""
        spelled = dict(columns)
        for name in self._numbers:
            spelled[name] = [None if one is None else plain(one) for one in columns[name]]
        text = json_lines(map(self._stored, *(spelled[name] for name in self._names)))
        for name in self._numbers:
            spelled[name] = [one and trimmed(one) for one in spelled[name]]
        lines = json_lines(map(self._canonical, *(spelled[name] for name in sorted(self._names))))
        return text.decode(), hash_lines(lines)


def _object_of(keys: Sequence[str]) -> Any:
    """What is written as a dict with these keys is, and takes a fifth of the time to make."""
    names = {f"value_{index}": key for index, key in enumerate(keys)}
    return msgspec.defstruct("Values", list(names), rename=names, gc=False)


def hash_lines(lines: bytes) -> list[bytes]:
    """The hash of each, without its line break."""
    sha256 = hashlib.sha256
    return [sha256(line).digest() for line in lines.split(b"\n")[:-1]]


def hash_stored(texts: Sequence[str | None], numbers: Sequence[str]) -> list[bytes]:
    """`hash_values` of each, from its stored form. `numbers` names those fields, with dots."""
    records = [msgspec.json.decode(text or "null") for text in texts]
    for name in numbers:
        _trim(records, name.split("."))
    return hash_lines(_canonical_lines(records))


def _trim(records: Iterable[Values | None], path: list[str]) -> None:
    name, *inner = path
    for record in records:
        value = record and record.get(name)
        if record and value and inner:
            _trim(value, inner)
        elif record and value:
            record[name] = trimmed(value)


def hash_values(values: Values | None) -> bytes:
    return hashlib.sha256(b"null" if values is None else canonical(values)).digest()


def restore(text: str, fields: Sequence[Field]) -> Values:
    """Typed values from their stored or canonical form."""
    return _typed(msgspec.json.decode(text), fields)


def _typed(values: Values, fields: Sequence[Field]) -> Values:
    for field in fields:
        value = values.get(field.name)
        if value is not None and field.type == "list":
            values[field.name] = [_typed(element, field.fields) for element in value]
        elif value is not None and field.type in _RESTORERS:
            values[field.name] = _RESTORERS[field.type](value)
    return values


def one_line(text: str, length: int) -> str:
    """A source's text, made safe to put in a sentence or a terminal."""
    if len(text) > length:
        text = text[: length - 1] + "…"
    return text if text.isprintable() else _INVISIBLE.sub(" ", text)


def quote(value: object) -> str:
    """A value as a rule would write it, cut short if it is long."""
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case str():
            return "'" + one_line(value, 120).replace("'", "''") + "'"
        case Decimal():
            return one_line(plain(value), 60)
        case datetime():
            return instant(value)
        case list():
            return f"a list of {len(value)}"
    return str(value)
