"""A whole scan in one process, with no server."""

import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from scanloop.contract import Contract
from scanloop.errors import Refusal
from scanloop.guard import Guard
from scanloop.ids import from_list
from scanloop.listing import Listing, list_ids
from scanloop.loop import Loop
from scanloop.outcomes import Entry, Item, NotScanned
from scanloop.pacing import PAUSED_PAST_DEADLINE, Pacer
from scanloop.plan import Plan
from scanloop.receipt import Findings, tally
from scanloop.stopping import final_cut
from scanloop.tool import Tool


@dataclass(frozen=True)
class Scan:
    tool: str
    findings: Findings
    items: list[Item]

    def receipt(self) -> dict[str, Any]:
        return self.findings.document(str(uuid.uuid4()), self.tool, self.items)


async def scan(tool: Tool, contract: Contract, *, guard: Guard, as_of: datetime | None = None) -> Scan:
    """Raises Refusal, before any read, if the tool or the contract is not sound."""
    tool.check()
    plan = Plan(tool, contract, as_of or datetime.now(UTC).replace(microsecond=0))
    plan.check_examples()
    entries = _fixed_entries(contract)
    limits, pacer = contract.limits, Pacer(tool.limits.calls_per_second)
    deadline = time.monotonic() + limits.deadline_seconds
    listing: Listing | None = None
    async with plan.open_reader(guard) as reader:
        if contract.ids.query is not None:
            listing = await list_ids(plan, reader, pacer, deadline)
            entries = list(listing.ids)
        loop = Loop(plan, reader, pacer, entries[: limits.max_items], deadline=deadline)
        await loop.run(min(tool.limits.concurrency, reader.max_lanes))

    end, reason = final_cut(loop.marks, len(entries), limits, "deadline")
    if reason == "finished" and listing and listing.interrupted:
        reason = listing.interrupted
    judged = {item.position: item for item in loop.take() if item.position < end}
    items: list[Item] = [
        judged.get(position) or NotScanned(position, entry.item_id, entry.inputs)
        for position, entry in enumerate(entries)
    ]
    gaps = [listing.gap] if listing and listing.gap else []
    notes = [PAUSED_PAST_DEADLINE] if reason == "deadline" and pacer.paused_until > deadline else []
    return Scan(tool.name, tally(plan, items, reason, reads=loop.reads, gaps=gaps, notes=notes), items)


def _fixed_entries(contract: Contract) -> list[Entry]:
    ids = contract.ids
    if ids.list is not None:
        return list(from_list(ids.list, contract.inputs))
    if ids.range:
        return [Entry(str(number)) for number in range(ids.range[0], ids.range[1] + 1)]
    if ids.query is None:
        raise Refusal("A set or a receipt lives on a server. Give a list, a range or a query instead.", "ids")
    return []
