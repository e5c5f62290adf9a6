"""Preparing at once all the runs of a pack that read the same table, which is parsed once."""

import asyncio
import threading
from typing import NamedTuple

from asgiref.sync import async_to_sync, sync_to_async
from django.db import transaction

from scanbase.stalls import staying_awake
from scanloop.contracts.plan import Plan
from scanloop.engine.listing import Listing, list_ids
from scanloop.engine.observed import Observed
from scanloop.readers.shared_tables import Need, Shared, parse_once
from scanloop.readers.snapshots import About
from scanloop.readers.table import TableReader
from scans import uploads
from scans.models import IdSet, Run
from scans.models.runs import RunQuerySet
from scans.work import staging
from scans.work.heartbeats import ends_soon, running
from scans.work.leases import Lease
from scans.work.pacing import SharedPacer
from scans.work.plans import plan_of
from scans.work.waking import wake


class _Parsed(NamedTuple):
    """For one run."""

    run: Run
    about: About
    observed: Observed


def _sharers(run: Run) -> RunQuerySet:
    """With the run itself."""
    shares = run.pack_run_id and run.needs_snapshot
    if not (shares and run.tool_version.definition.reader is TableReader):
        return Run.with_sides.none()
    same = {"pack_run": run.pack_run_id, "tool_version": run.tool_version_id}
    return Run.with_sides.active().filter(**same, needs_snapshot=True, interrupted=None)


def is_being_parsed_for(run: Run) -> bool:
    return _sharers(run).filter(slices__lease_until__isnull=False).exists()


def prepare_all(lease: Lease, plan: Plan) -> bool:
    """Parses the table for every run that shares it. False if the lease must parse it alone."""
    found = _sharers(lease.run).select_related("receipt", "id_set", "tool", "tool_version")
    runs = [one for one in found if one.id_set or not one.reads_same_ids]
    if len(runs) < 2 or lease.run not in runs:
        return False
    needs = [Need(one.receipt.judge.fields, staging.wanted_by(one)) for one in runs]
    return async_to_sync(_prepare)(lease, plan, runs, needs)


async def _prepare(lease: Lease, plan: Plan, runs: list[Run], needs: list[Need]) -> bool:
    reader = plan.open_reader(uploads.guard())
    assert isinstance(reader, TableReader)
    stopping = threading.Event()
    try:
        async with running(asyncio.to_thread(parse_once, reader, needs, stopping)) as parsing:
            while not await ends_soon(parsing):
                await sync_to_async(lease.renew)()
                if await sync_to_async(lease.wanted_until)() is None:
                    await sync_to_async(lease.release)()
                    return True
    finally:
        stopping.set()
    shared = parsing.result()
    if shared is None:
        return False
    async with reader:
        reader.snapshot = reader.index = shared.rows
        parsed = []
        for run, about in zip(runs, shared.abouts, strict=True):
            if about:
                shared.rows.about = about
                parsed.append(_Parsed(run, about, Observed.of(reader)))
        listing = await _listing(lease, reader, parsed)
        return lease.run in await sync_to_async(_commit)(lease, shared, parsed, listing)


async def _listing(lease: Lease, reader: TableReader, parsed: list[_Parsed]) -> Listing | None:
    """None if no run needs it, or it is not the same for all: it is empty, or ran out of time."""
    unlisted = [one.run for one in parsed if one.run.id_set is None]
    if not unlisted:
        return None
    plan = await sync_to_async(plan_of)(unlisted[0])
    pacer = await sync_to_async(SharedPacer)(lease.gate)
    async with running(list_ids(plan, reader, pacer, lease.deadline)) as working:
        while not await ends_soon(working):
            await sync_to_async(lease.renew)()
    listing = working.result()
    return listing if listing.ids and listing.interrupted != "deadline" else None


def _commit(
    lease: Lease, shared: Shared, parsed: list[_Parsed], listing: Listing | None
) -> list[Run]:
    """Gives the runs that it has prepared."""
    with transaction.atomic(), staying_awake():
        lease.renew()
        waiting = set(_sharers(lease.run).order_by("pk").select_for_update(no_key=True))
        parsed = [one for one in parsed if one.run in waiting and (one.run.id_set or listing)]
        id_set: IdSet | None = None
        staged_in_full = None
        for run, about, observed in sorted(parsed, key=_most_items_first):
            if run.id_set is not None or listing is None:
                staging.stage(run, shared.rows, in_order=False)
            else:
                id_set = id_set or staging.freeze(run, listing)
                staging.give_ids(run, id_set, listing)
                if staged_in_full:
                    staging.stage_like(run, staged_in_full)
                else:
                    staging.stage(run, shared.rows, in_order=not listing.ids.duplicates)
                    staged_in_full = run
            staging.mark_prepared(run, about, observed)
        wake()
    return [one.run for one in parsed]


def _most_items_first(one: _Parsed) -> int:
    return -one.run.receipt.contract.limits.max_items
