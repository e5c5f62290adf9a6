"""Erasing the values of some items of a receipt or a side, in their rows and their chunks."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import msgspec
from django.db import connection

from receipts import chunks, id_index, items, sizes
from receipts.chunks import Packed
from receipts.erasing.steps import Step
from receipts.models import BLOCK, Receipt, Signature
from receipts.proofs.erased_items import WHOLE_BYTES, Outlines
from receipts.proofs.erasures import ITEMS, Place, packed, unpacked
from receipts.proofs.items import ItemsHash, Salted, item_hash, kept_hashes
from receipts.proofs.receipt import join_hash
from receipts.related.stored import stored_joins
from scanloop.contracts.related.index import Doubts
from scanloop.contracts.related.side import Joined
from scanloop.engine.digest import Digest, digest_lines
from scanloop.records.erased import erased_id, has_lost_its_id
from scanloop.records.paging import pages_of, pages_within

MOST_IN_A_STEP = 50_000
_MOST_ROWS_IN_A_STEP = 20_000
_STEP_BYTES = 32 * 2**20
_PAGE = 5_000
_ERASED_RECORDS = "some of its records were erased"

_ERASE_ROWS = """
    UPDATE receipts_item AS item
    SET inputs = NULL, "values" = NULL, values_hash = NULL, label = NULL, source_version = NULL,
        detail = NULL, salt = stub.kept, item_id = coalesce(stub.id, item.item_id),
        erased_at = coalesce(item.erased_at, %s)
    FROM unnest(%s::int[], %s::bytea[], %s::text[]) AS stub (position, kept, id)
    WHERE item.receipt_id = %s AND item.position = stub.position
        AND item.position BETWEEN %s AND %s
