"""Reading a receipt's items, from their rows and their chunks, in flat memory.

A query only ever picks positions. The items at those are then fetched here, a few MB at a time.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby, starmap
from operator import attrgetter, or_
from typing import Any

import msgspec
from django.db.models import Q, QuerySet
from django.db.models.functions import Collate
from django.db.models.lookups import IContains

from receipts import chunks, id_index, models
from receipts.bulk import fetched
from receipts.chunks import Packed
from receipts.models import BLOCK, AnyItem, Chunk, Receipt, RowQuerySet
from receipts.proofs.items import Salted
from scanloop.records.erased import erased_words
from scanloop.records.outcomes import Failed, Item, Matched, NotMatched, NotScanned
from scanloop.records.paging import pages_of, pages_within

Chosen = RowQuerySet[Any]  # Of `models.Item` or of `AnyItem`.

MAX_BYTES = 8 * 2**20  # Of values in one batch, but for its last item.
_BATCH = 5_000
_BLOCKS = 8
ALWAYS_ROWS = ("matched", "failed")

ROW_COLUMNS = (
    'position, item_id, inputs, "values", values_hash, label, source_version, read_at, '
    "missing, borderline, outcome, code, detail, erased_at"
)
CHUNK_COLUMNS = ", ".join(f'"{name}"' for name in Packed._fields)

# A long value is kept out of its row, and is not fetched to learn its length.
_ROWS = f"""
    SELECT {ROW_COLUMNS}, so_far FROM (
        SELECT *, sum(octet_length("values")) OVER (ORDER BY position) AS so_far
        FROM receipts_item WHERE receipt_id = %s AND {{}}
    ) AS sized
    WHERE coalesce(so_far - coalesce(octet_length("values"), 0), 0) < {MAX_BYTES} ORDER BY position
