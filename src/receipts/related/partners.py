"""The related records of one item, as it was judged with them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from receipts.models import Receipt
from receipts.related.records import NoSuchList, RecordList
from receipts.related.stored import stored_lookups
from receipts.results import Results
from scanloop.contracts.related.lists import Partners, WithLists
from scanloop.errors import Refusal, shown
from scanloop.records.outcomes import Item, Matched, NotMatched, NotScanned
from scanloop.rules.lists import NoList
from scanloop.rules.nodes import ID

MAX_IDS = 20  # Of one list, where a row names an item's related records.
_NEVER_RELATED = NoList("the run ended before it related its records", False)
_NOT_SCANNED = NoList("this item was not scanned", False)
_ERASED = NoList("this item's values were erased", False)
_NO_RECORD = NoList("no record has this item's ID", False)


class NoSuchItem(Refusal):
    pass


@dataclass
class ItemList:
    """One of an item's related lists."""

    records: RecordList
    found: Partners | NoList
    witnesses: list[str]  # The IDs of the records that decided the item.

    @property
    def name(self) -> str:
        return self.records.name

    @property
    def key(self) -> str | None:
        return self.found.key() if isinstance(self.found, Partners) else None

    @property
    def state(self) -> str:
        return _state(self.found)

    @cached_property
    def why(self) -> str | None:
        """A clause, for a list that is not complete."""
        if isinstance(self.found, NoList):
            return self.found.cause
        return self.found.why_open() if self.found.is_open else None

    @cached_property
    def positions(self) -> list[int]:
        """Those that decided it, then those with its key that were not read, then the rest."""
        found = self.found
        if isinstance(found, NoList):
            return []
        read = found.positions()
        pairs = zip(read, found, strict=True)
        named = (position for position, values in pairs if values[ID] in self.witnesses)
        deciding = list(islice(named, len(self.witnesses)))
        unread = found.lookup.index.positions(found.group.start, found.group.first_read)
        rest = [one for one in (*unread, *read) if one != found.own_position]
        return list(dict.fromkeys([*deciding, *rest]))

    def document(self, record: Item) -> dict[str, Any]:
        return self.records.document(record) | {"decided": record.item_id in self.witnesses}


def _state(found: Partners | NoList) -> str:
    if isinstance(found, NoList):
        return "null" if found.is_null else "unknown"
    return "open" if found.is_open else "complete"


def _list_named(one: WithLists, name: str) -> Partners | NoList:
    if one.item.erased_at:
        return _ERASED
    if isinstance(one.item, NotScanned):
        return _NOT_SCANNED
    if one.item.missing:
        return _NO_RECORD
    return one.lists.get(name, _NEVER_RELATED)


def lists_of(receipt: Receipt, item: Item) -> dict[str, ItemList]:
    """`item` must have the position that it has in this receipt."""
    if not receipt.contract.related:
        return {}
    one = stored_lookups(receipt).of(item)
    witnesses = {}
    if isinstance(item, Matched | NotMatched) and not (item.missing or item.erased_at):
        judge = receipt.judge
        witnesses = judge.rule.witnesses({**one.values, **one.lists}, one.inputs, judge.clock)
    return {
        name: ItemList(RecordList(receipt, name), _list_named(one, name), witnesses.get(name, []))
        for name in receipt.contract.related
    }


class RelatedIds(NamedTuple):
    """One list, in brief. Without a list, it has only a state."""

    state: str
    key: str | None = None
    size: int | None = None
    ids: list[str] | None = None  # The first few.

    def cells(self) -> list[str | int | None]:
        ids = None if self.ids is None else msgspec.json.encode(self.ids).decode()
        return [self.state, self.key, self.size, ids]


def with_related_ids(
    receipt: Receipt, found: Iterable[Item]
) -> Iterator[tuple[Item, dict[str, RelatedIds]]]:
    """In flat memory. Each item must have the position that it has in this receipt."""
    names = receipt.contract.related
    if not names:
        yield from ((item, {}) for item in found)
        return
    for one in stored_lookups(receipt).each(found):
        yield one.item, {name: _in_brief(_list_named(one, name)) for name in names}


def _in_brief(found: Partners | NoList) -> RelatedIds:
    if isinstance(found, NoList):
        return RelatedIds(_state(found))
    ids = [values[ID] for values in islice(found, MAX_IDS)]
    return RelatedIds(_state(found), found.key(), len(found), ids)


def partner_page(
    receipt: Receipt, name: str, item_id: str, start: int, limit: int
) -> dict[str, Any]:
    """Of the item's latest outcome, in this receipt or the runs before it.

    Raises NoSuchList or NoSuchItem.
    """
    if RecordList(receipt, name).relation is None:
        raise NoSuchList("Those are the scan's own records. Name a related list.", "name")
    link, item = _latest(receipt, item_id)
    chosen = lists_of(link, item)[name]
    records = chosen.records.among(chosen.positions)
    stop = start + limit
    return {
        "item_id": item.item_id,
        "outcome": item.outcome,
        "state": chosen.state,
        "why": chosen.why,
        "key": chosen.key,
        "size": len(records),
        "items": [chosen.document(record) for record in records[start:stop]],
        "next_cursor": str(stop) if stop < len(records) else None,
    }


def _latest(receipt: Receipt, item_id: str) -> tuple[Receipt, Item]:
    found = Results(receipt).with_id(item_id)
    if found:
        return found
    raise NoSuchItem(
        f"The receipt has no item {shown(item_id)}. Letter case and leading zeros count.", "item_id"
    )
