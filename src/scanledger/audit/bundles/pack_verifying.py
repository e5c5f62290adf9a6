"""Checking the bundle of a pack's run as a whole, so that a missing receipt is noticed."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from receipts import verdicts
from receipts.proofs import Broken, envelopes, packs, sha256
from receipts.proofs.chain import Checkpoint
from receipts.proofs.keys import Keyring
from receipts.proofs.packs import PackEvidence, PackSealed, PartResult, SignOffRecord
from scanledger.audit.bundles.layout import MANIFEST, PackManifest, receipt_folder
from scanledger.audit.bundles.reading import Files
from scanledger.audit.bundles.verifying import (
    Verified,
    check_hashes,
    covered_entries,
    opened,
    verify,
)
from scanloop.engine.receipt import Counts


@dataclass(frozen=True)
class VerifiedPack:
    signed: PackSealed
    digest: str
    signer: str
    sealed_in: int
    keyring: Keyring
    checkpoint: Checkpoint
    sign_offs: list[SignOffRecord]
    chains: list[list[Verified]]  # For each part, its newest receipt first.


def is_of_a_pack(files: Files) -> bool:
    return envelopes.read(files.content(MANIFEST), MANIFEST).holds(PackManifest)


def verdict_of(receipt: dict[str, Any]) -> verdicts.Verdict:
    """For a retry, that of its whole chain."""
    if receipt["combined"]:
        return verdicts.verdict(Counts(**receipt["combined"]))
    return verdicts.verdict(Counts.of(receipt), receipt["stop_reason"])


def verify_pack(files: Files, trusted: Collection[str] | None) -> VerifiedPack:
    """Raises Broken."""
    envelope, manifest, keyring = opened(files, PackManifest, trusted)
    checkpoint, entries = covered_entries(files, keyring, envelope.signer)
    signature = envelopes.read(files.content("signature.json"), "signature.json")
    sign_offs = files.json("sign-offs.json", list[SignOffRecord])
    evidence = PackEvidence(signature, files.content("pack.json"), sign_offs, entries)
    try:
        signed = packs.check(evidence, keyring)
    except Broken as broken:
        raise Broken(f"Pack run {manifest.pack_run}: {broken}") from None
    if signed.id != manifest.pack_run:
        raise Broken("signature.json is that of another run.")
    chains = [_chain(files, signed, part, envelope.signer) for part in signed.parts]
    check_hashes(files, manifest)  # Of what is left, now that each receipt has taken its files.
    return VerifiedPack(
        signed=signed,
        digest=f"sha256:{sha256(signature.payload)}",
        signer=envelope.signer,
        sealed_in=signed.ledger.number + 1,
        keyring=keyring,
        checkpoint=checkpoint,
        sign_offs=sign_offs,
        chains=chains,
    )


def _chain(files: Files, signed: PackSealed, part: PartResult, signer: str) -> list[Verified]:
    chain = []
    wanted = part.receipt
    while wanted:
        inner = files.split_off(receipt_folder(wanted))
        if not inner.names:
            raise Broken(f"Receipt {wanted}, of {part.name!r}, is missing.")
        try:
            verified = verify(inner, [signer])
        except Broken as broken:
            raise Broken(f"In {receipt_folder(wanted)}, of {part.name!r}: {broken}") from None
        if verified.receipt["id"] != wanted:
            raise Broken(f"{receipt_folder(wanted)} holds another receipt.")
        chain.append(verified)
        wanted = verified.receipt["retry_of"]
    if chain:
        newest = chain[0].receipt
        packs.check_part(signed, part, newest["digest"], newest["as_of"], verdict_of(newest).tone)
    elif part.verdict != "incomplete":
        raise Broken(f"{part.name!r} has no receipt, and is not counted as incomplete.")
    return chain
