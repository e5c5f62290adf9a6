"""`scanledger verify`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from receipts import verdicts
from receipts.proofs import Broken
from receipts.proofs.chain import Checkpoint, Line, checkpoint_in
from receipts.proofs.erasures import Authority
from receipts.proofs.keys import keys_in
from receipts.related.words import parameters_in_words, sides_in_words
from scanledger.audit.bundles.pack_verifying import (
    VerifiedPack,
    is_of_a_pack,
    verdict_of,
    verify_pack,
)
from scanledger.audit.bundles.reading import Files, json_lines
from scanledger.audit.bundles.verifying import MISSHAPEN, Verified, check_against_ledger, verify
from scanledger.cli.files import read_file
from scanloop.engine.receipt import Counts
from scanloop.errors import Refusal
from scanloop.records.values import one_line


def run(
    bundle: Path, key_file: Path | None, ledger_file: Path | None, checkpoint_files: list[Path]
) -> int:
    try:
        lines = list(_report(bundle, key_file, ledger_file, checkpoint_files))
    except OSError as error:
        fault = f"{error.filename or bundle} cannot be read: {error.strerror}."
    except (Broken, Refusal) as error:
        fault = str(error)
    except MISSHAPEN:
        fault = "It is signed, but is not what Scanledger writes."
    else:
        print("\n".join(one_line(line, 500) for line in lines))
        return 0
    print(f"NOT VERIFIED. {one_line(fault, 1_000)}", file=sys.stderr)
    return 1


def _report(
    bundle: Path, key_file: Path | None, ledger_file: Path | None, kept_files: list[Path]
) -> Iterator[str]:
    if kept_files and not ledger_file:
        raise Refusal(
            "A checkpoint is checked against the whole ledger. "
            "Export that, and give it with --ledger."
        )
    trusted = read_file(key_file, keys_in) if key_file else None
    kept = {str(path): read_file(path, checkpoint_in) for path in kept_files}
    with ExitStack() as stack:
        files = Files(bundle, stack)
        verified: Verified | VerifiedPack
        if is_of_a_pack(files):
            verified = verify_pack(files, trusted)
            inner = [link.checkpoint for chain in verified.chains for link in chain]
            yield from _findings_of_pack(verified)
        else:
            verified = verify(files, trusted)
            inner = []
            yield from _findings(verified)
    if ledger_file:
        with ledger_file.open("rb") as file:
            lines = json_lines(file, str(ledger_file), Line)
            end = check_against_ledger(verified.keyring, [verified.checkpoint, *inner], lines, kept)
        yield f"  The ledger's {end.number:,} entries form one chain, which holds the bundle's."
    noun = "run" if isinstance(verified, VerifiedPack) else "receipt"
    for name, envelope in kept.items():
        statement = envelope.unchecked(Checkpoint, name)
        reach = (
            "It covers"
            if statement.ledger.number >= verified.sealed_in
            else "It is too early to cover"
        )
        about = f"{name}, of {statement.at:%Y-%m-%d}, up to entry {statement.ledger.number:,}"
        yield f"  It agrees with {about}. {reach} the {noun}."
    yield f"Signer: {verified.signer}"
    if trusted is None:
        yield (
            "The signer is unconfirmed: anyone can make a key. "
            "Check the fingerprint, or give a key with --key."
        )
    else:
        how = "is" if verified.signer in trusted else "replaced"
        yield f"The signer {how} a key in {key_file}."


def _findings_of_pack(verified: VerifiedPack) -> Iterator[str]:
    signed = verified.signed
    yield f"Verified pack run {signed.id}: {signed.name}"
    yield f"  {signed.verdict}, as of {signed.as_of}. Its digest is {verified.digest}."
    for part, chain in zip(signed.parts, verified.chains, strict=True):
        if not chain:
            yield f"  {part.name}: It could not start. {part.obstacle}"
            continue
        yield f"  {part.name}: {verdict_of(chain[0].receipt)}"
        for link in chain:
            yield f"    Receipt {link.receipt['id']}, digest {link.receipt['digest']}"
        for warning in chain[0].receipt.get("warnings", ()):
            yield f"    Warning {warning['code']}: {warning['message']}"
    links = [link for chain in verified.chains for link in chain]
    not_replayed = sum(link.checked.not_replayed for link in links)
    if not_replayed:
        yield "  Every receipt is there, as it was signed but for erasures that the ledger records."
        yield f"  Items that could not be replayed: {not_replayed:,}."
    else:
        yield "  Every receipt is there, as it was signed, and its rule gives each of its outcomes."
    for one in verified.sign_offs:
        yield f"  Signed off by {one.person}: {one.comment}"


def _findings(verified: Verified) -> Iterator[str]:
    receipt = verified.receipt
    counts = Counts.of(receipt)
    yield f"Verified receipt {receipt['id']}: {receipt['title']}"
    if receipt["combined"]:
        combined = verdicts.verdict(Counts(**receipt["combined"]))
        yield f"  It is a retry. With the runs before it: {combined}"
    lead = "Its own result: " if receipt["combined"] else ""
    yield f"  {lead}{verdicts.verdict(counts, receipt['stop_reason'])}"
    stop = verdicts.STOPS.get(receipt["stop_reason"])
    if stop:
        yield f"  {stop}"
    if "parameters" in receipt:
        yield f"  {parameters_in_words(receipt['parameters'])}"
    for line in sides_in_words(receipt):
        yield f"  {line}"
    for warning in receipt.get("warnings", ()):
        yield f"  Warning {warning['code']}: {warning['message']}"
    yield f"  Its digest is {receipt['digest']}."
    checked = verified.checked
    if checked.is_signed_again:
        yield "  Its first signature quoted what was erased, so the erasure signed it again."
    elif verified.receipt_signer:
        yield f"  It is as it was signed when it was sealed, at {receipt['sealed_at']}."
    else:
        yield (
            "  It was sealed before signing began. "
            f"Ledger entry {verified.sealed_in:,} covers its digest and counts."
        )
        yield (
            "  Its notes, wording, source versions and read times are covered "
            "only from the time of this bundle."
        )
    yield from _about_erasures(verified)
    if checked.has_digest:
        yield (
            f"  Its items ({counts.requested:,}) give its digest, "
            "and the rule gives the outcome of each that was read."
        )
    if "sides" in receipt and checked.has_digest:
        yield "  Its related records were related to its items again, with the same result."
    if verified.requests:
        decisions = sum(len(request.decisions) for request in verified.requests)
        counted = (
            f"requests ({len(verified.requests):,}), "
            f"decisions ({decisions:,}) and sends ({verified.sends:,})"
        )
        yield f"  The ledger agrees with its {counted}."
    if any(request.delivering for request in verified.requests):
        yield (
            "  A delivery was still under way. "
            "Its sends are not counted, and how they ended is not proved."
        )
    yield (
        f"  A checkpoint at entry {verified.checkpoint.ledger.number:,} "
        "covers its entries in the ledger."
    )


def _about_erasures(verified: Verified) -> Iterator[str]:
    made = {(one.at.date(), _because(one.authority)): None for one in verified.erasures}
    for day, because in made:
        yield f"  Some of it was erased on {day}, {because}."
    checked = verified.checked
    if not checked.has_digest:
        records = ""
        if checked.erased_records:
            records = f", and {checked.erased_records:,} records of its sides"
        requested = verified.receipt["requested"]
        yield (
            f"  Erased: {checked.erased:,} of its {requested:,} items{records}. "
            "So its digest cannot be made again, but every item gives the hash that was signed."
        )
        yield (
            f"  Items that could not be replayed: {checked.not_replayed:,}. "
            "The rule gives the outcome of each other that was read."
        )


def _because(authority: Authority) -> str:
    if authority.kind == "request":
        return f"as {authority.asked_by} asked and {authority.approved_by} approved"
    if authority.kind == "retention":
        return f"under a retention period of {authority.days:,} days"
    return "since its contract keeps no values of non-matches"
