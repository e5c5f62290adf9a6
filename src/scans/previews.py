"""Trying a contract on a few of its IDs. It is logged, and nothing that is read is stored."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from asgiref.sync import async_to_sync
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from receipts.proofs import sha256
from scanbase.actors import Actor
from scanloop.contracts.contract import OWN, Contract
from scanloop.contracts.judge import Judged
from scanloop.contracts.parameters import read_parameters
from scanloop.contracts.plan import Plan
from scanloop.contracts.related.lists import Lists
from scanloop.engine import relating
from scanloop.engine.remarks import on_the_rule
from scanloop.engine.scan import sides_of
from scanloop.errors import Fault, Refusal
from scanloop.limits import MAX_IDS
from scanloop.net.pacing import OutOfTime
from scanloop.readers.files import FileReader
from scanloop.readers.lists.listed import ListingReader
from scanloop.readers.snapshots import is_from_snapshot
from scanloop.records.ids import IdList, read_id
from scanloop.records.outcomes import Entry, NotScanned
from scanloop.records.warnings import ScanWarning
from scans import glimpses, id_sets, live, tools, uploads
from scans.models import RegisteredTool
from scans.work.pacing import SharedPacer
from scans.work.reservations import reserved

FEW = 5
COUNTING_SECONDS = 3
# About what a small server judges and stores, where the source is no limit.
ITEMS_A_SECOND = 15_000


@dataclass
class Preview:
    plan: Plan
    count: int = 0
    counted_all: bool = True
    items: list[Judged] = field(default_factory=list)
    trouble: str | None = None
    call_seconds: float = 0
    listing_seconds: float | None = None  # If its list holds the records, so that no call follows.
    # For a contract with related lists: each item's by its position, and how far each was read.
    lists: dict[int, Lists] = field(default_factory=dict)
    related: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def warnings(self) -> list[ScanWarning]:
        """Those that any run would have, whatever it read."""
        expected = self.plan.contract.expected_warnings
        return [warning for warning in on_the_rule(self.plan) if warning.code not in expected]

    @property
    def past_their_limit(self) -> dict[str, int]:
        """By name, how many IDs each other side has, if a run would not read them all."""
        return {
            name: side["requested"]
            for name, side in self.related.items()
            if not self.plan.relations[name].is_own
            and side["requested"] > self.plan.side(name).contract.limits.max_items
        }

    @property
    def roomy_limit(self) -> int:
        """A limit on items that leaves each list room to grow: the next power of ten."""
        digits = len(str(max([self.count, *self.past_their_limit.values()])))
        return min(int(10**digits), MAX_IDS)

    @property
    def seconds(self) -> float:
        """About how long a run would take, if the calls that were tried are typical."""
        tool = self.plan.tool
        count = min(self.count, self.plan.contract.limits.max_items)
        calls = -(-count // tool.reader.batch_size)
        if self.listing_seconds is not None:
            return max(self.listing_seconds, count / ITEMS_A_SECOND)
        if tool.settings.needs_snapshot:
            by_source = self.call_seconds  # Nearly all of it is the one parse.
            calls = 0
        else:
            by_source = -(-calls // tool.limits.concurrency) * self.call_seconds
        return max(
            by_source,
            calls / (tool.limits.calls_per_second or float("inf")),
            count / ITEMS_A_SECOND,
        )


def preview(
    actor: Actor,
    contract: Contract,
    *,
    item_id: str | None = None,
    count_ids: bool = False,
    parameters: Mapping[str, Any] | None = None,
) -> Preview:
    """Of its first few IDs, or of `item_id`.

    A saved query is followed past those only with `count_ids`.
    """
    actor.require("scans.preview")
    registered = tools.find(actor, contract.tool)
    tool = tools.with_secrets(registered.current)
    now = timezone.now().replace(microsecond=0)
    plan = Plan(
        tool,
        live.without_stops(contract),
        now,
        others=tools.definitions(tools.related_to(actor, contract)),
        parameters=read_parameters(contract.parameters, parameters),
    )
    tried = Preview(plan)
    entries = _fixed_entries(actor, registered, tried, item_id)
    ledger.note(
        actor,
        "contract.previewed",
        f"tool:{registered.name}",
        rule_hash=Erasable(sha256(contract.rule)),
        item_id=Erasable(item_id),
        **({"related_tools": contract.related_tools} if contract.related_tools else {}),
    )
    try:
        if entries is None:
            with reserved(registered.pk, 1) as (gate, _):
                entries = async_to_sync(_listed)(tried, SharedPacer(gate), count_ids)
        began = time.monotonic()
        if plan.relations:
            judged = _with_related(actor, tried, entries)
        else:
            judged, _ = live.judge_again(registered.pk, plan, entries, b"0" * len(entries))
        tried.call_seconds = time.monotonic() - began
        tried.items = sorted(judged, key=lambda item: item.position)
        if len(judged) < len(entries):
            tried.trouble = (
                f"{len(entries) - len(judged)} had no answer in time. "
                "The source may be slow, or the tool paused."
            )
    except Fault as fault:
        tried.trouble = fault.reason
    return tried


def _with_related(actor: Actor, tried: Preview, entries: Sequence[Entry]) -> list[Judged]:
    plan = tried.plan
    scans = glimpses.of_sides(actor, plan, entries)
    sides = sides_of(plan, scans)
    lookups = relating.lookups(plan, sides, relating.join_all(plan, sides))
    read_by = {name: one.findings for name, one in scans.items()}
    tried.related = relating.coverage(plan, read_by, {})
    short = [name for name, one in tried.related.items() if one["not_scanned"]]
    if short and not tried.past_their_limit:
        tried.trouble = (
            f"A preview reads for only {glimpses.SECONDS} seconds, and did not reach all of "
            f"{', '.join(short)}. A run may decide what it could not."
        )
    wanted = {entry.item_id for entry in entries}
    judged = []
    for staged in lookups.each(item for item in scans[OWN].items if item.item_id in wanted):
        item = plan.judge_staged(staged)
        if not isinstance(item, NotScanned):
            judged.append(item)
            tried.lists[item.position] = staged.lists
    return judged


def _fixed_entries(
    actor: Actor, registered: RegisteredTool, tried: Preview, item_id: str | None
) -> list[Entry] | None:
    """None for a saved query."""
    contract = tried.plan.contract
    try:
        if item_id is not None and not contract.inputs:
            return [Entry(read_id(item_id))]
    except ValueError as error:
        raise Refusal(f"The ID {error}.", "item_id") from None
    with id_sets.on_trial(actor, registered, contract) as id_set:
        if id_set is None:
            return None
        chosen = (
            entry for entry in id_sets.every_entry(id_set) if item_id in (None, entry.item_id)
        )
        tried.count = id_set.count
        entries = list(islice(chosen, 1 if item_id else FEW))
    if item_id and not entries:
        raise Refusal(
            "The contract's inputs come with its IDs, and this is not one of those.", "item_id"
        )
    return entries


async def _listed(tried: Preview, pacer: SharedPacer, count_ids: bool) -> list[Entry]:
    plan = tried.plan
    ids = IdList()
    async with plan.open_reader(uploads.guard()) as reader:
        if isinstance(reader, FileReader):
            await reader.prepare(None)
        by = time.monotonic() + COUNTING_SECONDS + plan.contract.limits.call_timeout_seconds
        tried.counted_all = False
        began = time.monotonic()
        pages = reader.list_ids(plan.contract.ids.query or "", pacer.until(by))
        with suppress(TimeoutError, OutOfTime):
            async with asyncio.timeout(by - began), aclosing(pages):
                try:
                    async for page in pages:
                        for raw in page:
                            ids.add(plan.secrets.mask(read_id(raw)))
                        counting = count_ids and time.monotonic() < began + COUNTING_SECONDS
                        if len(ids) >= FEW and not counting:
                            break
                    else:
                        tried.counted_all = True
                except (Fault, ValueError) as error:
                    cause = error.reason if isinstance(error, Fault) else f"An ID {error}."
                    tried.trouble = f"The saved query stopped after {len(ids):,} IDs. {cause}"
        if isinstance(reader, ListingReader) and is_from_snapshot(reader):
            tried.listing_seconds = time.monotonic() - began
    tried.count = len(ids)
    return list(islice(ids, FEW))
