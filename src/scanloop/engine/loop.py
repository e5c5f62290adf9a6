"""The loop: reads a stretch of IDs concurrently, and judges each record as it comes."""

import asyncio
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from scanloop.contracts.batches import BatchJudge
from scanloop.contracts.judge import Judged
from scanloop.contracts.plan import Plan
from scanloop.engine.stopping import UNTRIED, failure_cut, match_cut
from scanloop.errors import Fault, Halt
from scanloop.net.pacing import Pacer, backoff
from scanloop.net.room import waiting_for_room
from scanloop.readers import Reader, Record
from scanloop.readers.snapshots import is_from_snapshot
from scanloop.records.outcomes import Entry, Failed, Matched, NotMatched
from scanloop.records.presence import Presence

_UNTRIED = UNTRIED[0]
_LAST_TRY = _UNTRIED + 9
# A rule with lists can take a second on each item of a batch. A heartbeat needs its turn between.
_BUSY_SECONDS = 0.25
_REST_SECONDS = 0.02
# The first batch shows how large the records are. Later ones hold about this many characters.
_FIRST_BATCH = 50
_BATCH_SIZE = 8 * 2**20


class _Retry(msgspec.Struct, gc=False):
    indexes: list[int]
    wait: float = 0.0  # Before they are tried again.
    pause: float = 0.0  # For the whole tool.


