"""Carries out one lease: runs the loop, and commits what it finds as it goes."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings

from scanloop.listing import list_ids
from scanloop.loop import Loop
from scanloop.outcomes import Entry
from scanloop.plan import Plan
from scans import id_sets, tools
from scans.work.leases import TURN_SECONDS, Lease
from scans.work.pacing import SharedPacer

T = TypeVar("T")

HEARTBEAT_SECONDS = 0.5


def carry_out(lease: Lease) -> None:
    run, held = lease.run, lease.slice
    plan = Plan(tools.with_secrets(run.tool_version), run.receipt.contract, run.receipt.as_of)
    pacer = SharedPacer(lease.gate)
    if run.id_set is None:
        async_to_sync(_list)(lease, plan, pacer)
    else:
        entries = id_sets.entries(run.id_set, held.start, held.stop)
        matched_before = lease.matched_before() if plan.contract.limits.max_matches else 0
        async_to_sync(_scan)(lease, plan, pacer, entries, matched_before)


@asynccontextmanager
async def _running(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _ends_soon(task: asyncio.Task[Any]) -> bool:
    await asyncio.wait([task], timeout=HEARTBEAT_SECONDS)
    return task.done()


async def _list(lease: Lease, plan: Plan, pacer: SharedPacer) -> None:
    async with (
        plan.open_reader(settings.GUARD) as reader,
        _running(list_ids(plan, reader, pacer, lease.deadline)) as listing,
    ):
        while not await _ends_soon(listing):
            await sync_to_async(lease.renew)()
            await sync_to_async(pacer.refresh)()
            # At the deadline the listing ends by itself, and keeps the IDs that it has.
            if await sync_to_async(lease.wanted_until)() is None and time.monotonic() < lease.deadline:
                break
    if listing.cancelled():
        await sync_to_async(lease.release)()
    else:
        await sync_to_async(lease.commit_listing)(listing.result())


async def _scan(lease: Lease, plan: Plan, pacer: SharedPacer, entries: list[Entry], matched_before: int) -> None:
    held, began = lease.slice, time.monotonic()
    async with plan.open_reader(settings.GUARD) as reader:
        loop = Loop(
            plan,
            reader,
            pacer,
            entries,
            deadline=lease.deadline,
            until=began + TURN_SECONDS,
            start=held.start,
            marks=held.marks.encode(),
            matched_before=matched_before,
        )
        loop.stop_at(lease.run.end - held.start)

        async def commit(last: bool) -> None:
            # Taken with no await between them, so that the marks describe exactly these outcomes.
            judged, marks, rate = loop.take(), bytes(loop.marks), loop.reads / (time.monotonic() - began)
            await sync_to_async(lease.commit)(judged, marks, loop.reads, last=last, rate=rate)

        async with _running(loop.run(held.lanes)) as scanning:
            while not await _ends_soon(scanning):
                await commit(last=False)
                await sync_to_async(pacer.refresh)()
                end = await sync_to_async(lease.wanted_until)()
                loop.stop_at(0 if end is None else end - held.start)
                if loop.lanes_in_use and time.monotonic() > began + TURN_SECONDS + HEARTBEAT_SECONDS:
                    await sync_to_async(lease.drain)(loop.reached, loop.lanes_in_use)
            scanning.result()
    await commit(last=True)
