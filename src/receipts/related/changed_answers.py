"""A retry keeps the answers of the runs before it, but may read their related records anew.

What it reads must not contradict them unnoticed.
"""

from collections.abc import Iterator

from receipts import items
from receipts.models import Receipt
from receipts.related.stored import stored_lookups
from scanloop.contracts.contract import OWN
from scanloop.records.ids import counted
from scanloop.records.values import quote
from scanloop.records.warnings import ScanWarning


def changed_answers(retry: Receipt, requested: int) -> Iterator[ScanWarning]:
    if not (retry.retry_of_id and retry.joins.exists()):
        return
    changed = list(_changed_ids(retry, requested))
    if changed:
        yield ScanWarning(
            "changed_answers",
            f"With the related records as this retry read them, {counted(len(changed), 'item')} "
            f"would no longer get the answer of an earlier run, such as {quote(changed[0])}. "
            "Run the contract again.",
        )


def _changed_ids(retry: Receipt, requested: int) -> Iterator[str]:
    matched: set[str] = set()
    for earlier in retry.chain()[:-1]:
        matched.update(earlier.rows.filter(outcome="matched").values_list("item_id", flat=True))
    # Its own side holds the records that it was asked for, and after them those that it kept.
    own = retry.sides[OWN]
    for staged in stored_lookups(retry).each(items.at(own.pk, range(requested, own.requested))):
        item = retry.judge.judge_staged(staged)
        if item.outcome != ("matched" if item.item_id in matched else "not_matched"):
            yield item.item_id