class Loop:
    """Scans `entries`, the first of which is at position `start` of its set.

    No call starts after `until`, and none outlives `deadline` (both on `time.monotonic`). `marks`
    are those left by an earlier loop over the same entries, and `matched_before` counts known
    matches before `start`. No call starts while the outcomes that have not been `stored` hold more
    than `most_held` characters of values.
    """

    def __init__(
        self,
        plan: Plan,
        reader: Reader[Any],
        pacer: Pacer,
        entries: Sequence[Entry],
        *,
        deadline: float,
        until: float | None = None,
        start: int = 0,
        marks: bytes | None = None,
        matched_before: int = 0,
        most_held: float = math.inf,
    ) -> None:
        self.marks = bytearray(marks or UNTRIED * len(entries))
        self.reached = 0  # No entry from here on has been started.
        self.end = len(entries)  # No entry from here on is wanted.
        self.reads = 0
        self.halted: str | None = None  # Why the reader stopped the scan.
        self.presence = Presence(plan.fields)
        self._plan = plan
        self._reader = reader
        self._pacer = pacer
        self._entries = entries
        self._start = start
        self._deadline = deadline
        self._until = min(until or deadline, deadline)
        self._limits = plan.contract.limits
        self._matches_wanted = self._limits.max_matches
        if self._matches_wanted:
            self._matches_wanted -= matched_before
        self._matched = self.marks.count(b"m")
        self._batches = BatchJudge(plan)
        # With a limit on matches, each reply may make the next call needless.
        self._may_gather = self._batches.is_quicker and not self._limits.max_matches
        self._arrived: dict[int, Record] = {}
        self._judged: list[Judged] = []
        # Where calls are rationed, each turn may have only one.
        self._most_in_a_batch = reader.batch_size if pacer.interval else _FIRST_BATCH
        self._most_held = most_held
        self._held = 0
        self._taken = 0  # Of what is held.
        self._has_room = asyncio.Event()
        self.is_full = asyncio.Event()  # It goes no further until its outcomes are stored.
        # Each live slot, and the first index that it is reading.
        self._slots: dict[asyncio.Task[Any], int] = {}

    @property
    def slots_in_use(self) -> int:
        return len(self._slots)

    def take(self) -> list[Judged]:
        """The outcomes since the last call, in no fixed order."""
        judged = self._judged
        self._judged = []
        self._taken = self._held
        return judged

    def stored(self) -> None:
        """What was taken is no longer in memory."""
        self._held -= self._taken
        self._taken = 0
        self.is_full.clear()
        self._has_room.set()

    def stop_at(self, index: int) -> None:
        """Want nothing from `index` on, and drop the calls that are reading there."""
        self.end = min(self.end, max(index, 0))
        for slot, first in self._slots.items():
            if first >= self.end:
                slot.cancel()

    def wind_up(self) -> None:
        """Start no more calls."""
        self._until = 0.0

    def go_on(self, until: float) -> None:
        """Start calls for longer, unless the time for that is already over."""
        if time.monotonic() < self._until:
            self._until = min(until, self._deadline)

    async def run(self, slots: int) -> None:
        if is_from_snapshot(self._reader):
            self._pacer = Pacer(None)  # No read reaches the source.
            slots = 1
        try:
            async with (
                asyncio.timeout(self._deadline - time.monotonic()),
                asyncio.TaskGroup() as group,
            ):
                for _ in range(min(slots, len(self._entries))):
                    slot = group.create_task(self._slot())
                    self._slots[slot] = -1
                    slot.add_done_callback(self._slots.pop)
        except TimeoutError:
            return

    async def _slot(self) -> None:
        slot = asyncio.current_task()
        assert slot
        waiting_for_room.set(self._wait_for_room)
        while time.monotonic() < self._until and (batch := self._next_batch()):
            while batch:
                self._slots[slot] = batch[0]
                if self._held > self._most_held:
                    await self._wait_for_room()
                if not await self._pacer.turn(self._until):
                    return
                self.reads += len(batch)
                ids = [self._entries[index].item_id for index in batch]
                retry = await self._settle(batch, await self._reader.read(ids))
                batch = retry.indexes
                if retry.pause:
                    await self._pacer.pause(retry.pause)
                if batch and time.monotonic() + retry.wait > self._until:
                    break  # Their tries are in the marks, for the next loop.
                if batch:
                    await asyncio.sleep(retry.wait)

    async def _wait_for_room(self) -> None:
        while self._held > self._most_held:
            self.is_full.set()
            self._has_room.clear()
            await self._has_room.wait()

    def _next_batch(self) -> list[int]:
        batch: list[int] = []
        while not batch and self.reached < self.end:
            first = self.reached
            self.reached = min(
                first + min(self._most_in_a_batch, self._reader.batch_size), self.end
            )
            batch = [
                index
                for index, mark in enumerate(self.marks[first : self.reached], first)
                if mark <= _LAST_TRY
            ]
        return batch

    async def _settle(self, batch: list[int], results: Sequence[Record | Fault]) -> _Retry:
        """Judge what is final."""
        retry = _Retry([])
        if set(map(type, results)) != {Record}:
            batch, results = self._without_retries(batch, results, retry)
        if self._plan.rule.walks_lists:
            await self._judge_with_rests(batch, results)
        elif self._may_gather and len(batch) == 1 and type(results[0]) is Record:
            await self._judge_with_others(batch[0], results[0])
        else:
            self._judge(batch, results)
        if retry.indexes:
            retry.indexes = [index for index in retry.indexes if index < self.end]
        return retry

    async def _judge_with_rests(self, batch: list[int], results: Sequence[Record | Fault]) -> None:
        rest_at = time.monotonic() + _BUSY_SECONDS
        for index, result in zip(batch, results, strict=True):
            if time.monotonic() > rest_at:
                await asyncio.sleep(_REST_SECONDS)
                rest_at = time.monotonic() + _BUSY_SECONDS
            if index < self.end:
                self._judge([index], [result])

    async def _judge_with_others(self, index: int, record: Record) -> None:
        """The first slot to come here judges all the replies that arrived together with its own."""
        self._arrived[index] = record
        if len(self._arrived) > 1:
            return
        try:
            await asyncio.sleep(0)
        finally:
            arrived = self._arrived
            self._arrived = {}
            self._judge(list(arrived), list(arrived.values()))

    def _judge(self, batch: list[int], results: Sequence[Record | Fault]) -> None:
        for result in results:
            if not self.presence.awaited:
                break
            if isinstance(result, Record):
                self.presence.look_at(result.data)
        judged = self._batches.judge(
            [self._start + index for index in batch],
            [self._entries[index] for index in batch],
            results,
            datetime.now(UTC),
        )
        # This runs for every item, so lookups are made once.
        marks = self.marks
        keep = self._judged.append
        size = 0
        read = 0
        for index, item in zip(batch, judged, strict=True):
            if index < self.end:
                keep(item)
                marks[index] = item.mark
                if item.values:
                    size += len(item.values)
                    read += 1
                if type(item) is not NotMatched:
                    self._stop_if_due(index, item)
        self._held += size
        if read:  # A record that was not read says nothing of how large the next will be.
            self._most_in_a_batch = max(1, _BATCH_SIZE * read // size)

    def _without_retries(
        self, batch: list[int], results: Sequence[Record | Fault], retry: _Retry
    ) -> tuple[list[int], list[Record | Fault]]:
        """Those that are final. The others go into `retry`."""
        final = {}
        for index, result in zip(batch, results, strict=True):
            if type(result) is Halt:
                self.halted = result.reason
                self.stop_at(0)
                break
            if isinstance(result, Fault):
                retry.pause = max(retry.pause, result.retry_after or 0)
                wait = backoff(result, self.marks[index] - _UNTRIED + 1)
                if wait is not None and time.monotonic() + wait < self._deadline:
                    self.marks[index] += not result.is_throttled
                    retry.indexes.append(index)
                    retry.wait = max(retry.wait, wait)
                    continue
            final[index] = result
        return list(final), list(final.values())

    def _stop_if_due(self, index: int, item: Judged) -> None:
        cut = None
        if type(item) is Matched and self._matches_wanted is not None:
            self._matched += 1
            if self._matched >= self._matches_wanted:
                cut = match_cut(self.marks, self._matches_wanted)
        elif type(item) is Failed:
            length = self._limits.max_consecutive_failures
            if length <= self.reached:
                cut = failure_cut(self.marks, length, max(0, index - length), index + length)
        if cut is not None:
            self.stop_at(cut)
