"""Judging some of a receipt's matches again, with their related records as they are now.

Callers check who may ask.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from msgspec import structs

from receipts import items
from receipts.models import Receipt
from receipts.related.stored import stored_lookups
from receipts.results import Results
from scanloop.contracts.contract import OWN
from scanloop.contracts.judge import Judged
from scanloop.contracts.plan import Plan
from scanloop.contracts.related.lists import Partners
from scanloop.engine import relating
from scanloop.engine.scan import FixedIds, Scan, sides_of
from scanloop.errors import Refusal
from scanloop.records.erased import has_lost_its_id
from scanloop.records.outcomes import Entry, Item, NotScanned
from scanloop.rules.nodes import ID
from scans import live

MAX_RECORDS = 200_000  # Of one side. They are held in memory.
_LOST_IDS = "Some of its IDs were erased. Run the contract again."
_PARTNERS = 20  # Of each item's, in the first pass.
_WITNESSES = 10  # If even these records are gone, the source is more likely at fault.


class Recheck:
    """Its methods raise Fault if a tool's slots do not come free."""

    def __init__(self, results: Results, plan: Plan, matches: Sequence[Item]) -> None:
        self._results = results
        self._receipt = results.receipt
        self._plan = plan
        self._matches = matches
        self._ids = {OWN: self._own_ids()}
        for name in plan.side_names[1:]:
            self._ids[name] = self._their_ids(name)
        listed = {entry.item_id for entry in self._ids[OWN].entries}
        self.unlisted = {item.item_id for item in matches} - listed

    def passes(self) -> Iterator[dict[str, Judged]]:
        """By ID: first from the records that the matches had, and then from all the records.

        What the first pass does not read leaves lists open, so it never gives a wrong answer.
        """
        known = self._known_records()
        scans = {name: self._read(name, known[name]) for name in self._ids}
        yield self._judged(scans)
        short = [name for name in scans if self._needs_more(name, known[name])]
        if short:
            # Its own records come last, so that they are the freshest.
            for name in dict.fromkeys([*(one for one in short if one != OWN), OWN]):
                scans[name] = self._read(name, None if name in short else known[name])
            yield self._judged(scans)

    def _own_ids(self) -> FixedIds:
        relations = self._plan.relations.values()
        if any(one.is_own or (one.related.has_same_ids and one.related.on) for one in relations):
            return self._every_id(OWN)
        return FixedIds([Entry(item.item_id, item.inputs) for item in self._matches])

    def _their_ids(self, name: str) -> FixedIds:
        related = self._plan.relations[name].related
        if not (related.has_same_ids and related.on):
            return self._every_id(name)
        own = self._ids[OWN]
        return FixedIds([Entry(entry.item_id) for entry in own.entries], gaps=own.gaps)

    def _every_id(self, name: str) -> FixedIds:
        """A saved query is run again. Any other set of IDs is frozen."""
        side = self._plan.side(name)
        has_same_ids = name != OWN and self._plan.relations[name].related.has_same_ids
        if side.contract.ids.query is not None and not has_same_ids:
            return live.list_side(side)
        stored = self._receipt.sides[name]
        left = (one for one in items.every(stored) if not has_lost_its_id(one))
        entries = [Entry(one.item_id, one.inputs) for one in left]
        lost = [_LOST_IDS] if len(entries) < stored.requested else []
        return FixedIds(entries, gaps=[*stored.gaps, *lost])

    def _known_records(self) -> dict[str, set[str]]:
        """By side, the IDs that most likely decide the matches."""
        own = {item.item_id for item in self._matches}
        known = {OWN: set(own)}
        for name in self._plan.side_names[1:]:
            known[name] = own | _some_that_exist(self._receipt.sides[name])
        for link, matches in self._by_link().items():
            for one in stored_lookups(link).each(matches):
                for name, found in one.lists.items():
                    if isinstance(found, Partners):
                        side = self._plan.relations[name].side
                        known[side].update(values[ID] for values in islice(found, _PARTNERS))
        return known

    def _by_link(self) -> dict[Receipt, list[Item]]:
        found: dict[Receipt, list[Item]] = {}
        for item in self._matches:
            link, position = self._results.locate(item.position)
            found.setdefault(link, []).append(structs.replace(item, position=position))
        return found

    def _needs_more(self, name: str, known: Collection[str]) -> bool:
        entries = self._ids[name].entries
        is_a_list = any(one.side == name for one in self._plan.relations.values())
        unread = any(entry.item_id not in known for entry in entries)
        return is_a_list and unread and len(entries) <= MAX_RECORDS

    def _read(self, name: str, only: Collection[str] | None) -> Scan:
        """Each of the side's other IDs is there as not scanned."""
        side = self._plan.side(name)
        every = self._ids[name]
        wanted = [entry for entry in every.entries if only is None or entry.item_id in only]
        scan = live.read_side(side, every._replace(entries=wanted), keep=True)
        read = {item.item_id: item for item in scan.items}
        placed = [
            structs.replace(read[entry.item_id], position=position)
            if entry.item_id in read
            else NotScanned(position, entry.item_id, entry.inputs)
            for position, entry in enumerate(every.entries)
        ]
        return replace(scan, items=placed)

    def _judged(self, scans: Mapping[str, Scan]) -> dict[str, Judged]:
        plan = self._plan
        self._refuse_new_warnings(scans)
        sides = sides_of(plan, scans)
        lookups = relating.lookups(plan, sides, relating.join_all(plan, sides))
        wanted = {item.item_id for item in self._matches}
        staged = lookups.each(item for item in scans[OWN].items if item.item_id in wanted)
        judged = map(plan.judge_staged, staged)
        return {item.item_id: item for item in judged if not isinstance(item, NotScanned)}

    def _refuse_new_warnings(self, scans: Mapping[str, Scan]) -> None:
        """The reviewers saw those of the receipt."""
        findings = {name: scan.findings for name, scan in scans.items()}
        seen = {one.code for one in self._receipt.scan_warnings}
        seen.update(self._plan.contract.expected_warnings)
        for warning in relating.observed_on_other_sides(self._plan, findings, {}).warnings:
            if warning.code not in seen:
                raise Refusal(warning.message)


def _some_that_exist(side: Receipt) -> set[str]:
    read = side.items.filter(outcome="not_matched", missing=False)
    return {item.item_id for item in items.at(side.pk, islice(read.positions(side), _WITNESSES))}
