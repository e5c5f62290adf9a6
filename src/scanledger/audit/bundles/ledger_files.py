"""The entries of the ledger that a bundle holds, and the checkpoint that covers them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from receipts import ledger
from receipts.models import LedgerEntry, Signature, SigningKey
from receipts.proofs import Broken, envelopes
from receipts.proofs.chain import Checkpoint, Mark
from receipts.proofs.receipt import Sealed
from scanbase.tables.zipping import Member
from scanledger.audit import checkpoints
from scanledger.audit.models import KeptCheckpoint


def ledger_files(
    entries: list[LedgerEntry], key: Ed25519PrivateKey, follower: "Follower"
) -> Iterator[Member]:
    """The entries between these are other tools' business.

    So the chain is followed here, and the result signed.
    """
    covers = [entry.line.mark for entry in entries]
    broken = None
    try:
        follower.follow(entries[0])
    except Broken as error:
        covers = []
        broken = str(error)
    yield "ledger.jsonl", [msgspec.json.encode(entry.line) + b"\n" for entry in entries]
    yield (
        "checkpoint.json",
        [checkpoints.signed(key, ledger.head(), covers, broken).text().encode()],
    )


class Follower:
    """It follows the chain to its end, and each stretch of it only once."""

    def __init__(self) -> None:
        self._from: int | None = None
        self._last: LedgerEntry | None = None

    def follow(self, first: LedgerEntry) -> None:
        """Raises Broken."""
        is_covered = self._from is not None and self._from <= first.number
        self._last = _follow(self._last if self._last and is_covered else first)
        if not is_covered:
            self._from = first.number


def _follow(first: LedgerEntry) -> LedgerEntry:
    """From there to the end.

    Anyone can mend a chain's hashes, so it must also be the chain that was signed before.
    """
    for key in SigningKey.objects.all():
        ledger.check_signed(key.statement.ledger, f"signing key {key.fingerprint[:16]}")
    signed = dict(_signed_marks())
    entry = first
    before = Mark(first.number - 1, first.content.get("previous"))
    for entry in chain.from_iterable(
        ledger.batches(LedgerEntry.objects.filter(number__gte=first.number))
    ):
        entry.line.entry_after(before)
        before = entry.line.mark
        signed.pop(before, None)
    for mark in sorted(
        (mark for mark in signed if mark.number >= first.number), key=lambda mark: mark.number
    ):
        ledger.check_signed(mark, signed[mark])
    return entry


def _signed_marks() -> Iterator[tuple[Mark, str]]:
    """No signature is checked here: to forge one of these is to remove it, which only a kept
    checkpoint can show.
    """
    kinds: list[tuple[Any, Any, str]] = [
        (Signature, Sealed, "a receipt"),
        (KeptCheckpoint, Checkpoint, "a checkpoint"),
    ]
    for model, kind, name in kinds:
        for text in model.objects.values_list("envelope", flat=True).iterator():
            with suppress(Broken):
                yield envelopes.read(text, name).unchecked(kind, name).ledger, name
