"""Items' hashes, made by whoever stores them, so that sealing need not read the items again.

This is only a cache. Its table is unlogged, so PostgreSQL empties it after a crash.
"""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from receipts import items
from receipts.bulk import copy_into, fetched
from receipts.models import BLOCK, CachedHashes, Receipt
from receipts.proofs.items import item_hash, item_hashes
from scanloop.engine.digest import digest_lines
from scanloop.records.outcomes import Item

_HASH_BYTES = 32
_BLOCKS_AT_ONCE = 20


class Piece(NamedTuple):
    """Of some items of one block, in order."""

    start: int
    positions: bytes
    hashes: bytes  # End to end.
    lines: bytes  # Of the digest.

    def each(self) -> Iterator[tuple[int, tuple[bytes, bytes]]]:
        cuts = range(0, len(self.hashes), _HASH_BYTES)
        hashes = [self.hashes[cut : cut + _HASH_BYTES] for cut in cuts]
        proofs = zip(hashes, self.lines.splitlines(keepends=True), strict=True)
        return zip(array("I", self.positions), proofs, strict=True)


def piece_of(block: Sequence[Item], salts: Mapping[int, bytes]) -> Piece:
    positions = [item.position for item in block]
    hashes = item_hashes(block, list(map(salts.__getitem__, positions)))
    return Piece(
        positions[0], array("I", positions).tobytes(), b"".join(hashes), digest_lines(block)
    )


def keep(receipt_id: int, pieces: Sequence[Piece]) -> None:
    """Call it in the transaction that stores their items."""
    columns = ", ".join(Piece._fields)
    copy_into("receipts_stretch", receipt_id, columns, "int4 bytea bytea bytea", pieces)


def drop(receipt_id: int, **which: int) -> None:
    CachedHashes.objects.filter(receipt=receipt_id, **which).delete()


def of_every_block(receipt: Receipt) -> Iterator[tuple[bytes, bytes]]:
    """Its items' hashes and their lines of the digest, in order."""
    step = _BLOCKS_AT_ONCE * BLOCK
    for first in range(0, receipt.requested, step):
        kept = _kept(receipt.pk, first, first + step)
        for start in range(first, min(first + step, receipt.requested), BLOCK):
            positions = range(start, min(start + BLOCK, receipt.requested))
            yield _joined(receipt, positions, [one for one in kept if one.start in positions])


def _kept(receipt_id: int, start: int, stop: int) -> list[Piece]:
    query = (
        f"SELECT {', '.join(Piece._fields)} FROM receipts_stretch "
        "WHERE receipt_id = %s AND start >= %s AND start < %s"
    )
    return [Piece(*row) for row in fetched(query, receipt_id, start, stop)]


def _joined(receipt: Receipt, positions: range, pieces: list[Piece]) -> tuple[bytes, bytes]:
    if len(pieces) == 1 and len(pieces[0].hashes) == _HASH_BYTES * len(positions):
        return pieces[0].hashes, pieces[0].lines
    proofs = {position: proof for piece in pieces for position, proof in piece.each()}
    lost = [position for position in positions if position not in proofs]
    for item, salt in items.salted_at(receipt.pk, lost):
        proofs[item.position] = item_hash(item, salt), digest_lines([item])
    hashes, lines = zip(*map(proofs.__getitem__, positions), strict=True)
    return b"".join(hashes), b"".join(lines)
