"""What an edit would change: its rule, over the values that the last receipt stored."""

from collections import Counter
from dataclasses import dataclass, field

from receipts import items
from receipts.actors import Actor
from receipts.models import Receipt
from scanloop.contract import Contract
from scanloop.errors import Refusal
from scanloop.outcomes import Item, Outcome
from scanloop.plan import Plan
from scanloop.replay import not_stored, replay
from scanloop.values import restore
from scans import id_sets, tools
from scans.models import SavedContract

LISTED = 50


@dataclass
class Impact:
    receipt: Receipt
    not_stored: list[str]
    counts: Counter[tuple[Outcome, Outcome]] = field(default_factory=Counter)
    flips: list[tuple[Item, Outcome, str]] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.counts.total()


def of_edit(actor: Actor, saved: SavedContract, contract: Contract) -> Impact:
    """As of the receipt's own time, so that only the edit makes a difference."""
    actor.require("scans.operate")
    tool = tools.find(actor, contract.tool)
    found = Receipt.objects.visible_to(actor.person).filter(run__contract_version__contract=saved, tool_name=tool.name)
    tried = found.filter(retry_of=None).exclude(matched=0, not_matched=0).order_by("sealed_at")
    if (receipt := tried.filter(not_scanned=0).last() or tried.last()) is None:
        raise Refusal("The contract has read nothing with this tool yet, so there is nothing to compare with.")
    plan = Plan(tool.current.definition, contract, receipt.as_of)
    impact = Impact(receipt, not_stored(plan, receipt.plan))
    with id_sets.on_trial(actor, tool, contract) as id_set:
        inputs = {one.item_id: one.inputs for one in id_sets.every_entry(id_set)} if id_set and contract.inputs else {}
        for item in () if impact.not_stored else items.stream(receipt.pk):
            if contract.inputs and item.item_id not in inputs:
                continue  # It has left the set.
            outcome, why = replay(plan, receipt.plan, item, restore(inputs.get(item.item_id) or "{}", contract.inputs))
            if outcome != item.outcome:
                impact.counts[item.outcome, outcome] += 1
                impact.flips += [(item, outcome, why)] if len(impact.flips) < LISTED else []
    return impact
