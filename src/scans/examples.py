"""A saved contract's examples. Each change to them makes a new version, which runs them all."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from django.utils import timezone

from scanbase.actors import Actor
from scanloop.contracts.contract import Contract, Example
from scanloop.contracts.examples.kinds import Drafter, case_of, what_is_lacking
from scanloop.contracts.examples.records import as_record
from scanloop.contracts.examples.related import list_fields
from scanloop.contracts.plan import Plan
from scanloop.contracts.related.lists import Partners
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scanloop.records.fields import walk
from scanloop.records.outcomes import Failed
from scanloop.records.values import Values
from scanloop.rules.lists import NoList
from scanloop.rules.nodes import ID
from scans import contracts, previews, tools
from scans.models import SavedContract

MAX_PARTNERS = 100


def drafter(saved: SavedContract) -> Drafter:
    """As of when the version was saved, so that it always gives the same drafts. Raises Refusal."""
    version = saved.current
    as_of = version.created_at.replace(microsecond=0)
    tool = saved.tool.current.definition
    return Drafter(Plan(tool, version.definition, as_of, others=tools.others_of(saved)))


def unproven(saved: SavedContract) -> str | None:
    """Why the contract may not run unattended."""
    try:
        drafts = drafter(saved)
        drafts.plan.check_examples()
    except Refusal as refusal:
        return f"The contract no longer fits its tool. {refusal.problems[0].message}"
    return what_is_lacking(drafts)


def carried_over(
    tool: Tool,
    before: Contract,
    edited: Contract,
    *,
    drop_broken: bool,
    others: Mapping[str, Tool] | None = None,
) -> Contract:
    """The edited contract, whose examples have gained values for the fields that it now reads."""
    plan = Plan(tool, edited, timezone.now(), others=others)
    with suppress(Refusal):  # The version before may not fit this tool.
        old = Plan(tool, before, plan.as_of, others=tools.definitions_named(before.related_tools))
        earlier = dict(walk([*old.fields, *list_fields(old)]))
        topped_up = [Drafter(plan).topped_up(one, earlier) for one in edited.examples]
        edited = edited.model_copy(update={"examples": topped_up})
    if not drop_broken:
        return edited
    broken = Plan(tool, edited, plan.as_of, others=others).broken_examples()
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
    contract = saved.current.definition
    given = as_record(drafter(saved).plan.parameters, contract.parameters)
    preview = previews.preview(actor, contract, item_id=item_id, parameters=given)
    if not preview.items:
        raise Refusal(preview.trouble or "It could not be read.", "item_id")
    [item] = preview.items
    if isinstance(item, Failed) and item.code not in ("not_found", "missing_field", "undecidable"):
        raise Refusal(item.reason, "item_id")
    inputs, values = case_of(preview.plan, item)
    values[ID] = item.item_id
    for name, partners in preview.lists.get(item.position, {}).items():
        values[name] = _whole_list(name, partners)
    missing = {"record": None} if item.missing else {}
    return Drafter(preview.plan).example(f"The item {item_id}"[:200], [inputs, values], **missing)


def _whole_list(name: str, partners: Partners | NoList) -> list[Values]:
    if isinstance(partners, NoList):
        return []
    if partners.is_open:
        raise Refusal(f"Its list {name} is incomplete: {partners.why_open()}.", "item_id")
    if len(partners) > MAX_PARTNERS:
        raise Refusal(
            f"{len(partners):,} records in {name} relate to it. "
            f"Choose an item with at most {MAX_PARTNERS}.",
            "item_id",
        )
    return list(partners)
