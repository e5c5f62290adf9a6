"""A reviewer's live look at one record of a receipt."""

from dataclasses import dataclass
from typing import Any

import msgspec

from approvals import gate
from receipts import ledger
from receipts.ledger import Erasable
from receipts.models import Receipt
from receipts.tables import value_rows
from scanbase.actors import Actor
from scanloop.errors import Refusal
from scanloop.records.erased import has_lost_its_id
from scanloop.records.fields import Field
from scanloop.records.outcomes import Entry, Item, NotScanned, item_document
from scanloop.records.values import Values, canonical, restore, stored
from scans import live, tools


@dataclass
class Look:
    reading: live.Reading
    # The item by the rule as of now, unless the contract no longer fits the tool.
    judged: dict[str, Any] | None
    rows: list[dict[str, Any]]
    outcome_then: str
    is_alone: bool  # If not, its outcome depends on related records, which are not fetched.

    @property
    def _differences(self) -> list[str]:
        if not self.reading.values:
            return ["It could not be read."]
        changed = sum(row["changed"] for row in self.rows)
        found = (
            [f"{changed} field{' has' if changed == 1 else 's have'} changed since the scan."]
            if changed
            else []
        )
        if self.reading.faults:
            found.append("Some fields could not be read.")
        if self.judged and self.judged["outcome"] != self.outcome_then:
            found.append("Its outcome would now be different.")
        return found

    @property
    def tone(self) -> str:
        return "incomplete" if self._differences else "clean"

    @property
    def finding(self) -> str:
        if self._differences:
            return " ".join(self._differences)
        if self.is_alone:
            return "Nothing that the scan stored has changed."
        return "Its own values have not changed."


def fetch(actor: Actor, receipt: Receipt, item: Item) -> Look:
    gate.require_reviewer(actor, receipt.tool_names)
    if has_lost_its_id(item):
        raise Refusal("This item's ID was erased, so its record cannot be fetched.")
    registered = receipt.run.tool
    registered.require_in_use()
    tool = tools.with_secrets(registered.current)
    detail = {
        "item_id": Erasable(item.item_id),
        "tool_version": registered.current.number,
        "whole": tool.reviewers_see_reply,
    }
    ledger.note(actor, "record.fetched", receipt.subject, **detail)
    reading = live.read_one(registered.pk, tool, item.item_id, whole=tool.reviewers_see_reply)
    is_alone = not receipt.contract.related
    judged = _judged_now(receipt, item, reading) if is_alone else None
    then = (
        {} if isinstance(item, NotScanned) else restore(item.values or "{}", receipt.judge.fields)
    )
    allowed = {field.name: field for field in receipt.judge.fields}
    rows = []
    for field in tool.fields:
        earlier = allowed.get(field.name)
        comparable = earlier is not None and field.name in then and field.name in reading.values
        now = _narrowed(reading.values, earlier) if earlier and comparable else {}
        changed = comparable and canonical(now) != canonical({field.name: then[field.name]})
        rows.append(
            {
                "field": field,
                "then": _row(then, earlier),
                "now": _row(reading.values, field),
                "changed": changed,
            }
        )
    return Look(reading, judged, rows, item.outcome, is_alone)


def _judged_now(receipt: Receipt, item: Item, reading: live.Reading) -> dict[str, Any] | None:
    try:
        plan = live.plan_as_of_now(receipt.run.tool, receipt)
    except Refusal:
        return None
    judged = plan.judge(0, Entry(item.item_id, item.inputs), reading.result)
    return item_document(plan.tool.name, judged)


def _narrowed(values: Values, field: Field) -> Values:
    """A list as the scan saw it, with only its allowed parts."""
    value = values.get(field.name)
    if isinstance(value, list):
        value = [
            {k: v for inner in field.fields for k, v in _narrowed(one, inner).items()}
            for one in value
        ]
    return {field.name: value}


def _row(values: Values, field: Field | None) -> dict[str, Any] | None:
    if field is None or field.name not in values:
        return None
    return value_rows(msgspec.json.decode(stored({field.name: values[field.name]})), [field])[0]
