"""A tool's files as they were last parsed, for as long as nothing about them changes.

A long delivery rechecks a few items at a time. Each recheck looks at the files' states, and parses
them again only if one differs. Only a delivery worker's main thread comes here.
"""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from asgiref.sync import async_to_sync

from scanloop.contracts.plan import Plan
from scanloop.errors import Fault
from scanloop.net.guard import Guard
from scanloop.readers.base import Paced, Reader, unpaced
from scanloop.readers.files import FileConfig, FileReader
from scanloop.readers.snapshots import Index
from scans import uploads
from scans.file_states import FileState, states_of

MAX_KEPT = 9  # In one process: enough for every side of one contract.
MAX_AGE_SECONDS = 300
# A file's times are coarse, so a write that soon after another may leave them as they were.
SETTLING_SECONDS = 2


class LivePlan(Plan):
    """Its readers answer from `parsed`, once `lend` has set that."""

    parsed: Index | None = None

    def open_reader(self, guard: Guard, paced: Paced = unpaced) -> Reader[Any]:
        reader = super().open_reader(guard, paced)
        if self.parsed is not None and isinstance(reader, FileReader):
            reader.borrow(self.parsed)
        return reader


@dataclass
class _Kept:
    index: Index
    states: list[FileState]
    ids: set[str] | None  # None for all.
    parsed_at: float

    def holds(self, needed: Collection[str] | None) -> bool:
        return self.ids is None or (needed is not None and self.ids.issuperset(needed))


_kept: dict[str, _Kept] = {}


def lend(
    plan: LivePlan,
    needed: Collection[str] | None = None,
    later: Callable[[], Iterable[str]] = tuple,
) -> None:
    """Call it just before reading. `needed` is None for every ID, and `later` gives further IDs."""
    drop_old()
    config = plan.tool.settings
    if not (isinstance(config, FileConfig) and issubclass(plan.tool.reader, FileReader)):
        return
    try:
        states = states_of(config)
    except Fault:  # The reader will say so, for each item.
        return
    key = repr((plan.tool.definition(), plan.fields))
    kept = _kept.get(key)
    if kept and kept.states == states and kept.holds(needed):
        plan.parsed = kept.index
        return
    _drop(key)
    settled = time.time_ns() - SETTLING_SECONDS * 10**9
    if any(state.changed_ns > settled for state in states):
        return
    ids = None if needed is None else {*needed, *later()}
    if ids is not None and kept and kept.ids and kept.states == states:
        ids |= kept.ids  # Another proposal's, or the two would put each other out at each turn.
    plan.parsed = async_to_sync(_parse)(plan, ids)
    about = plan.parsed.about
    if not any(one.fault for one in (about, *about.files)):
        _kept[key] = _Kept(plan.parsed, states, ids, time.monotonic())
    if len(_kept) > MAX_KEPT:
        _drop(next(iter(_kept)))


async def _parse(plan: Plan, ids: set[str] | None) -> Index:
    async with plan.open_reader(uploads.guard()) as reader:
        assert isinstance(reader, FileReader)
        await reader.prepare(ids)
        index = reader.index
        reader.index = None
    assert index is not None
    return index


def _drop(key: str) -> None:
    if key in _kept:
        _kept.pop(key).index.close()


def drop_old() -> None:
    for key, kept in list(_kept.items()):
        if time.monotonic() > kept.parsed_at + MAX_AGE_SECONDS:
            _drop(key)
