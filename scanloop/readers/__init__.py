"""Readers: one module for each kind of tool, registered in the entry-point group `scanledger.readers`."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from scanloop.errors import Refusal, suggest
from scanloop.readers.base import Access, Paced, Reader, ReaderConfig, Record

__all__ = ["Access", "Paced", "Reader", "ReaderConfig", "Record", "kinds", "reader_for"]

GROUP = "scanledger.readers"


@cache
def kinds() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


@cache
def reader_for(kind: str) -> type[Reader[Any]]:
    if kind not in kinds():
        raise Refusal(f"There is no kind of tool called {kind!r:.80}. {suggest(kind, kinds())}", "kind")
    reader: type[Reader[Any]] = entry_points(group=GROUP)[kind].load()
    return reader
