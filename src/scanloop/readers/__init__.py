"""Readers: one module for each kind of tool.

Each is registered in the entry-point group `scanledger.readers`.
"""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from scanloop.errors import Refusal, suggest
from scanloop.readers.base import Access, Paced, Reader, ReaderConfig, Record
from scanloop.records.warnings import ScanWarning

__all__ = [
    "Access",
    "Paced",
    "Reader",
    "ReaderConfig",
    "Record",
    "ScanWarning",
    "kinds",
    "reader_for",
]

GROUP = "scanledger.readers"


@cache
def kinds() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


@cache
def reader_for(kind: str) -> type[Reader[Any]]:
    if kind not in kinds():
        advice = f"{suggest(kind, kinds())} If a package adds this kind, install it."
        raise Refusal(f"There is no kind of tool called {kind!r:.80}. {advice}", "kind")
    try:
        reader: type[Reader[Any]] = entry_points(group=GROUP)[kind].load()
    except ImportError as error:
        raise Refusal(
            f"The package that adds the kind {kind} cannot be loaded: {error}.", "kind"
        ) from None
    return reader
