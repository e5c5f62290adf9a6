"""Which items each of a tool's two periods covers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from receipts import chunks, items
from receipts.erasing.items import places_for
from receipts.models import Receipt
from receipts.proofs.erasures import Place
from receipts.related.stored import stored_lookups
from scanloop.contracts.contract import OWN
from scanloop.contracts.related.lists import Partners

Stage = Literal["values", "matches"]  # As a tool's keep_days names them.
STAGES: tuple[Stage, ...] = ("values", "matches")


def places_of(part: Receipt, *stages: Stage) -> Iterator[Place]:
    positions = set().union(*(_positions(part, stage) for stage in stages))
    return places_for(part, sorted(positions))


def _positions(part: Receipt, stage: Stage) -> set[int]:
    """A side's record counts as a match if a match or a failure relates to it, or is it."""
    plain = _with_outcome(part, "not_matched")
    whole = part.side_of
    deciding = set()
    if whole:
        of_note = whole.rows.filter(outcome__in=items.ALWAYS_ROWS).positions(whole)
        deciding = plain & related_to(whole, of_note).get(part.side_name, set())
    if stage == "values":
        return plain - deciding
    rest = deciding | _with_outcome(part, "matched") | _with_outcome(part, "failed")
    return rest | _with_outcome(part, "not_scanned") if part.contract.inputs else rest


def _with_outcome(part: Receipt, outcome: str) -> set[int]:
    found = set(part.rows.filter(outcome=outcome).values_list("position", flat=True))
    for start, marks in part.chunks.filter(outcome=outcome).values_list("start", "marks"):
        found.update(at for at, mark in enumerate(marks, start) if mark != chunks.HOLE)
    return found


def related_to(whole: Receipt, positions: Iterable[int]) -> dict[str, set[int]]:
    """By side, the records that these items were judged with, and their own."""
    found: dict[str, set[int]] = defaultdict(set)
    for _, side, records in relations_of(whole, positions):
        found[side].update(records)
    return found


def relations_of(
    whole: Receipt, positions: Iterable[int]
) -> Iterator[tuple[int, str, Iterable[int]]]:
    """An item's position, a side, and some of the records there that it was judged with."""
    own = set(positions)
    yield from ((position, OWN, [position]) for position in own)
    if not own:
        return
    # An item that is erased has no key, so the keys come from its own side while that has them.
    for one in stored_lookups(whole).each(items.at(whole.sides[OWN].pk, own)):
        for name, partners in one.lists.items():
            if isinstance(partners, Partners):
                yield one.item.position, whole.judge.relations[name].side, partners.positions()
