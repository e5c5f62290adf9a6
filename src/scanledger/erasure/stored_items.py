"""Reading the items of every sealed receipt that may hold a term."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
from django.db.models import Q, QuerySet

from receipts import items
from receipts.erasing.paths import texts_in
from receipts.models import Chunk, Receipt
from receipts.models import Item as Row
from scanledger.erasure.terms import Terms
from scanloop.records.outcomes import Item, NotScanned, code_and_detail

_IN_ROWS = ("item_id", "inputs", "values", "label", "source_version", "detail")
_IN_CHUNKS = ("ids", "inputs", "values", "labels", "source_versions")


def sealed() -> QuerySet[Receipt]:
    wholes = Q(side_of=None, sealed_at__isnull=False)
    return Receipt.with_sides.filter(wholes | Q(side_of__sealed_at__isnull=False))


def own_texts(item: Item) -> Iterator[str]:
    """What the record itself says. The names of its fields are no part of that."""
    yield item.item_id
    stored = [item.inputs]
    if not isinstance(item, NotScanned):
        yield from filter(None, (item.label, item.source_version))
        stored.append(item.values)
    for text in filter(None, stored):
        yield from (value for _, value in texts_in(msgspec.json.decode(text)))


def detail_of(item: Item) -> str | None:
    return None if isinstance(item, NotScanned) or item.erased_at else code_and_detail(item)[1]


def candidates(terms: Terms, receipts: QuerySet[Receipt]) -> Iterator[tuple[int, Item]]:
    """Each item that may hold a term, with the key of its receipt or side."""
    rows = Row.objects.filter(terms.may_be_in(*_IN_ROWS), receipt__in=receipts)
    positions = defaultdict(list)
    for key, position in rows.values_list("receipt", "position"):
        positions[key].append(position)
    for key, some in positions.items():
        yield from ((key, item) for item in items.at(key, some))
    chunks = Chunk.objects.filter(terms.may_be_in(*_IN_CHUNKS), receipt__in=receipts)
    for key, block in sorted(set(chunks.values_list("receipt", "block"))):
        for chunk in items.chunks_in(key, [block]):
            yield from ((key, item) for item in chunk.items())
