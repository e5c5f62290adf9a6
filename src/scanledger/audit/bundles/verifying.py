"""Checking a bundle, with no server, database or network."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from approvals import proofs as request_proofs
from approvals.proofs import RequestRecord, SendRecord
from receipts.proofs import Broken, envelopes, sha256
from receipts.proofs import receipt as receipt_proofs
from receipts.proofs.chain import Checkpoint, Entry, Line, Mark, check_mark, followed
from receipts.proofs.envelopes import Envelope
from receipts.proofs.erasures import Erased, Erasures
from receipts.proofs.items import Salted
from receipts.proofs.keys import Keyring
from receipts.proofs.sides import SideEvidence
from scanledger.audit.bundles.layout import (
    ITEMS,
    MANIFEST,
    TAGS,
    ItemLine,
    Manifest,
    PackManifest,
    request_files,
    side_files,
)
from scanledger.audit.bundles.reading import Files

# What the checks raise for JSON that does not have the shape that the server writes.
MISSHAPEN = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    StopIteration,
)


@dataclass(frozen=True)
class Verified:
    receipt: dict[str, Any]
    signer: str
    receipt_signer: str | None  # None if it was sealed before signing began.
    sealed_in: int  # The number of that entry.
    keyring: Keyring
    checkpoint: Checkpoint
    requests: list[RequestRecord]
    sends: int
    checked: receipt_proofs.Checked
    erasures: list[Erased]


M = TypeVar("M", Manifest, PackManifest)


def opened(
    files: Files, kind: type[M], trusted: Collection[str] | None
) -> tuple[Envelope, M, Keyring]:
    """Its manifest, signed by a key that is trusted."""
    envelope = envelopes.read(files.content(MANIFEST), MANIFEST)
    envelope.unchecked(kind, "The bundle")  # Another version may keep its keys elsewhere.
    keyring = Keyring(files.lines("keys.jsonl", Envelope))
    manifest = envelope.opened(kind, keyring.keys, "The bundle")
    if trusted is not None and envelope.signer not in keyring.descended_from(trusted):
        raise Broken(
            f"It is signed by {envelope.signer}, which is not a key that you gave, and did "
            "not replace one."
        )
    return envelope, manifest, keyring


def verify(files: Files, trusted: Collection[str] | None) -> Verified:
    """Raises Broken.

    Hashes of whole files come last, since the other checks can say what in a file is wrong.
    """
    envelope, manifest, keyring = opened(files, Manifest, trusted)
    try:
        verified = _contents(files, manifest, keyring, envelope)
    except MISSHAPEN:
        check_hashes(files, manifest)  # Such a file was most likely changed.
        raise
    check_hashes(files, manifest)
    return verified


def check_hashes(files: Files, manifest: Manifest | PackManifest) -> None:
    for name in sorted(files.names - {MANIFEST, *manifest.files}):
        raise Broken(f"{name} was added after the bundle was signed.")
    for name, signed in manifest.files.items():
        if files.hash(name) != signed:
            raise Broken(f"{name} was changed after the bundle was signed.")


def _contents(files: Files, manifest: Manifest, keyring: Keyring, envelope: Envelope) -> Verified:
    covered, entries = covered_entries(files, keyring, envelope.signer)
    evidence = _evidence(files, manifest, entries)
    try:
        checked = receipt_proofs.check(evidence, keyring)
    except Broken as broken:
        raise Broken(f"Receipt {manifest.receipt}: {broken}") from None
    erasures = Erasures(entries, keyring)
    requests, sends = _requests(files, manifest, entries, erasures)
    sealed_in = next(entry.number for entry in entries if entry.action == "receipt.sealed")
    receipt_signer = evidence.signature.signer if evidence.signature else None
    return Verified(
        evidence.receipt,
        envelope.signer,
        receipt_signer,
        sealed_in,
        keyring,
        covered,
        requests,
        sends,
        checked,
        list(erasures),
    )


def covered_entries(files: Files, keyring: Keyring, signer: str) -> tuple[Checkpoint, list[Entry]]:
    checkpoint = envelopes.read(files.content("checkpoint.json"), "checkpoint.json")
    covered = checkpoint.opened(Checkpoint, {signer: keyring.keys[signer]}, "checkpoint.json")
    return covered, _entries(list(files.lines("ledger.jsonl", Line)), covered)


def _entries(lines: list[Line], checkpoint: Checkpoint) -> list[Entry]:
    entries = [line.entry() for line in lines]
    if checkpoint.broken:
        raise Broken(
            f"The server's own ledger did not verify when the bundle was made. {checkpoint.broken}"
        )
    for index, mark in enumerate(checkpoint.covers):
        if index == len(lines) or lines[index].number != mark.number:
            raise Broken(f"Ledger entry {mark.number} is missing or out of place.")
        if lines[index].hash != mark.hash:
            raise Broken(f"Ledger entry {mark.number} is not the one that the checkpoint covers.")
    for line in lines[len(checkpoint.covers) :]:
        raise Broken(f"Ledger entry {line.number} is not covered by the checkpoint.")
    return entries


def _evidence(files: Files, manifest: Manifest, entries: list[Entry]) -> receipt_proofs.Evidence:
    def items(name: str) -> Iterator[Salted]:
        for line in files.lines(name, ItemLine):
            try:
                yield line.salted()
            except ValueError:
                raise Broken(f"Item {line.position + 1:,} is malformed.") from None

    receipt = files.json("receipt.json", dict[str, Any])
    signed = "signature.json" in files.names
    if receipt.get("id") != manifest.receipt:
        raise Broken("receipt.json is that of another receipt.")
    sides = {}
    for name in receipt.get("sides", ()):
        tool_file, items_file = side_files(name)
        sides[name] = SideEvidence(files.content(tool_file), items(items_file))
    return receipt_proofs.Evidence(
        sides=sides,
        receipt=receipt,
        contract=files.content("contract.json"),
        tool=files.content("tool.json"),
        items=items(ITEMS),
        signature=envelopes.read(files.content("signature.json"), "signature.json")
        if signed
        else None,
        tags=files.content(TAGS) if signed else b"",
        entries=entries,
    )


def _requests(
    files: Files, manifest: Manifest, entries: list[Entry], erasures: Erasures
) -> tuple[list[RequestRecord], int]:
    for entry in entries:
        if (
            entry.action == "proposal.proposed"
            and entry.subject.partition(":")[2] not in manifest.requests
        ):
            raise Broken(f"The proposal of ledger entry {entry.number} is missing.")
    requests = []
    count = 0
    for request_id in manifest.requests:
        record_file, sends_file = request_files(request_id)
        request = files.json(record_file, RequestRecord)
        sends = list(files.lines(sends_file, SendRecord))
        own = [entry for entry in entries if entry.subject == f"{request.kind}:{request_id}"]
        try:
            request_proofs.check(request, sends, own, erasures)
            if sha256(request.action) not in {
                entry.detail.get("definition_hash") for entry in entries
            }:
                raise Broken("Its action is not a version that the ledger records.")
        except Broken as broken:
            raise Broken(f"{request.kind.capitalize()} {request_id}: {broken}") from None
        requests.append(request)
        count += 0 if request.delivering else sum(send.state == "sent" for send in sends)
    return requests, count


def check_against_ledger(
    keyring: Keyring,
    checkpoints: Iterable[Checkpoint],
    lines: Iterable[Line],
    kept: Mapping[str, Envelope],
) -> Mark:
    """With the whole ledger, the chain is followed here, and nothing rests on the bundle's signer.

    Gives its end.
    """
    marks = [
        (name, envelope.opened(Checkpoint, keyring.keys, name).ledger)
        for name, envelope in kept.items()
    ]
    marks += [("the bundle", mark) for one in checkpoints for mark in (*one.covers, one.ledger)]
    marks += [(f"signing key {name[:16]}", mark) for name, mark in keyring.made_at.items()]
    found: dict[int, str | None] = dict.fromkeys(mark.number for _, mark in marks)
    last = Mark()
    for last in followed(lines):
        if last.number in found:
            found[last.number] = last.hash
    for name, mark in marks:
        try:
            check_mark(mark, found[mark.number], last.number, name)
        except Broken as broken:
            advice = (
                " Export the ledger after the bundle and the checkpoints."
                if mark.number > last.number
                else ""
            )
            raise Broken(f"{broken}{advice}") from None
    return last
