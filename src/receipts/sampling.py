"""A random sample of a receipt's items, which its recorded seed gives again.

docs/how-to/audit.md has the method.
"""

import secrets
from itertools import count

from receipts import items, ledger
from receipts.models import LedgerEntry, Receipt
from receipts.proofs import sha256
from scanbase.actors import Actor
from scanloop.errors import Refusal
from scanloop.records.outcomes import Outcome

MAX_SIZE = 1_000


def draw(
    actor: Actor, receipt: Receipt, size: int, outcome: Outcome | None = None, seed: str = ""
) -> LedgerEntry:
    """The entry is the sample.

    It says whether its seed was given, since one can be chosen for its result.
    """
    actor.require("receipts.read")
    if not 1 <= size <= MAX_SIZE:
        raise Refusal(f"Give a number from 1 to {MAX_SIZE:,}.", "size")
    if len(seed) > 100 or not seed.isprintable():
        raise Refusal("Give one line of up to 100 characters.", "seed")
    among = getattr(receipt, outcome or "requested")
    if not among:
        raise Refusal("The receipt has no such items.", "outcome")
    detail = {
        "seed": seed or secrets.token_hex(8),
        "seed_given": bool(seed),
        "outcome": outcome,
        "among": among,
    }
    return ledger.note(actor, "receipt.sampled", receipt.subject, **detail, size=min(size, among))


def drawn(receipt: Receipt, sample: LedgerEntry) -> list[int]:
    """Their positions, in order."""
    detail = sample.detail
    picked = set[int]()
    tries = count()
    while len(picked) < min(detail["size"], detail["among"]):
        digest = sha256(f"{receipt.digest}:{detail['seed']}:{next(tries)}")
        picked.add(int(digest, 16) % detail["among"])
    if not detail["outcome"]:
        return sorted(picked)
    among = items.select([receipt.pk], outcome=detail["outcome"]).positions(receipt)
    return [position for rank, position in enumerate(among) if rank in picked]
