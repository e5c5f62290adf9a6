"""What an edit would change: its rule, over the values that the last receipt stored."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import ClassVar, NamedTuple
from uuid import UUID

from django.template.loader import render_to_string

from receipts.background import about_receipt, receipt_for
from receipts.models import Receipt
from receipts.related.stored import lookups_under
from receipts.results import Results
from scanbase.actors import Actor
from scanbase.background.work import About, Fragment, Progress, Work
from scanloop.contracts.contract import Contract
from scanloop.contracts.parameters import defaults
from scanloop.contracts.plan import Plan
from scanloop.engine.replay import not_stored, related_not_stored, replay
from scanloop.errors import Refusal
from scanloop.records.fields import walk
from scanloop.records.jsondata import decode_stored
from scanloop.records.outcomes import Failed, Item, NotScanned, Outcome
from scanloop.records.values import Values, restore
from scans import id_sets, tools
from scans.models import SavedContract

LISTED = 50
_LOOKED_AT = 200


class Flip(NamedTuple):
    item: Item
    after: Outcome
    why: str


@dataclass
class Impact:
    results: Results
    not_stored: list[str]
    replayed: int = 0
    # Of those, the ones whose values the receipt does not hold. Any of them may change too.
    untold: int = 0
    has_erased: bool = False
    counts: Counter[tuple[Outcome, Outcome]] = field(default_factory=Counter)
    flips: list[Flip] = field(default_factory=list)

    @property
    def receipt(self) -> Receipt:
        return self.results.receipt

    @property
    def linked_flips(self) -> list[tuple[Flip, str]]:
        return [(flip, self.results.url_of(flip.item.position)) for flip in self.flips]

    @property
    def total(self) -> int:
        return self.counts.total()


def of_edit(actor: Actor, saved: SavedContract, contract: Contract) -> Impact:
    """As of the receipt's own time, so that only the edit makes a difference."""
    return _replayed(actor, receipt_to_replay(actor, saved, contract), contract, Progress())


def receipt_to_replay(actor: Actor, saved: SavedContract, contract: Contract) -> Receipt:
    actor.require("scans.operate")
    return _last_receipt(actor, saved, tools.find(actor, contract.tool).name)


class Replay(Work):
    kind: ClassVar[str] = "replay"
    kept_for: ClassVar[timedelta] = timedelta(hours=1)

    receipt_id: UUID
    contract_json: str

    def about(self, actor: Actor) -> About:
        actor.require("scans.operate")
        return about_receipt("Replaying an edit over", receipt_for(actor, self.receipt_id))

    def run(self, actor: Actor, progress: Progress) -> Fragment:
        contract = Contract.restore(decode_stored(self.contract_json))
        receipt = receipt_for(actor, self.receipt_id)
        return Fragment(drawn(_replayed(actor, receipt, contract, progress)))


def drawn(impact: Impact) -> str:
    context = {"impact": impact, "counts": sorted(impact.counts.items())}
    return render_to_string("contracts/impact.html", context)


def _replayed(actor: Actor, receipt: Receipt, contract: Contract, progress: Progress) -> Impact:
    tool = tools.find(actor, contract.tool)
    results = Results(receipt)
    plan = Plan(
        tool.current.definition,
        contract,
        results.receipt.as_of,
        others=tools.definitions(tools.related_to(actor, contract)),
        parameters=_parameters(contract, results.receipt),
    )
    # A field that is allowed can fail its item, whether or not the rule reads it.
    allowed = [name for name, _ in walk(plan.fields)]
    read_any = [link for link in results.links if link.counts.scanned]
    lacking = [name for link in read_any for name in not_stored(plan, link.judge, allowed)]
    lacking += [name for link in read_any for name in related_not_stored(plan, link.judge)]
    impact = Impact(results, list(dict.fromkeys(lacking)))
    if impact.not_stored:
        return impact
    with id_sets.on_trial(actor, tool, contract) as id_set:
        inputs = {}
        if id_set and contract.inputs:
            inputs = {one.item_id: one.inputs for one in id_sets.every_entry(id_set)}
        progress.total = results.counts.requested
        every = results.stream_with_lists(partial(lookups_under, plan))
        for link, stored in progress.counting(every):
            item = stored.item
            if contract.inputs and item.item_id not in inputs:
                continue  # It has left the set.
            if item.erased_at or link.erased.records:
                impact.replayed += 1
                impact.untold += 1
                impact.has_erased = True
                continue
            given = restore(inputs.get(item.item_id) or "{}", contract.inputs)
            outcome, why = replay(plan, link.judge, stored._replace(inputs=given))
            impact.replayed += 1
            if outcome == item.outcome:
                impact.untold += _was_not_read(item)
            else:
                impact.counts[item.outcome, outcome] += 1
                if len(impact.flips) < LISTED:
                    impact.flips.append(Flip(item, outcome, why))
    return impact


def _parameters(contract: Contract, receipt: Receipt) -> Values:
    """Those that the receipt's run was given. For a new one, or a changed default, the default."""
    values = defaults(contract.parameters)
    earlier = {one.name: one for one in receipt.contract.parameters}
    used = receipt.parameter_values
    old_defaults = defaults(receipt.contract.parameters)
    for one in contract.parameters:
        is_same = one.name in earlier and earlier[one.name].type == one.type
        if is_same and (values[one.name] is None or used[one.name] != old_defaults[one.name]):
            values[one.name] = used[one.name]
    return values


def _was_not_read(item: Item) -> bool:
    if isinstance(item, Failed):
        return not item.missing and item.code != "undecidable"
    return isinstance(item, NotScanned)


def _last_receipt(actor: Actor, saved: SavedContract, tool_name: str) -> Receipt:
    """The end of the newest chain that reached every ID, or else the newest that answered any."""
    found = Receipt.objects.visible_to(actor.person).filter(
        run__contract_version__contract=saved, tool_name=tool_name
    )
    newest = found.for_lists().order_by("-run__chain_began_at", "-sealed_at")[:_LOOKED_AT]
    answered = [one for one in newest if one.combined.matched or one.combined.not_matched]
    if not answered:
        raise Refusal(
            "The contract has read nothing with this tool yet, so there is nothing to compare with."
        )
    return next((one for one in answered if not one.not_scanned), answered[0])
