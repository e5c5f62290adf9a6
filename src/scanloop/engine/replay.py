"""Judging stored values again, with no call to the source."""

from collections.abc import Iterable, Sequence
from typing import Any

from scanloop.contracts.judge import Judge
from scanloop.records.fields import Field, walk
from scanloop.records.outcomes import Failed, Item, NotScanned, Outcome
from scanloop.records.values import Values, restore

_IF_MISSING: dict[str, Outcome] = {"fail": "failed", "match": "matched", "no_match": "not_matched"}


def readings(fields: Sequence[Field]) -> dict[str, dict[str, Any]]:
    """By dotted name, all that decides which value a record gives."""
    beside_the_point = {"description", "fields", "nullable", "optional"}
    return {
        name: field.model_dump(exclude=beside_the_point) | {"path": field.location}
        for name, field in walk(fields)
    }


def not_stored(judge: Judge, earlier: Judge, names: Iterable[str]) -> list[str]:
    """Those of the judge's fields that the earlier scan did not store, or read in another way."""
    wanted = readings(judge.fields)
    stored = readings(earlier.fields)
    return [name for name in names if stored.get(name) != wanted[name]]


def replay(judge: Judge, earlier: Judge, item: Item, inputs: Values) -> tuple[Outcome, str]:
    """The outcome under `judge`, and the values that decide it.

    `earlier` must have stored what the rule reads.
    """
    if isinstance(item, NotScanned):
        return item.outcome, ""
    if item.missing:
        return _IF_MISSING[judge.contract.not_found], "no record has this ID"
    values = restore(item.values or "{}", earlier.fields)
    unreadable = {field.name for field in earlier.fields} - values.keys()
    if isinstance(item, Failed) and (
        item.values is None or unreadable & {field.name for field in judge.fields}
    ):
        return "failed", item.reason
    answer, _ = judge.rule.decide(values, inputs, judge.clock)
    outcome: Outcome = "failed"
    if answer is not None:
        outcome = "matched" if answer else "not_matched"
    explain = judge.rule.why_unknown if answer is None else judge.rule.evidence
    return outcome, "" if outcome == item.outcome else explain(values, inputs, judge.clock)
