"""Carries out one lease: runs the loop, and commits what it finds as it goes."""

import time
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async

from scanbase.jobs import renewing
from scanloop.contracts.plan import Plan
from scanloop.engine.loop import Loop
from scanloop.engine.observed import Observed
from scanloop.readers import Reader
from scanloop.readers.snapshots import SnapshotReader
from scanloop.records.outcomes import Entry
from scans import id_sets, uploads
from scans.work import policy, preparing, sharing, staging, threads
from scans.work.heartbeats import ends_soon, running
from scans.work.leases import Lease, interrupt
from scans.work.pacing import SharedPacer
from scans.work.plans import plan_of


def carry_out(lease: Lease) -> None:
    run = lease.run
    held = lease.slice
    plan = plan_of(run)
    if not run.is_staged:
        threads.may_wait_on_a_source()
    if not run.prepared:
        if not sharing.prepare_all(lease, plan):
            preparing.carry_out(lease, plan)
        return
    assert run.id_set
    pacer = SharedPacer(lease.gate)
    entries = id_sets.entries(run.id_set, held.start, held.stop)
    matched_before = lease.matched_before() if plan.contract.limits.max_matches else 0
    reader = plan.open_reader(uploads.guard())
    if isinstance(reader, SnapshotReader) and run.is_staged:
        reader.answer_from(staging.Staged(run, held.start, entries))
    with renewing(lease.renew_unless_stuck):  # Judging can keep the heartbeats waiting.
        async_to_sync(_scan)(lease, plan, reader, pacer, entries, matched_before)


async def _scan(
    lease: Lease,
    plan: Plan,
    reader: Reader[Any],
    pacer: SharedPacer,
    entries: list[Entry],
    matched_before: int,
) -> None:
    held = lease.slice
    turn = policy.Turn(began=time.monotonic())
    reads = 0
    async with reader:
        loop = Loop(
            plan,
            reader,
            pacer,
            entries,
            deadline=lease.deadline,
            until=turn.until,
            start=held.start,
            marks=held.marks.encode(),
            matched_before=matched_before,
            most_held=policy.MOST_HELD,
        )
        loop.stop_at(lease.run.end - held.start)

        async def commit(last: bool) -> None:
            # Taken with no await between them, so that the marks describe exactly these outcomes.
            judged = loop.take()
            marks = bytes(loop.marks)
            rate = loop.reads / held.slots / (time.monotonic() - turn.began)
            observed = Observed.of(reader, loop.presence, plan.currencies)
            await sync_to_async(lease.commit)(
                judged, marks, loop.reads, last=last, rate=rate, observed=observed
            )
            loop.stored()

        async with running(loop.run(held.slots)) as scanning:
            while not await ends_soon(scanning, loop.is_full):
                await commit(last=False)
                await sync_to_async(pacer.refresh)()
                end = await sync_to_async(lease.wanted_until)()
                loop.stop_at(0 if end is None else end - held.start)
                steady = policy.is_steady(
                    slots=held.slots, slots_in_use=loop.slots_in_use, reads=loop.reads - reads
                )
                reads = loop.reads
                await _yield_or_go_on(lease, loop, turn, steady)
            scanning.result()
    if loop.halted:
        await sync_to_async(interrupt)(lease.run.pk, "error", loop.halted)
    await commit(last=True)


async def _yield_or_go_on(lease: Lease, loop: Loop, turn: policy.Turn, steady: bool) -> None:
    if await sync_to_async(lease.is_in_the_way)():
        loop.wind_up()
    elif turn.may_extend(time.monotonic(), steady=steady) and await sync_to_async(_may_stay)(lease):
        turn.extend(time.monotonic())
        loop.go_on(turn.until)
    if turn.must_drain(time.monotonic(), slots_in_use=loop.slots_in_use):
        await sync_to_async(lease.drain)(loop.reached, loop.slots_in_use)


def _may_stay(lease: Lease) -> bool:
    return lease.is_alone() and lease.has_its_limits() and threads.may_run_long()
