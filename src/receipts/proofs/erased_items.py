"""Checking that the erased items of a receipt or a side are just those that its erasures name.

An erased item that keeps the hash of its content is still covered by the receipt's signature.
One that was stored with no salt, or that lost its ID, keeps only its whole hash. So an erasure
signs the *outline* of each block that has such items: the hash of what is left of them.
"""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from receipts.proofs import Broken
from receipts.proofs.erasures import Erased, unpacked
from scanloop.records.erased import erased_id, without_values
from scanloop.records.outcomes import Item, NotScanned, code_and_detail
from scanloop.records.values import canonical_json

BLOCK = 1_000  # Positions. No chunk has items of two blocks.
WHOLE_BYTES = 32


class Outlines:
    def __init__(self) -> None:
        self._by_block: dict[int, Any] = defaultdict(hashlib.sha256)

    def add(self, item: Item, kept: bytes | None) -> None:
        """Give it items in order."""
        if not (item.erased_at and kept and len(kept) == WHOLE_BYTES):
            return
        line: tuple[object, ...] = (item.position, item.item_id, item.outcome)
        if not isinstance(item, NotScanned):
            line += (code_and_detail(item)[0], item.read_at, item.missing, item.borderline)
        self._by_block[item.position // BLOCK].update(canonical_json(line) + b"\n")

    def hashes(self) -> dict[str, str]:
        return {str(block): digest.hexdigest() for block, digest in self._by_block.items()}


class ErasedItems:
    """Give `fault` each item in order, and then call `finish`."""

    def __init__(self, erasures: Sequence[Erased], requested: int) -> None:
        self.count = 0
        self._erasures = erasures
        # For each position, which erasure was the first to name it, counting from 1.
        self._first = array("I", bytes(4 * requested if erasures else 0))
        self._without_id: set[int] = set()
        self._signed: dict[str, str] = {}
        self._found = Outlines()
        for number, one in enumerate(erasures, 1):
            for position in _within(unpacked(one.place.members), requested):
                self._first[position] = self._first[position] or number
            self._without_id.update(unpacked(one.place.ids))
            self._signed |= one.outlines

    def erasure_of(self, position: int) -> Erased | None:
        number = self._first[position] if self._erasures else 0
        return self._erasures[number - 1] if number else None

    def fault(self, item: Item, kept: bytes | None) -> str | None:
        erasure = self.erasure_of(item.position)
        if item.erased_at is None:
            return "was erased, and has been put back" if erasure else None
        if erasure is None:
            return "was blanked, and no erasure in the ledger covers it"
        self.count += 1
        self._found.add(item, kept)
        if kept is None or item != without_values(item, erasure.at):
            return "is not as its erasure left it"
        if item.position in self._without_id and item.item_id != erased_id(item.position + 1):
            return "lost its ID in an erasure, and has one again"
        return None

    def finish(self) -> None:
        found = self._found.hashes()
        for block in sorted(found.keys() | self._signed.keys()):
            if found.get(block) != self._signed.get(block):
                raise Broken(
                    f"An erased item among the {BLOCK:,} from item {int(block) * BLOCK + 1:,} on "
                    "is not as its erasure left it."
                )


def _within(positions: list[int], requested: int) -> Iterable[int]:
    if positions and positions[-1] >= requested:
        raise Broken("An erasure names an item that it does not have.")
    return positions