"""


def size_of(item: Item) -> int:
    return 0 if isinstance(item, NotScanned) else len(item.values or "")


def first_page(found: Iterable[Item]) -> list[Item]:
    """As many as one reply may hold."""
    return next(pages_within(found, _BATCH, MAX_BYTES, size_of), [])


def _item(row: Sequence[Any]) -> Item:
    outcome, code, detail, erased_at = row[10:14]
    if erased_at and detail is None:
        detail = erased_words(erased_at)
    item: Item
    match outcome:
        case "not_matched":
            item = NotMatched(*row[:10])
        case "matched":
            item = Matched(*row[:10], detail)  # type: ignore[call-arg]
        case "failed":
            item = Failed(*row[:10], code, detail)  # type: ignore[call-arg]
        case _:
            item = NotScanned(*row[:3])
    item.erased_at = erased_at
    return item


def _rows(receipt_id: int, positions: Sequence[int]) -> list[Any]:
    if isinstance(positions, range):
        query = _ROWS.format("position BETWEEN %s AND %s")
        return fetched(query, receipt_id, positions[0], positions[-1])
    return fetched(_ROWS.format("position = ANY(%b::int[])"), receipt_id, list(positions))


def chunks_in(receipt_id: int, blocks: Iterable[int]) -> list[Packed]:
    query = f"SELECT {CHUNK_COLUMNS} FROM receipts_chunk WHERE receipt_id = %s AND block = ANY(%s)"
    return list(starmap(Packed, fetched(query, receipt_id, list(blocks))))


def _from_chunks(receipt_id: int, positions: Iterable[int]) -> Iterator[Item]:
    by_block = {key: list(some) for key, some in groupby(positions, lambda one: one // BLOCK)}
    for blocks in pages_of(by_block, _BLOCKS):
        for packed in chunks_in(receipt_id, blocks):
            yield from packed.items(by_block[packed.block])


def _batches(receipt_id: int, positions: Sequence[int]) -> Iterator[list[Item]]:
    """The positions are in order."""
    while positions:
        wanted = positions[:_BATCH]
        rows = _rows(receipt_id, wanted)
        if rows and (rows[-1][-1] or 0) >= MAX_BYTES:
            wanted = wanted[: bisect_right(wanted, rows[-1][0])]
        positions = positions[len(wanted) :]
        found = list(map(_item, rows))
        if len(found) < len(wanted):
            in_rows = {item.position for item in found}
            found += _from_chunks(receipt_id, (one for one in wanted if one not in in_rows))
            found.sort(key=attrgetter("position"))
        yield found


def at(receipt_id: int, positions: Iterable[int]) -> Iterator[Item]:
    """In the order of the set."""
    in_order = positions if isinstance(positions, range) else sorted(set(positions))
    for batch in _batches(receipt_id, in_order):
        yield from batch


def every(receipt: Receipt) -> Iterator[Item]:
    return at(receipt.pk, range(receipt.requested))


def in_order(receipt: Receipt, chosen: Chosen, start: int = 0) -> Iterator[Item]:
    for positions in pages_of(chosen.positions(receipt, start), _BATCH):
        yield from at(receipt.pk, positions)


def salted(receipt: Receipt) -> Iterator[Salted]:
    """With any that were added just past its end. `check_storage` finds those further off."""
    last_row = receipt.rows.order_by("-position").values_list("position", flat=True).first()
    last_block = receipt.chunks.order_by("-block").values_list("block", flat=True).first()
    stop = max(last_row or 0, BLOCK * ((last_block or 0) + 1)) + 1
    return salted_at(receipt.pk, range(min(stop, receipt.requested + _BATCH)))


def salted_at(receipt_id: int, positions: Sequence[int]) -> Iterator[Salted]:
    for batch in filter(None, _batches(receipt_id, positions)):
        ends = (batch[0].position, batch[-1].position)
        rows = models.Item.objects.filter(receipt=receipt_id, position__range=ends)
        salts: dict[int, Any] = dict(rows.values_list("position", "salt"))
        blocks = [end // BLOCK for end in ends]
        packed = Chunk.objects.filter(receipt=receipt_id, block__range=blocks)
        for start, marks, seed, own in packed.values_list("start", "marks", "seed", "salts"):
            salts |= chunks.salts_from(start, marks, bytes(seed), bytes(own))
        yield from ((item, salts.get(item.position)) for item in batch)


def holders(item_id: str) -> list[QuerySet[Any]]:
    """Together, they have the `receipt` and the `outcome` of this ID wherever it is sealed."""
    return [models.Item.objects.with_id(item_id), id_index.holding(item_id)]


def with_id(item_id: str, receipt_ids: Collection[int]) -> dict[int, Item]:
    """By the key of each of these sealed receipts that holds it."""
    if "\0" in item_id:
        return {}
    rows = models.Item.objects.with_id(item_id).filter(receipt__in=receipt_ids)
    columns = ROW_COLUMNS.replace('"', "").split(", ")
    found = {row[-1]: _item(row) for row in rows.values_list(*columns, "receipt")}
    buckets = id_index.holding(item_id).filter(receipt__in=receipt_ids)
    places = [Q(receipt=key, block=block) for key, block in buckets.values_list("receipt", "block")]
    holding = Chunk.objects.filter(reduce(or_, places, Q(block__in=[])))
    for key, *stored in holding.values_list("receipt", *Packed._fields):
        packed = Packed(*stored)
        for item in packed.items(packed.positions_of(item_id)):
            found[key] = item
    return found


def select(
    receipt_ids: Collection[int],
    *,
    outcome: str | None = None,
    code: str | None = None,
    search: str = "",
    borderline: bool = False,
) -> Chosen:
    model = models.Item if code or outcome in ALWAYS_ROWS else AnyItem
    found: Chosen = model.objects.filter(receipt__in=receipt_ids)
    of_chunks = Q()
    if outcome:
        found = found.filter(outcome=outcome)
    if code:
        found = found.filter(code=code)
    if borderline:
        found = found.filter(borderline=True)
        of_chunks &= Q(marks__contains=chunks.BORDERLINE)
    if search:
        found = containing(found, search)
        in_json = msgspec.json.encode(search).decode()[1:-1]
        in_values = Q() if search.isdecimal() else holding(search, "values")
        of_chunks &= holding(in_json, "ids", "labels") | in_values
    if of_chunks and model is AnyItem:
        worth_opening = Chunk.objects.filter(of_chunks, receipt__in=receipt_ids)
        found = found.in_blocks(set(worth_opening.values_list("block", flat=True)))
    return found


def containing(found: Chosen, search: str) -> Chosen:
    if not search:
        return found
    # Digits are most often an ID, and would be found in nearly every record's values.
    columns = ("item_id", "label", "detail", *(() if search.isdecimal() else ("values",)))
    return found.filter(holding(search, *columns))


def holding(search: str, *columns: str) -> Q:
    """Any of them, in any letter case. PostgreSQL folds ASCII alone much faster."""
    texts = [Collate(name, "C" if search.isascii() else "default") for name in columns]
    return reduce(or_, (Q(IContains(text, search)) for text in texts))
