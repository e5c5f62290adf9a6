"""The runs that read the sides of a contract with related lists, first and on a retry."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from receipts import items
from receipts.models import Receipt
from receipts.tool_changes import reads_alike
from scanbase.actors import Actor, Conflict
from scanloop.contracts.contract import OWN
from scanloop.contracts.judge import Judge
from scanloop.contracts.plan import Plan
from scanloop.engine.observed import Observed
from scanloop.errors import under
from scanloop.records.fields import walk
from scanloop.records.jsondata import encode
from scanloop.records.outcomes import Item
from scans import id_sets
from scans.models import IdSet, RegisteredTool, Run

_UNANSWERED = ("failed", "not_scanned")


@dataclass(frozen=True)
class Reading:
    """What one side's run is to read."""

    plan: Plan
    tool: RegisteredTool
    id_set: IdSet | None  # None until it has been listed.
    earlier: Receipt | None = None  # The side whose records a retry keeps.


def other_readings(
    actor: Actor,
    plan: Plan,
    tools: Mapping[str, RegisteredTool],
    chosen_at: datetime,
    retry_of: Receipt | None = None,
) -> dict[str, Reading]:
    """All but the own side's. Call it inside a transaction."""
    readings = {}
    for name, relation in plan.relations.items():
        if relation.is_own:
            continue
        side = plan.side(name)
        tool = tools[side.tool.name]
        earlier = retry_of.sides[name] if retry_of else None
        is_listed = relation.related.has_same_ids or side.contract.ids.query is not None
        if earlier and not (is_listed and earlier.gaps):
            readings[name] = Reading(side, tool, id_sets.for_retry(tool, earlier), earlier)
        elif is_listed:
            readings[name] = Reading(side, tool, None)
        else:
            with under(f"related.{name}"):
                id_set = id_sets.for_contract(actor, tool, side.contract, chosen_at)
            readings[name] = Reading(side, tool, id_set)
    return readings


def origins(readings: Mapping[str, Reading]) -> set[str]:
    """The tools that a receipt tells something of, through these sides."""
    names = set()
    for reading in readings.values():
        names.add(reading.tool.name)
        names |= reading.id_set.tool_names if reading.id_set else set()
    return names


def require_same_types(plan: Plan, earlier: Receipt) -> None:
    """A retry relates what it reads to the records that were read before."""
    for name, side in earlier.sides.items():
        if _types(plan.side(name)) != _types(side.judge):
            raise Conflict(
                f"The types of the fields of {side.tool_name} have changed, so its old records "
                "cannot be compared with new ones. Run the contract again."
            )


def require_room(receipt: Receipt) -> None:
    """Where items are compared with each other, one that is left unread keeps every list open."""
    most = receipt.contract.limits.max_items
    unanswered = receipt.failed + receipt.not_scanned
    if unanswered > most and any(one.tool is None for one in receipt.contract.related.values()):
        raise Conflict(
            f"{unanswered:,} items have no answer, and each needs the others, but a run reads only "
            f"{most:,}. Raise the contract's max_items, and run it again."
        )


def _types(judge: Judge) -> dict[str, str]:
    return {name: field.type for name, field in walk(judge.fields)}


def inherited(earlier: Receipt, plan: Plan) -> Observed:
    """Which fields the records had says nothing of a tool that now looks elsewhere."""
    observed = Observed.restore(earlier.run.observed)
    if reads_alike(earlier.judge, plan):
        return observed
    return Observed(notes=observed.notes, warnings=observed.warnings, dates=observed.dates)


def open_run(whole: Run, name: str, reading: Reading) -> None:
    plan = reading.plan
    tool = reading.tool
    id_set = reading.id_set
    receipt = Receipt.with_sides.create(
        public_id=uuid.uuid4(),
        side_of=whole.receipt,
        side_name=name,
        title=whole.receipt.title,
        tool_name=tool.name,
        origins=whole.receipt.tool_names,
        tool_json=tool.current.json,
        contract_json=encode(plan.contract.definition()).decode(),
        parameters_json=whole.receipt.parameters_json,
        as_of=plan.as_of,
        as_of_given=whole.receipt.as_of_given,
        started_by=whole.started_by,
        retry_of=reading.earlier,
    )
    has_none = id_set is not None and not id_set.count
    Run.with_sides.create(
        id=receipt.public_id,
        side_of=whole,
        receipt=receipt,
        contract_version=whole.contract_version,
        tool=tool,
        tool_version=tool.current,
        id_set=id_set,
        end=min(id_set.count, plan.contract.limits.max_items) if id_set else 0,
        needs_snapshot=plan.tool.settings.needs_snapshot and not has_none,
        observed=inherited(reading.earlier, plan).stored() if reading.earlier else None,
        started_by=whole.started_by,
    )


def kept_by_retry(side: Receipt) -> Iterator[Item]:
    """The records of the side before it that this one does not read again."""
    earlier = side.retry_of
    assert earlier
    assert earlier.side_of
    # An item has the same position in a receipt and in its own side.
    judged = earlier.side_of if side.side_name == OWN else earlier
    again = bytearray(max(judged.requested, earlier.requested))
    for position in judged.items.filter(outcome__in=_UNANSWERED).positions(judged):
        again[position] = True
    return (item for item in items.every(earlier) if not again[item.position])
