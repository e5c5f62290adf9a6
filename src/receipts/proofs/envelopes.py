"""DSSE envelopes, signed with Ed25519."""

from collections.abc import Mapping
from typing import ClassVar, TypeVar

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from receipts.proofs import Broken, sha256
from scanloop.records.values import canonical_json

Keys = Mapping[str, Ed25519PublicKey]  # By fingerprint.


class Statement(msgspec.Struct, kw_only=True):
    kind: ClassVar[str]
    version: int = 1


S = TypeVar("S", bound=Statement)


class _Signature(msgspec.Struct):
    keyid: str
    sig: bytes


class Envelope(msgspec.Struct, rename="camel"):
    payload_type: str
    payload: bytes
    signatures: tuple[_Signature]

    @property
    def signer(self) -> str:
        return self.signatures[0].keyid

    def text(self) -> str:
        return canonical_json(self).decode()

    def holds(self, kind: type[Statement]) -> bool:
        return self.payload_type == _payload_type(kind)

    def unchecked(self, kind: type[S], what: str) -> S:
        """The statement, whoever signed it."""
        if not self.holds(kind):
            raise Broken(f"{what} holds another kind of statement.")
        try:
            version = msgspec.json.decode(self.payload, type=Statement).version
            if version != 1:
                raise Broken(
                    f"{what} has version {version} of its format, "
                    "and this program reads 1. Upgrade it."
                )
            return msgspec.json.decode(self.payload, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Broken(f"{what} holds a statement that is malformed.") from None

    def opened(self, kind: type[S], keys: Keys, what: str) -> S:
        if self.signer not in keys:
            raise Broken(f"{what} comes from a key that is not known, {self.signer!r:.70}.")
        try:
            keys[self.signer].verify(
                self.signatures[0].sig, _signed_bytes(self.payload_type, self.payload)
            )
        except InvalidSignature:
            raise Broken(f"{what} was changed after it was signed.") from None
        return self.unchecked(kind, what)


def read(text: str | bytes, what: str) -> Envelope:
    try:
        return msgspec.json.decode(text, type=Envelope)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise Broken(f"{what} is not a DSSE envelope with one signature.") from None


def sign(statement: Statement, key: Ed25519PrivateKey) -> Envelope:
    payload_type = _payload_type(type(statement))
    payload = canonical_json(statement)
    signature = _Signature(
        fingerprint(key.public_key()), key.sign(_signed_bytes(payload_type, payload))
    )
    return Envelope(payload_type, payload, (signature,))


def fingerprint(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))


def _payload_type(kind: type[Statement]) -> str:
    return f"application/vnd.scanledger.{kind.kind}+json"


def _signed_bytes(payload_type: str, payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (
        len(payload_type.encode()),
        payload_type.encode(),
        len(payload),
        payload,
    )
