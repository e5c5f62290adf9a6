"""The texts inside a JSON document, by their paths."""

from collections.abc import Iterable, Iterator
from typing import Any

from receipts.proofs.erasures import Path
from scanloop.records.erased import is_erased


def texts_in(value: Any, start: Path | None = None) -> Iterator[tuple[Path, str]]:
    path = start or []
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(inner, [*path, key])


def text_at(document: Any, path: Path) -> str | None:
    """None if nothing is there that could still be erased."""
    try:
        for key in path:
            document = document[key]
    except (LookupError, TypeError):
        return None
    return None if document in (None, "") or is_erased(str(document)) else str(document)


def blank(document: Any, paths: Iterable[Path], words: str) -> None:
    for *way, last in paths:
        holder = document
        for key in way:
            holder = holder[key]
        holder[last] = words
