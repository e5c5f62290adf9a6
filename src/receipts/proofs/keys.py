"""Public keys, and which of them speaks for which."""

import json
import re
from collections.abc import Collection, Iterable
from datetime import datetime

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from receipts.proofs import Broken
from receipts.proofs.chain import Mark
from receipts.proofs.envelopes import Envelope, Statement, fingerprint
from scanloop.errors import Refusal


class Introduction(Statement):
    """A new key, signed by the one that it replaces, or by itself if there is none."""

    kind = "key"
    public_key: str
    at: datetime
    ledger: Mark


def pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def keys_in(content: bytes) -> dict[str, Ed25519PublicKey]:
    """By fingerprint, from one or more PEM blocks."""
    text = content.decode(json.detect_encoding(content), "replace")
    blocks = re.findall(r"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----", text)
    try:
        keys = [load_pem_public_key(block.encode()) for block in blocks]
    except (ValueError, UnsupportedAlgorithm):
        raise Refusal("A key in it is damaged. Get the file again.") from None
    found = {fingerprint(key): key for key in keys if isinstance(key, Ed25519PublicKey)}
    if not found:
        raise Refusal(
            "It holds no Ed25519 public key in PEM form. Download the keys from the Audit pages."
        )
    return found


class Keyring:
    """An installation's keys, from their introductions, oldest first."""

    def __init__(self, introductions: Iterable[Envelope] = ()) -> None:
        self.keys: dict[str, Ed25519PublicKey] = {}
        self.made_at: dict[str, Mark] = {}
        self._introduced_by: dict[str, str] = {}
        for envelope in introductions:
            self.add(envelope)

    def add(self, envelope: Envelope) -> str:
        what = f"The introduction of signing key {len(self.keys) + 1}"
        try:
            introduction = envelope.unchecked(Introduction, what)
            [(name, key)] = keys_in(introduction.public_key.encode()).items()
        except (Refusal, ValueError):
            raise Broken(f"{what} does not hold one key.") from None
        self.made_at[name] = envelope.opened(Introduction, self.keys | {name: key}, what).ledger
        self.keys[name] = key
        self._introduced_by[name] = envelope.signer
        return name

    def signs_entry(self, number: int) -> bool:
        """Whether signing had begun by this entry of the ledger."""
        return any(mark.number < number for mark in self.made_at.values())

    def descended_from(self, trusted: Collection[str]) -> set[str]:
        """Those keys, and each that replaced one of them."""
        found = set(trusted)
        for name, earlier in self._introduced_by.items():
            if earlier in found:
                found.add(name)
        return found
