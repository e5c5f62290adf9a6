"""Judging stored values again, with no call to the source."""

from collections.abc import Sequence

from scanloop.fields import Field, walk
from scanloop.outcomes import Failed, Item, NotScanned, Outcome
from scanloop.plan import Plan
from scanloop.rules.nodes import Reference, descendants
from scanloop.values import Values, restore

_IF_MISSING: dict[str, Outcome] = {"fail": "failed", "match": "matched", "no_match": "not_matched"}


def _types(fields: Sequence[Field], prefix: str = "") -> dict[str, str]:
    return {name: field.type for name, field in walk(fields, prefix)}


def not_stored(plan: Plan, earlier: Plan) -> list[str]:
    """What the plan's rule reads that the earlier scan did not store, or stored as another type."""
    stored = _types(earlier.fields) | _types(plan.contract.inputs, "input.")
    read = {node.dotted: node.type for node in descendants(plan.rule.root) if isinstance(node, Reference)}
    return [name for name, kind in read.items() if stored.get(name) != kind]


def replay(plan: Plan, earlier: Plan, item: Item, inputs: Values) -> tuple[Outcome, str]:
    """The outcome under `plan`, and the values that decide it. `not_stored` must be empty."""
    if isinstance(item, NotScanned):
        return item.outcome, ""
    if item.missing:
        return _IF_MISSING[plan.contract.not_found], "no record has this ID"
    values = restore(item.values or "{}", earlier.fields)
    unreadable = {field.name for field in earlier.fields} - values.keys()
    if isinstance(item, Failed) and (item.values is None or unreadable & {field.name for field in plan.fields}):
        return "failed", item.reason
    answer, _ = plan.rule.decide(values, inputs, plan.clock)
    outcome: Outcome = "failed" if answer is None else "matched" if answer else "not_matched"
    explain = plan.rule.why_unknown if answer is None else plan.rule.evidence
    return outcome, "" if outcome == item.outcome else explain(values, inputs, plan.clock)
