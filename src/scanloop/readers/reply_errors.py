"""Errors that an API reports inside a successful reply. Their text is never quoted: it may hold anything."""

from collections.abc import Sequence
from typing import Any

from scanloop.errors import Fault
from scanloop.fields import Field
from scanloop.jsondata import ABSENT, find

_KEYS = frozenset({"error", "errors"})


def reported(place: str) -> Fault:
    return Fault("source_error", f"The reply reports an error at {place}. Check the source.")


def mentions_errors(reply: Any) -> bool:
    return type(reply) is dict and not _KEYS.isdisjoint(reply)


def error_in_page(page: Any, items_path: str | None) -> str | None:
    """The key of an error beside a list, which may then lack any of its elements."""
    keys = _KEYS - {(items_path or "").partition(".")[0]}
    return next((key for key in sorted(keys) if type(page) is dict and page.get(key)), None)


def refuse_error_in(reply: Any, record_path: str | None, allowed: Sequence[Field], registered: Sequence[Field]) -> None:
    if key := _error_in(reply, record_path, allowed, registered):
        raise reported(key)


def _error_in(
    reply: dict[str, Any], record_path: str | None, allowed: Sequence[Field], registered: Sequence[Field]
) -> str | None:
    """The key of an error that leaves the record, or an allowed field, without its true value."""
    prefix = f"{record_path}." if record_path else ""
    read_as_data = {(prefix + field.location).partition(".")[0] for field in registered}
    key = next((key for key in sorted(_KEYS - read_as_data) if reply.get(key)), None)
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
    empty = [prefix + field.location for field, value in zip(allowed, values, strict=True) if value is None]
    lists = [prefix + field.location for field in allowed if field.type == "list"]
    return key if any(_concerns(error, empty, lists) for error in _listed(reply[key])) else None


def _listed(errors: Any) -> list[Any]:
    return errors if type(errors) is list else [errors]


def _concerns(error: Any, empty: Sequence[str], lists: Sequence[str]) -> bool:
    """GraphQL puts null where a field failed, and gives that place as the error's path, below data."""
    path = error.get("path") if type(error) is dict else None
    if type(path) is not list:
        return bool(empty)
    failed = ".".join(map(str, ["data", *path])) + "."
    return any(failed.startswith(f"{place}.") or f"{place}.".startswith(failed) for place in [*empty, *lists])
