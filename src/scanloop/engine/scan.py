"""A whole scan in one process, with no server."""

import asyncio
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from scanloop.contracts.contract import Contract
from scanloop.contracts.id_files import read_ids
from scanloop.contracts.plan import Plan
from scanloop.contracts.tool import Tool
from scanloop.engine.data_age import dated
from scanloop.engine.listing import Listing, list_ids
from scanloop.engine.loop import Loop
from scanloop.engine.observed import Observed
from scanloop.engine.receipt import Findings, tally
from scanloop.engine.remarks import remarks_on
from scanloop.engine.stopping import final_cut
from scanloop.errors import Fault, Refusal
from scanloop.files.layout import Layout
from scanloop.files.opening import from_path
from scanloop.net.guard import Guard
from scanloop.net.pacing import PAUSED_PAST_DEADLINE, Pacer
from scanloop.records.ids import from_list
from scanloop.records.outcomes import Entry, Item, NotScanned


@dataclass(frozen=True)
class Scan:
    tool: str
    findings: Findings
    items: list[Item]

    def receipt(self) -> dict[str, Any]:
        return self.findings.document(str(uuid.uuid4()), self.tool, self.items)


async def scan(
    tool: Tool, contract: Contract, *, guard: Guard, as_of: datetime | None = None
) -> Scan:
    """Raises Refusal, before any read, if the tool or the contract is not sound."""
    tool.check()
    plan = Plan(tool, contract, as_of or datetime.now(UTC).replace(microsecond=0))
    plan.check_examples()
    entries, observed = _fixed_entries(contract, guard)
    limits = contract.limits
    pacer = Pacer(tool.limits.calls_per_second)
    deadline = time.monotonic() + limits.deadline_seconds
    listing: Listing | None = None
    async with plan.open_reader(guard) as reader:
        if contract.ids.query is not None:
            listing = await list_ids(plan, reader, pacer, deadline)
            entries = list(listing.ids)
        wanted = entries[: limits.max_items]
        loop = Loop(plan, reader, pacer, wanted, deadline=deadline)
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                await reader.prepare({entry.item_id for entry in wanted})
            await loop.run(min(tool.limits.concurrency, reader.max_slots))
        observed += Observed.of(reader, loop.presence)

    end, reason = final_cut(
        loop.marks, len(entries), limits, "error" if loop.halted else "deadline"
    )
    if reason == "finished" and listing and listing.interrupted:
        reason = listing.interrupted
    judged = {item.position: item for item in loop.take() if item.position < end}
    items: list[Item] = [
        judged.get(position) or NotScanned(position, entry.item_id, entry.inputs)
        for position, entry in enumerate(entries)
    ]
    gaps = [listing.gap] if listing and listing.gap else []
    if loop.halted:
        observed += Observed(notes=[loop.halted])
    if reason == "deadline" and pacer.paused_until > deadline:
        observed += Observed(notes=[PAUSED_PAST_DEADLINE])
    findings = tally(plan, items, reason, reads=loop.reads, gaps=gaps)
    remarks = remarks_on(plan, observed, findings.counts, datetime.now(UTC))
    return Scan(tool.name, findings.with_remarks(remarks), items)


def _fixed_entries(contract: Contract, guard: Guard) -> tuple[list[Entry], Observed]:
    ids = contract.ids
    if ids.list is not None:
        return list(from_list(ids.list, contract.inputs)), Observed()
    if ids.range:
        return [Entry(str(number)) for number in range(ids.range[0], ids.range[1] + 1)], Observed()
    if ids.file:
        try:
            with from_path(guard.file(ids.file)) as source:
                found = read_ids(
                    source,
                    ids.column,
                    Layout(sheet=ids.sheet, encoding=ids.encoding),
                    contract.inputs,
                )
        except Fault as fault:
            raise Refusal(fault.reason, "ids.file") from None
        dates = dated("ids", source.changed_at)
        return list(found.ids), Observed(
            notes=found.notes, warnings=list(found.warnings), dates=dates
        )
    if ids.query is None:
        raise Refusal(
            "A set or a receipt lives on a server. "
            "Give a list, a range, a file or a query instead.",
            "ids",
        )
    return [], Observed()
