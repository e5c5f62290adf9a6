"""Telling a match that was fixed from one that an edited contract or tool only stopped seeing."""

from collections.abc import Iterator

from receipts import items
from receipts.models import Receipt
from receipts.related.stored import lookups_under
from scanbase.stalls import staying_awake
from scanloop.contracts.judge import Judge
from scanloop.contracts.places import way_to_records
from scanloop.contracts.related.lists import Lookups
from scanloop.engine.replay import not_stored, related_not_stored, replay
from scanloop.records.outcomes import NotMatched
from scanloop.records.values import restore
from scans.findings.lists import of_receipt
from scans.models import Run


def no_longer_checked(run: Run) -> Iterator[int]:
    """The open findings that this run does not match, but which their own rule may still.

    Gives their keys.
    """
    findings = of_receipt(run.receipt).open()
    for earlier in findings.receipts("receipt"):
        if _definitions(earlier) == _definitions(run.receipt):
            continue
        keys = dict(findings.filter(receipt=earlier).values_list("item_id", "pk"))
        ids = findings.filter(receipt=earlier).values("item_id")
        missed = run.receipt.items.filter(outcome="not_matched", item_id__in=ids)
        old_inputs = dict(
            earlier.rows.filter(outcome="matched")
            .exclude(inputs=None)
            .values_list("item_id", "inputs")
        )
        old = earlier.judge_at(run.receipt.as_of)
        new = run.receipt.judge
        lacks_values = not_stored(old, new, old.reads) or related_not_stored(old, new)
        can_replay = not lacks_values and _origins_of_lists(old) == _origins_of_lists(new, old)
        lookups = Lookups(new.fields, new.contract.inputs)
        if can_replay and missed.exists():
            with staying_awake():
                lookups = lookups_under(old, run.receipt)
        for stored in lookups.each(items.in_order(run.receipt, missed)):
            item = stored.item
            if isinstance(item, NotMatched) and item.missing:
                # The record that matched is gone, unless the tool now looks elsewhere.
                same_place = way_to_records(old.tool) == way_to_records(new.tool)
                fixed = old.contract.not_found != "match" and same_place
            else:
                inputs = restore(old_inputs.get(item.item_id) or "{}", old.contract.inputs)
                stored = stored._replace(inputs=inputs)
                fixed = can_replay and replay(old, new, stored)[0] == "not_matched"
            if not fixed:
                yield keys[item.item_id]


def _definitions(receipt: Receipt) -> list[str]:
    sides = [side.tool_json for side in receipt.sides.values()]
    return [receipt.contract_json, receipt.tool_json, *sides]


def _origins_of_lists(judge: Judge, named_by: Judge | None = None) -> list[object]:
    """What chooses the records of each related list. A partner that these leave out is not gone."""
    origins: list[object] = []
    for relation in (named_by or judge).relations.values():
        side = judge.side(relation.side)
        ids = judge.contract.ids if relation.related.has_same_ids else side.contract.ids
        query = side.tool.config.get("queries", {}).get(ids.query)
        origins.append((ids, query, way_to_records(side.tool)))
    return origins
