"""What changed between one run of a pack and the run before."""

from typing import Any, NamedTuple

from receipts.models import Receipt
from receipts.results import Results
from scans.models import PackRun
from scans.packs.results import PackResult, Part, result_for


class Change(NamedTuple):
    before: Part | None  # None if the contract was not in the pack then.
    after: Part | None
    new: int = 0  # Matches that were none before.
    gone: int = 0  # Matches before that are none now, for whatever reason.

    @property
    def name(self) -> str:
        part = self.after or self.before
        assert part
        return part.name

    @property
    def has_another_version(self) -> bool:
        runs = [part.run for part in (self.before, self.after) if part and part.run]
        return len({run.contract_version_id for run in runs}) > 1

    @property
    def has_other_values(self) -> bool:
        receipts = [part.receipt for part in (self.before, self.after) if part and part.receipt]
        return len({receipt.parameters_json for receipt in receipts}) > 1


class Comparison(NamedTuple):
    before: PackRun
    changes: list[Change]


def since_the_last(user: Any, result: PackResult) -> Comparison | None:
    """The run before is taken with its retries. None if there is nothing to compare."""
    earlier = PackRun.objects.visible_to(user).filter(
        pack=result.run.pack_id,
        chain_began_at__lt=result.run.chain_began_at,
        sealed_at__isnull=False,
    )
    before = earlier.order_by("-chain_began_at", "-created_at").first()
    if before is None or not result.run.sealed_at:
        return None
    old = {part.contract_id: part for part in result_for(user, before).parts}
    changes = [_change(old.pop(part.contract_id, None), part) for part in result.parts]
    changes += [Change(part, None) for part in old.values()]
    return Comparison(before, [one for one in changes if _is_news(one)])


def _change(before: Part | None, after: Part) -> Change:
    if not (before and before.receipt and after.receipt):
        return Change(before, after)
    new = _matches_only_in(after.receipt, before.receipt)
    gone = before.receipt.combined.matched - (after.receipt.combined.matched - new)
    return Change(before, after, new, gone)


def _matches_only_in(one: Receipt, other: Receipt) -> int:
    if not (one.combined.matched and other.combined.matched):
        return one.combined.matched
    ours, theirs = (
        Results(receipt).select(outcome="matched").order_by().values("item_id")
        for receipt in (one, other)
    )
    return ours.difference(theirs).count()


def _is_news(change: Change) -> bool:
    tones = {part and part.verdict and part.verdict.tone for part in (change.before, change.after)}
    return bool(len(tones) > 1 or change.new or change.gone or change.has_another_version)
