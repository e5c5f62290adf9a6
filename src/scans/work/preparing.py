"""The lease that comes before a run's slices: it lists the IDs, and takes any snapshot."""

import time
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async

from scanloop.contracts.plan import Plan
from scanloop.engine.listing import Listing, list_ids
from scanloop.engine.observed import Observed
from scanloop.readers import Reader
from scanloop.readers.lists.listed import Listed, ListingReader
from scanloop.readers.snapshots import SnapshotReader
from scanloop.records.ids import IdList
from scanloop.records.paging import pages_of
from scans import id_sets, uploads
from scans.work import checkpoints, policy, staging
from scans.work.heartbeats import ends_soon, running
from scans.work.leases import Lease
from scans.work.pacing import SharedPacer


class _GaveWay(Exception):
    """The listing stopped between two pages, for another run's sake."""


class _ListingPacer(SharedPacer):
    must_give_way = False

    async def call(self, attempt: Callable[[], Awaitable[Any]], by: float) -> Any:
        if self.must_give_way:
            raise _GaveWay
        return await super().call(attempt, by)


def carry_out(lease: Lease, plan: Plan) -> None:
    run = lease.run
    pacer = _ListingPacer(lease.gate)
    reader = plan.open_reader(uploads.guard(), pacer.until(lease.deadline))
    if run.id_set is not None:
        async_to_sync(_prepare)(lease, reader, staging.wanted_by(run), None)
    elif run.reads_same_ids:
        async_to_sync(_prepare)(lease, reader, None, _same_ids(lease))
    else:
        async_to_sync(_list)(lease, plan, reader, pacer)


def _same_ids(lease: Lease) -> Listing:
    """Those of the whole scan. On a retry, that takes in the IDs that were answered before."""
    whole = lease.run.side_of
    assert whole
    id_set = whole.receipt.chain()[0].run.sides[0].id_set
    if id_set is None:
        return Listing(IdList(), "The scan's own IDs were never listed.")
    ids = IdList()
    for page in pages_of(id_sets.every_entry(id_set), 100_000):
        lease.renew()
        for entry in page:
            ids.add(entry.item_id)
    return Listing(ids, " ".join(id_set.gaps) or None)


async def _prepare(
    lease: Lease, reader: Reader[Any], wanted: Collection[str] | None, listing: Listing | None
) -> None:
    async with reader:
        async with running(reader.prepare(wanted)) as working:
            while not await ends_soon(working):
                await sync_to_async(lease.renew)()
                if await sync_to_async(lease.wanted_until)() is None:
                    break
        if working.cancelled():
            await sync_to_async(lease.release)()
        else:
            working.result()
            await _commit(lease, reader, listing)


async def _list(lease: Lease, plan: Plan, reader: Reader[Any], pacer: _ListingPacer) -> None:
    async with reader:
        began = time.monotonic()
        listed = reader.listed if isinstance(reader, ListingReader) else None
        if listed is not None:
            await sync_to_async(checkpoints.restore)(lease, listed)
        until = policy.end_of_listing_turn(began, time.monotonic())
        async with running(list_ids(plan, reader, pacer, lease.deadline)) as working:
            while not await ends_soon(working):
                await _save_or_renew(lease, listed)
                await sync_to_async(pacer.refresh)()
                now = time.monotonic()
                # At the deadline a listing ends by itself, and keeps the IDs that it has.
                if await sync_to_async(lease.wanted_until)() is None and now < lease.deadline:
                    break
                if listed is not None and policy.is_long_pause(now, pacer.paused_until):
                    break
                if listed is not None and now > until:
                    pacer.must_give_way = not await sync_to_async(lease.is_alone)()
        if working.cancelled() or isinstance(working.exception(), _GaveWay):
            await _save_or_renew(lease, listed)
            await sync_to_async(lease.release)()
        else:
            await _commit(lease, reader, working.result())


async def _save_or_renew(lease: Lease, listed: Listed | None) -> None:
    if listed is None or not listed.unsaved:
        await sync_to_async(lease.renew)()
        return
    steps = listed.unsaved
    listed.unsaved = []
    await sync_to_async(checkpoints.save)(lease, steps, len(listed))


async def _commit(lease: Lease, reader: Reader[Any], listing: Listing | None) -> None:
    index = reader.index if isinstance(reader, SnapshotReader) else None
    await sync_to_async(lease.commit_preparation)(listing, index, Observed.of(reader))
