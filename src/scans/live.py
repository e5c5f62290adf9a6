"""Reads outside a run, with a tool's newest version and within its limits.

Callers check who may ask.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from asgiref.sync import async_to_sync
from django.utils import timezone

from receipts.models import Receipt
from scanloop.contracts.contract import Contract, Limits
from scanloop.contracts.judge import Judged
from scanloop.contracts.plan import Plan
from scanloop.contracts.tool import Tool
from scanloop.engine.listing import list_ids
from scanloop.engine.loop import Loop
from scanloop.engine.scan import FixedIds, Scan, read
from scanloop.errors import Fault, Refusal
from scanloop.net.pacing import OutOfTime
from scanloop.readers import Access, Reader, Record
from scanloop.readers.base import QueryTrial
from scanloop.records.extraction import Extractor
from scanloop.records.outcomes import Entry
from scanloop.records.values import Values
from scans import kept_files, tools, uploads
from scans.kept_files import LivePlan
from scans.models import RegisteredTool
from scans.work.pacing import SharedPacer
from scans.work.policy import TURN_SECONDS
from scans.work.reservations import reserved

MAX_SLOTS = 16
LISTING_SECONDS = 30  # For which a person waits while lists are gone through.


@dataclass
class Reading:
    """One record, with every field that the tool registers."""

    result: Record | Fault
    item_id: str = ""
    values: Values = field(default_factory=dict)
    # One for the read, or one for each field at fault.
    faults: list[Fault] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    queries: list[QueryTrial] = field(default_factory=list)
    reply: str | None = None
    milliseconds: int = 0


def read_one(
    tool_id: int, tool: Tool, item_id: str | None, *, warn: bool = False, whole: bool = False
) -> Reading:
    access = Access(
        tool.plain_secrets(),
        uploads.guard(),
        tool.fields,
        Limits().call_timeout_seconds,
        keep_reply=whole,
    )
    try:
        with reserved(tool_id, 1) as (gate, _):
            reading = async_to_sync(_read_one)(tool, access, SharedPacer(gate), item_id, warn)
    except Fault as fault:
        reading = Reading(fault)
    except OutOfTime:
        reading = Reading(
            Fault("rate_limited", "The tool is paused, or its rate limit is used up. Try later.")
        )
    if isinstance(reading.result, Fault):
        reading.faults.append(reading.result)
        return reading
    for one in tool.fields:
        values, problem = Extractor([one], access.secrets).extract(reading.result.data)
        reading.values |= values
        if problem:
            reading.faults.append(problem)
    return reading


async def _read_one(
    tool: Tool, access: Access, pacer: SharedPacer, item_id: str | None, warn: bool
) -> Reading:
    if not await pacer.turn(by=time.monotonic() + access.timeout):
        raise OutOfTime
    access = replace(access, paced=pacer.until(time.monotonic() + LISTING_SECONDS))
    if item_id is None:
        async with tool.reader(tool.settings, access) as lister:
            item_id = await lister.first_id()
    async with tool.reader(tool.settings, access) as reader:
        began = time.monotonic()
        await reader.prepare({item_id})
        [result] = await reader.read([item_id])
        reading = Reading(
            result,
            access.secrets.mask(item_id),
            milliseconds=round((time.monotonic() - began) * 1000),
        )
        if warn:
            reading.warnings = [one.message for one in reader.scan_warnings]
            reading.warnings += reader.notes
        reading.reply = reader.last_reply and access.secrets.mask(reader.last_reply)
        try:
            if warn and isinstance(result, Record):
                reading.warnings += await reader.warnings()
        except Fault as fault:
            reading.warnings += [f"The source's settings could not be checked. {fault.reason}"]
        if warn:
            reading.queries = await tried_queries(reader)
    reading.warnings = list(dict.fromkeys(map(access.secrets.mask, reading.warnings)))
    return reading


async def tried_queries(reader: Reader[Any]) -> list[QueryTrial]:
    mask = reader.access.secrets.mask
    return [one._replace(said=mask(one.said)) for one in await reader.try_queries()]


def without_stops(contract: Contract) -> Contract:
    """With no limit that stops a few reads early."""
    limits = contract.limits.model_copy(
        update={"max_matches": None, "max_consecutive_failures": 10**6}
    )
    return contract.model_copy(update={"limits": limits})


def plan_as_of_now(registered: RegisteredTool, receipt: Receipt) -> LivePlan:
    """Raises Refusal if the receipt's contract no longer fits the tool, or a tool is archived."""
    named = RegisteredTool.objects.filter(
        name__in=[registered.name, *receipt.contract.related_tools]
    )
    for archived in named.archived():
        archived.require_in_use()
    now = timezone.now().replace(microsecond=0)
    tool = tools.with_secrets(registered.current)
    contract = without_stops(receipt.contract)
    others = tools.definitions_named(contract.related_tools)
    return LivePlan(tool, contract, now, others=others, parameters=receipt.parameter_values)


