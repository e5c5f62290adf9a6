"""What is signed about an erasure, and telling an erasure from tampering."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Literal

import msgspec

from receipts.proofs import Broken, envelopes
from receipts.proofs.chain import Entry, Mark
from receipts.proofs.keys import Keyring
from scanloop.limits import MAX_IDS

APPLIED = "erasure.applied"
# The kinds of place that a proof must know of.
ITEMS = "items"
WORDING = "wording"
EXAMPLES = "examples"
REQUEST = "request"
_NUMBER_BYTES = 8

Path = list[str | int]  # To a text inside a document.


def packed(numbers: Iterable[int]) -> bytes:
    """The steps from each to the next, in 8 bytes with the lowest first, compressed."""
    in_order = sorted(set(numbers))
    if not in_order:
        return b""
    steps = array("Q", (after - before for before, after in pairwise([0, *in_order])))
    return zlib.compress(steps.tobytes())


def unpacked(content: bytes) -> list[int]:
    try:
        steps = zlib.decompressobj().decompress(content, MAX_IDS * _NUMBER_BYTES)
        return list(accumulate(array("Q", steps)))
    except (zlib.error, ValueError):
        raise Broken("An erasure's list of numbers is malformed.") from None


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """What to erase of one thing. It says where that is, and never what it holds."""

    kind: str
    subject: str  # As the ledger has it.
    key: str = ""  # Which part of the subject, such as a side or a version.
    members: bytes = b""  # Its items, rows or lines, by number. See `packed`.
    ids: bytes = b""  # Those of them that lose their ID too.
    paths: list[Path] = []
    length: int = 0  # Of a list that closes up when members go, so that a stale place is known.


class Authority(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why it may be erased."""

    kind: Literal["request", "retention", "contract"]
    request: str | None = None
    asked_by: str | None = None
    approved_by: str | None = None
    days: int | None = None
    restored: bool = False  # It was first made after a backup, and then again in its restore.


class Erased(envelopes.Statement):
    kind = "erasure"
    step: str
    at: datetime
    authority: Authority
    place: Place
    # By name, each hash that it changed, before and after.
    changes: dict[str, tuple[str, str]]
    outlines: dict[str, str]  # By block. See receipts.proofs.erased_items.
    ledger: Mark  # The entry before its own.


def statement_in(entry: Entry, keyring: Keyring) -> Erased:
    what = f"The erasure of ledger entry {entry.number}"
    text = str(entry.detail.get("statement"))
    signed = envelopes.read(text, what).opened(Erased, keyring.keys, what)
    its_own = (entry.subject, Mark(entry.number - 1, entry.previous))
    if (signed.place.subject, signed.ledger) != its_own:
        raise Broken(f"{what} was signed for another entry.")
    return signed


def _check_approval(authority: Authority, entry: Entry, entries: Sequence[Entry]) -> None:
    done = {
        (one.action, one.actor)
        for one in entries
        if one.subject == f"erasure:{authority.request}" and one.number < entry.number
    }
    needed = {("erasure.asked", authority.asked_by), ("erasure.approved", authority.approved_by)}
    is_backed = ("erasure.restored", None) in done if authority.restored else needed <= done
    has_two = authority.approved_by not in (None, authority.asked_by)
    if not (is_backed and has_two):
        raise Broken(f"No second person approved the erasure of ledger entry {entry.number}.")


class Erasures:
    """Those among some entries, which must include the approvals of each. Raises Broken."""

    def __init__(self, entries: Sequence[Entry], keyring: Keyring) -> None:
        self._by_subject: dict[str, list[Erased]] = defaultdict(list)
        approvals = [entry for entry in entries if entry.subject.startswith("erasure:")]
        for entry in entries:
            if entry.action == APPLIED:
                signed = statement_in(entry, keyring)
                if signed.authority.kind == "request":
                    _check_approval(signed.authority, entry, approvals)
                self._by_subject[entry.subject].append(signed)

    def __iter__(self) -> Iterator[Erased]:
        return (one for some in self._by_subject.values() for one in some)

    def of(self, subject: str, kind: str) -> list[Erased]:
        """In order."""
        return [one for one in self._by_subject.get(subject, ()) if one.place.kind == kind]

    def changes(self, subject: str, name: str) -> list[tuple[str, str]]:
        some = self._by_subject.get(subject, ())
        return [one.changes[name] for one in some if name in one.changes]

    def now(self, subject: str, name: str, recorded: str) -> str:
        """What a hash that was recorded has become.

        An erasure counts only if it began from that hash, so it cannot cover up an earlier change.
        """
        for before, after in self.changes(subject, name):
            if before == recorded:
                recorded = after
        return recorded
