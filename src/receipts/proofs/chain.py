"""The ledger's chain, and checkpoints of it."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from receipts.proofs import Broken, envelopes, sha256
from scanloop.errors import Refusal
from scanloop.records.jsondata import decode_file, encode


class Mark(msgspec.Struct, frozen=True):
    """An entry's number and hash, which stand for the whole ledger up to there."""

    number: int = 0
    hash: str | None = None


class Entry(msgspec.Struct):
    number: int
    at: datetime
    actor: str | None
    route: str
    token: str | None
    action: str
    subject: str
    detail: dict[str, Any]
    previous: str | None


class Line(msgspec.Struct):
    """An entry as it is stored: the exact text that was hashed."""

    number: int
    hash: str
    body: str

    @property
    def mark(self) -> Mark:
        return Mark(self.number, self.hash)

    def entry(self) -> Entry:
        if sha256(self.body) != self.hash:
            raise Broken(f"Ledger entry {self.number} was changed: it does not give its hash.")
        try:
            entry = _decode_entry(self.body)
        except (msgspec.DecodeError, RecursionError):
            raise Broken(f"Ledger entry {self.number} is malformed.") from None
        if entry.number != self.number:
            raise Broken(
                f"Ledger entry {self.number} is out of place: "
                f"it was written as entry {entry.number}."
            )
        return entry

    def entry_after(self, before: Mark) -> Entry:
        if self.number != before.number + 1:
            raise Broken(f"Ledger entry {before.number + 1} is missing or out of place.")
        entry = self.entry()
        if entry.previous != before.hash:
            raise Broken(
                f"Ledger entry {before.number} was changed: entry {self.number} followed another."
            )
        return entry


_decode_entry = msgspec.json.Decoder(Entry).decode


def followed(lines: Iterable[Line]) -> Iterator[Mark]:
    """Along a whole ledger, from its first entry."""
    before = Mark()
    for line in lines:
        line.entry_after(before)
        before = line.mark
        yield before


class Checkpoint(envelopes.Statement):
    kind = "checkpoint"
    site: str
    at: datetime
    ledger: Mark
    # In a bundle: its entries, each of which the signer found on the chain to `ledger`.
    covers: list[Mark] = []
    broken: str | None = None  # Why any of them is left out.


def checkpoint_in(content: bytes) -> envelopes.Envelope:
    """From a file that someone kept."""
    try:
        envelope = envelopes.read(encode(decode_file(content)), "It")
        envelope.unchecked(Checkpoint, "It")
    except (ValueError, Broken) as error:
        cause = error if isinstance(error, Broken) else f"It is not JSON: {error}."
        raise Refusal(f"This is not a checkpoint. {cause}") from None
    return envelope


def check_mark(signed: Mark, found: str | None, last: int, by: str) -> None:
    """`found` is the ledger's hash at that number now, and `last` the number of its last entry."""
    if signed.number > last:
        raise Broken(
            "The ledger was cut off: "
            f"it ends at entry {last}, and {by} covers up to entry {signed.number}."
        )
    if signed.hash != found:
        raise Broken(
            f"The ledger was rewritten at or before entry {signed.number}: "
            f"it is not what {by} covers."
        )
