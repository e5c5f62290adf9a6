"""Errors that an API reports inside a successful reply.

Their text is never quoted: it may hold anything.
"""

import re
from collections.abc import Sequence
from typing import Any

from scanloop.errors import Fault
from scanloop.records.fields import Field
from scanloop.records.jsondata import ABSENT, find
from scanloop.records.signs import plain

_KEYS = frozenset({"error", "errors"})
_ALL_IS_WELL = {"0", "ok", "none", "no error", "false", "success"}


def is_an_error(value: Any) -> bool:
    """Some APIs always send the key, with "0" or {"code": "ok"} in it where all is well."""
    if type(value) is dict:
        said = [value[key] for key in ("code", "message") if value.get(key)]
        return any(map(is_an_error, said or value.values()))
    return bool(value) and not (type(value) is str and value.lower() in _ALL_IS_WELL)


def reported(place: str) -> Fault:
    return Fault("source_error", f"The reply reports an error at {place}. Check the source.")


def mentions_errors(reply: Any) -> bool:
    return type(reply) is dict and not _KEYS.isdisjoint(reply)


def error_in_page(page: Any, items_path: str | None) -> str | None:
    """The key of an error beside a list, which may then lack any of its elements."""
    if type(page) is not dict:
        return None
    for key, value in page.items():
        if key == (items_path or "").partition(".")[0]:
            continue
        if re.fullmatch(r"errors?(messages?)?", plain(key)) and is_an_error(value):
            return str(key)
        if plain(key) in ("ok", "success") and value is False:
            return str(key)
    return None


def refuse_error_in(
    reply: Any, record_path: str | None, allowed: Sequence[Field], registered: Sequence[Field]
) -> None:
    key = _error_in(reply, record_path, allowed, registered)
    if key:
        advice = "If that is the record's own data, give the tool a field that reads it."
        raise Fault("source_error", f"{reported(key).reason} {advice}")


def _error_in(
    reply: dict[str, Any],
    record_path: str | None,
    allowed: Sequence[Field],
    registered: Sequence[Field],
) -> str | None:
    """The key of an error that leaves the record, or an allowed field, without its true value."""
    prefix = f"{record_path}." if record_path else ""
    read_as_data = {(prefix + field.location).partition(".")[0] for field in registered}
    key = next((key for key in sorted(_KEYS - read_as_data) if is_an_error(reply.get(key))), None)
    if key is None:
        return None
    if reply.get("ok") is False:
        return None if "ok" in read_as_data else key
    record = find(reply, record_path or ".")
    if record is None or record is ABSENT:
        return key
    values = [find(record, field.location) for field in allowed]
    if values and all(value is ABSENT for value in values):
        return key
    empty = [
        prefix + field.location
        for field, value in zip(allowed, values, strict=True)
        if value in (None, [])
    ]
    lists = [prefix + field.location for field in allowed if field.type == "list"]
    return key if any(_concerns(error, empty, lists) for error in _listed(reply[key])) else None


def _listed(errors: Any) -> list[Any]:
    return errors if type(errors) is list else [errors]


def _concerns(error: Any, empty: Sequence[str], lists: Sequence[str]) -> bool:
    """GraphQL puts null where a field failed.

    It gives that place as the error's path, below data.
    """
    path = error.get("path") if type(error) is dict else None
    if type(path) is not list:
        return bool(empty)
    failed = ".".join(map(str, ["data", *path])) + "."
    return any(
        failed.startswith(f"{place}.") or f"{place}.".startswith(failed)
        for place in [*empty, *lists]
    )