"""
_CHANGING = (
    "ids",
    "inputs",
    "values",
    "labels",
    "source_versions",
    "erased_times",
    "seed",
    "salts",
)
_ERASE_CHUNK = (
    "UPDATE receipts_chunk SET "
    + ", ".join(f'"{name}" = %s' for name in _CHANGING)
    + " WHERE receipt_id = %s AND block = %s AND start = %s"
)


class _Stub(NamedTuple):
    """What is left to know of an item that is about to be erased."""

    position: int
    item_id: str
    kept: bytes
    had_values: bool


def places_for(part: Receipt, positions: Sequence[int], ids: Iterable[int] = ()) -> Iterator[Place]:
    """Each is small enough for one step. `ids` are those of the positions that lose their ID."""
    most = MOST_IN_A_STEP
    if len(positions) > 10:
        most = min(most, max(10, int(_STEP_BYTES / (sizes.bytes_for_each([part]) + 1))))
    if len(positions) > _MOST_ROWS_IN_A_STEP and part.rows.all()[len(positions) // 2 :].exists():
        most = min(most, _MOST_ROWS_IN_A_STEP)
    losing_id = set(ids)
    for page in pages_of(sorted(positions), most):
        whole = part.side_of or part
        some_ids = packed(losing_id.intersection(page))
        yield Place(ITEMS, whole.subject, part.side_name, packed(page), some_ids)


def erase(part: Receipt, step: Step) -> None:
    """What has been erased already is left out of the step's place."""
    wanted = [one for one in unpacked(step.place.members) if one < part.requested]
    if not wanted:
        return
    losing_id = set(unpacked(step.place.ids))
    in_rows = part.rows.filter(position__range=(wanted[0], wanted[-1]))
    row_positions = set(in_rows.values_list("position", flat=True)).intersection(wanted)
    rows = list(_stubs(items.salted_at(part.pk, sorted(row_positions)), losing_id))
    in_chunks = (one for one in wanted if one not in row_positions)
    changed = list(_erased_chunks(part, in_chunks, losing_id, step.at))
    stubs = [*rows, *(stub for _, some in changed for stub in some)]
    if not stubs:
        return
    positions = {stub.position for stub in stubs}
    step.place = msgspec.structs.replace(
        step.place, members=packed(positions), ids=packed(positions & losing_id)
    )
    _vouch_if_unsigned(part, step)
    step.begin(len(stubs), part, newly_erased=sum(stub.had_values for stub in stubs))
    _write_rows(part, rows, losing_id, step.at)
    _write_chunks(part, changed, losing_id)
    blocks = {stub.position // BLOCK for stub in stubs if len(stub.kept) == WHOLE_BYTES}
    step.outlines = _outlines(part, blocks)
    if part.side_of:
        _erase_keys(part.side_of, part.side_name, positions, step)


def _stubs(salted: Iterable[Salted], losing_id: set[int]) -> Iterator[_Stub]:
    left = (
        (item, salt)
        for item, salt in salted
        if not item.erased_at or (item.position in losing_id and not has_lost_its_id(item))
    )
    for page in pages_within(left, _PAGE, items.MAX_BYTES, lambda one: items.size_of(one[0])):
        for (item, _), kept in zip(page, kept_hashes(page, losing_id), strict=True):
            yield _Stub(item.position, item.item_id, kept, not item.erased_at)


def _erased_chunks(
    part: Receipt, positions: Iterable[int], losing_id: set[int], at: datetime
) -> Iterator[tuple[Packed, list[_Stub]]]:
    by_block = {key: list(some) for key, some in groupby(positions, lambda one: one // BLOCK)}
    for blocks in pages_of(by_block, 8):
        for chunk in items.chunks_in(part.pk, blocks):
            salts = chunks.salts_from(chunk.start, chunk.marks, chunk.seed, chunk.salts)
            salted = [(item, salts[item.position]) for item in chunk.items(by_block[chunk.block])]
            stubs = list(_stubs(salted, losing_id))
            if stubs:
                kept = {stub.position: stub.kept for stub in stubs}
                yield chunk.erased(kept, losing_id, at), stubs


def _write_rows(part: Receipt, stubs: list[_Stub], losing_id: set[int], at: datetime) -> None:
    for page in pages_of(stubs, _PAGE):
        positions = [stub.position for stub in page]
        ids = [erased_id(one + 1) if one in losing_id else None for one in positions]
        kept = [stub.kept for stub in page]
        with connection.cursor() as cursor:
            ends = (positions[0], positions[-1])
            cursor.execute(_ERASE_ROWS, [at, positions, kept, ids, part.pk, *ends])


def _write_chunks(
    part: Receipt, changed: list[tuple[Packed, list[_Stub]]], losing_id: set[int]
) -> None:
    for chunk, stubs in changed:
        columns = [getattr(chunk, name) for name in _CHANGING]
        with connection.cursor() as cursor:
            cursor.execute(_ERASE_CHUNK, [*columns, part.pk, chunk.block, chunk.start])
        for stub in stubs if losing_id else ():
            if stub.position in losing_id:
                id_index.forget(part, stub.item_id)


def _outlines(part: Receipt, blocks: set[int]) -> dict[str, str]:
    outlines = Outlines()
    for block in sorted(blocks):
        for salted in items.salted_at(part.pk, range(block * BLOCK, (block + 1) * BLOCK)):
            outlines.add(*salted)
    return outlines.hashes()


def _vouch_if_unsigned(receipt: Receipt, step: Step) -> None:
    """Only its digest covers its items, and that cannot be checked once any is erased."""
    is_unsigned = not (receipt.side_of or Signature.objects.filter(receipt=receipt).exists())
    if not (receipt.sealed_at and is_unsigned) or receipt.erasures.exists():
        return
    digest = Digest(receipt.judge)
    hashing = ItemsHash()
    for item, salt in items.salted(receipt):
        digest.add(digest_lines([item]))
        hashing.add(item_hash(item, salt))
    step.changed(ITEMS, str(digest), str(hashing))


def _erase_keys(whole: Receipt, side_name: str, positions: set[int], step: Step) -> None:
    """An index holds the hash of each record's key, with no salt."""
    for name, joined in stored_joins(whole).items():
        index = joined.index
        if whole.judge.relations[name].side == side_name:
            old = index.doubts
            count = old.count + len(positions)
            index = index.without(
                positions, Doubts(old.gap, count, [(-1, _ERASED_RECORDS)], old.ours)
            )
            doubts = msgspec.json.encode(index.doubts).decode()
            whole.joins.filter(name=name).update(index=index.packed(), doubts=doubts)
        after = Joined(index, joined.unrelated)
        step.changes[f"join {name}"] = (join_hash(joined), join_hash(after))