def read_side(
    side: Plan, fixed: FixedIds | None, limits: Limits | None = None, *, keep: bool = False
) -> Scan:
    """With no `fixed` IDs, they are listed by its saved query. For `keep`, see `kept_files`."""
    with _readable(side, limits or side.contract.limits, keep) as (plan, pacer, slots):
        return async_to_sync(read)(plan, uploads.guard(), fixed, pacer, slots)


def list_side(side: Plan) -> FixedIds:
    async def run(plan: Plan, pacer: SharedPacer) -> FixedIds:
        deadline = time.monotonic() + plan.contract.limits.deadline_seconds
        async with plan.open_reader(uploads.guard()) as reader:
            listing = await list_ids(plan, reader, pacer, deadline)
            return FixedIds(list(listing.ids), gaps=[listing.gap] if listing.gap else [])

    with _readable(side, side.contract.limits, keep=True) as (plan, pacer, _):
        return async_to_sync(run)(plan, pacer)


@contextmanager
def _readable(side: Plan, limits: Limits, keep: bool) -> Iterator[tuple[Plan, SharedPacer, int]]:
    """The side with its tool's secrets, and with slots. Raises Fault if none come free."""
    registered = RegisteredTool.objects.get(name=side.tool.name)
    plan = LivePlan(
        tools.with_secrets(registered.current),
        side.contract.model_copy(update={"limits": limits}),
        side.as_of,
        parameters=side.parameters,
        reading=side.fields,
    )
    wanted = min(plan.tool.reader.max_slots, MAX_SLOTS)
    with reserved(registered.pk, wanted) as (gate, slots):
        if keep:
            kept_files.lend(plan)
        yield plan, SharedPacer(gate), slots


def judge_again(
    tool_id: int,
    plan: Plan,
    entries: Sequence[Entry],
    marks: bytes,
    listing_seconds: float = LISTING_SECONDS,
    before_reading: Callable[[], object] = lambda: None,
) -> tuple[list[Judged], bytes]:
    """One turn of the loop.

    Gives the outcomes that it reached, and the marks that count the tries of the rest.
    """
    seconds = TURN_SECONDS + plan.contract.limits.call_timeout_seconds + 2

    async def run(pacer: SharedPacer, slots: int) -> tuple[list[Judged], bytes]:
        paced = pacer.until(time.monotonic() + listing_seconds)
        async with plan.open_reader(uploads.guard(), paced) as reader:
            await reader.prepare({entry.item_id for entry in entries})
            now = time.monotonic()
            loop = Loop(
                plan,
                reader,
                pacer,
                entries,
                deadline=now + seconds,
                until=now + TURN_SECONDS,
                marks=marks,
            )
            await loop.run(slots)
        if loop.halted:
            raise Refusal(loop.halted)
        return loop.take(), bytes(loop.marks)

    wanted = min(len(entries), plan.tool.reader.max_slots, MAX_SLOTS)
    with reserved(tool_id, wanted) as (gate, slots):
        before_reading()
        return async_to_sync(run)(SharedPacer(gate), slots)
