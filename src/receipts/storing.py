"""Writing the items of a receipt that is still open."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from django.db.models import Count
from msgspec.structs import astuple, replace

from receipts import chunks, hash_cache, items
from receipts.bulk import copy_into
from receipts.chunks import Packed
from receipts.models import BLOCK, Receipt
from receipts.proofs.items import SALT_BYTES
from scanloop.records.fields import walk
from scanloop.records.outcomes import Item, NotScanned, code_and_detail
from scanloop.records.paging import pages_within

_ROW_TYPES = (
    "int4 text text text bytea text text timestamptz bool bool text text text timestamptz bytea"
)
_CHUNK_TYPES = "int4 int4 text text text text text text text text text[] bytea text bytea"
_NOT_READ = (None, None, None, None, None, False, False)
_MOST_CHUNKS = 4  # In a block, before they are worth merging.
_PAGE = 10_000

_position = attrgetter("position")


def write(receipt: Receipt, judged: Iterable[Item]) -> None:
    """Call it inside a transaction."""
    ordered = sorted(judged, key=_position)
    for page in pages_within(ordered, len(ordered), items.MAX_BYTES, items.size_of):
        _write_page(receipt, page)


def _write_page(receipt: Receipt, page: list[Item]) -> None:
    numbers = [name for name, field in walk(receipt.judge.fields) if field.type == "number"]
    may_pack = not _is_looked_up(receipt)
    rows: list[tuple[Item, bytes]] = []
    packs: list[Packed] = []
    pieces = []
    for block in _by_block(page):
        salts: dict[int, bytes] = {}
        by_outcome: dict[str, list[Item]] = {"not_matched": [], "not_scanned": []}
        for item in block:
            if may_pack and chunks.fits(item):
                by_outcome[item.outcome].append(item)
            else:
                salts[item.position] = os.urandom(SALT_BYTES)
                rows.append((item, salts[item.position]))
        for alike in filter(None, by_outcome.values()):
            packed = Packed.of(alike, numbers)
            packs.append(packed)
            salts |= chunks.salts_from(packed.start, packed.marks, packed.seed, packed.salts)
        pieces.append(hash_cache.piece_of(block, salts))
    row_columns = f"{items.ROW_COLUMNS}, salt"
    copy_into("receipts_item", receipt.pk, row_columns, _ROW_TYPES, rows, _row)
    copy_into("receipts_chunk", receipt.pk, items.CHUNK_COLUMNS, _CHUNK_TYPES, packs)
    hash_cache.keep(receipt.pk, pieces)


def _is_looked_up(receipt: Receipt) -> bool:
    """Whether a related list reads it. That takes records in any order, so each needs a row."""
    whole = receipt.side_of
    lists = whole.judge.relations.values() if whole else ()
    return any(relation.side == receipt.side_name for relation in lists)


def _by_block(ordered: list[Item]) -> Iterator[list[Item]]:
    start = 0
    while start < len(ordered):
        next_block = (ordered[start].position // BLOCK + 1) * BLOCK
        stop = bisect_left(ordered, next_block, start, key=_position)
        yield ordered[start:stop]
        start = stop


def _row(salted: tuple[Item, bytes]) -> tuple[Any, ...]:
    item, salt = salted
    if type(item) is NotScanned:
        return (*astuple(item)[:3], *_NOT_READ, item.outcome, None, None, None, salt)
    return (*astuple(item)[:10], item.outcome, *code_and_detail(item), None, salt)


def drop_from(receipt: Receipt, position: int) -> None:
    block = position // BLOCK
    receipt.rows.filter(position__gte=position).delete()
    receipt.chunks.filter(block__gt=block).delete()
    hash_cache.drop(receipt.pk, start__gte=block * BLOCK)
    _pack_again(receipt, block, stop=position)


def merge_small_chunks(receipt: Receipt) -> None:
    """A slow source leaves a chunk for each heartbeat, and a small chunk is not compressed."""
    counted = receipt.chunks.values("block").annotate(count=Count("*"))
    for block in counted.filter(count__gt=_MOST_CHUNKS).values_list("block", flat=True):
        _pack_again(receipt, block, stop=(block + 1) * BLOCK)


def _pack_again(receipt: Receipt, block: int, stop: int) -> None:
    found = [item for packed in items.chunks_in(receipt.pk, [block]) for item in packed.items()]
    receipt.chunks.filter(block=block).delete()
    hash_cache.drop(receipt.pk, start__gte=block * BLOCK, start__lt=(block + 1) * BLOCK)
    write(receipt, [item for item in found if item.position < stop])


def carry_over(earlier: Iterable[Item], receipt: Receipt, start: int) -> int:
    """Copies them in order to the positions from `start` on, and gives how many there were."""
    position = start
    for page in pages_within(earlier, _PAGE, items.MAX_BYTES, items.size_of):
        write(receipt, [replace(item, position=at) for at, item in enumerate(page, position)])
        position += len(page)
    return position - start
