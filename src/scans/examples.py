"""A saved contract's examples. Each change to them makes a new version, which runs them all."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from django.utils import timezone

from scanbase.actors import Actor
from scanloop.contracts.contract import Contract, Example
from scanloop.contracts.examples.kinds import KINDS, Drafter, case_of
from scanloop.contracts.plan import Plan
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scanloop.records.fields import walk
from scanloop.records.outcomes import Failed
from scans import contracts, previews
from scans.models import SavedContract


def drafter(saved: SavedContract) -> Drafter:
    """As of when the version was saved, so that it always gives the same drafts. Raises Refusal."""
    version = saved.current
    as_of = version.created_at.replace(microsecond=0)
    return Drafter(Plan(saved.tool.current.definition, version.definition, as_of))


def unproven(saved: SavedContract) -> str | None:
    """Why the contract may not run unattended."""
    try:
        drafts = drafter(saved)
        drafts.plan.check_examples()
    except Refusal as refusal:
        return f"The contract no longer fits its tool. {refusal.problems[0].message}"
    lacking = [KINDS[kind].lower() for kind in drafts.lacking()]
    if lacking:
        return f"Its examples are not all confirmed. It lacks: {', '.join(lacking)}."
    return None


def carried_over(tool: Tool, before: Contract, edited: Contract, *, drop_broken: bool) -> Contract:
    """The edited contract, whose examples have gained values for the fields that it now reads."""
    plan = Plan(tool, edited, timezone.now())
    with suppress(Refusal):  # The version before may not fit this tool.
        earlier = dict(walk(Plan(tool, before, plan.as_of).fields))
        topped_up = [Drafter(plan).topped_up(one, earlier) for one in edited.examples]
        edited = edited.model_copy(update={"examples": topped_up})
    if not drop_broken:
        return edited
    broken = Plan(tool, edited, plan.as_of).broken_examples()
    sound = [one for number, one in enumerate(edited.examples) if number not in broken]
    return edited.model_copy(update={"examples": sound})


def change(
    actor: Actor,
    saved: SavedContract,
    based_on: int | None,
    *,
    add: Sequence[Example] = (),
    remove: Collection[int] = (),
) -> SavedContract:
    contract = saved.current.definition
    examples = [
        *(one for number, one in enumerate(contract.examples) if number not in remove),
        *add,
    ]
    return contracts.edit(
        actor, saved, Contract.parse(contract.definition() | {"examples": examples}), based_on
    )


def from_item(actor: Actor, saved: SavedContract, item_id: str) -> Example:
    """Read now, and not yet added."""
    preview = previews.preview(actor, saved.current.definition, item_id=item_id)
    if not preview.items:
        raise Refusal(preview.trouble or "It could not be read.", "item_id")
    [item] = preview.items
    if isinstance(item, Failed) and item.code not in ("not_found", "missing_field", "undecidable"):
        raise Refusal(item.reason, "item_id")
    missing = {"record": None} if item.missing else {}
    return Drafter(preview.plan).example(
        f"The item {item_id}"[:200], case_of(preview.plan, item), **missing
    )
