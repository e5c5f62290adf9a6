"""The file of erasures, with which a restore erases again what was erased after its backup.

Its lines are envelopes: the keys, each erasure, and last one that covers those before it.
Nothing here needs Django.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from receipts.proofs import Broken, envelopes
from receipts.proofs.chain import Mark
from receipts.proofs.erasures import Erased
from receipts.proofs.keys import Introduction, Keyring
from scanloop.errors import Refusal


class Ending(envelopes.Statement):
    kind = "erasures"
    at: datetime
    lines_hash: str
    backups: list[Mark]  # The entry of each backup that the ledger records.


class Journal(NamedTuple):
    at: datetime
    keyring: Keyring
    signer: str
    erasures: list[Erased]  # Those since the backup, in order.


def written(
    lines: Iterable[str], backups: list[Mark], at: datetime, key: Ed25519PrivateKey
) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line.encode())
        yield f"{line}\n".encode()
    ending = Ending(at=at, lines_hash=digest.hexdigest(), backups=backups)
    yield f"{envelopes.sign(ending, key).text()}\n".encode()


def read(content: bytes, backup: Mark) -> Journal:
    """Raises Refusal."""
    try:
        return _read(content.decode(json.detect_encoding(content)).split(), backup)
    except (Broken, ValueError) as error:
        cause = error if isinstance(error, Broken) else "It is empty, or is not text."
        raise Refusal(f"This is not a whole file of erasures. {cause} Save it again.") from None


def _read(lines: list[str], backup: Mark) -> Journal:
    *before, last = [envelopes.read(line, f"Line {at:,}") for at, line in enumerate(lines, 1)]
    keyring = Keyring(one for one in before if one.holds(Introduction))
    ending = last.opened(Ending, keyring.keys, "Its last line")
    if hashlib.sha256("".join(lines[:-1]).encode()).hexdigest() != ending.lines_hash:
        raise Broken("A line was changed, added or left out.")
    if backup not in ending.backups:
        raise Refusal(
            "This file of erasures was saved before the backup was made, or comes from another "
            "installation. Give a newer one."
        )
    statements = (one.unchecked(Erased, "An erasure") for one in before if one.holds(Erased))
    later = [one for one in statements if one.ledger.number >= backup.number]
    return Journal(ending.at, keyring, last.signer, later)
