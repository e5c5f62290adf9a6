"""What is signed when a pack's run ends, and its verdict."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from receipts.proofs import Broken, sha256
from receipts.proofs.chain import Entry, Mark
from receipts.proofs.envelopes import Envelope, Statement
from receipts.proofs.erasures import Erasures
from receipts.proofs.keys import Keyring
from receipts.verdicts import Tone, Verdict

_WORDS: dict[Tone, str] = {"clean": "clean", "matches": "with matches", "incomplete": "incomplete"}


def pack_verdict(tones: Iterable[Tone]) -> Verdict:
    """It is never better than the worst of them."""
    counts = Counter(tones)
    present = [tone for tone in _WORDS if counts[tone]]
    words = ", ".join(f"{counts[tone]:,} {_WORDS[tone]}" for tone in present)
    return Verdict(present[-1], words, [])


class PartResult(msgspec.Struct):
    """One contract's. It has either a receipt, or the reason why it could not start."""

    contract: str
    name: str
    verdict: Tone
    receipt: str | None
    digest: str | None
    obstacle: str | None


class PackSealed(Statement):
    kind = "pack-run"

    id: str
    pack: str
    name: str
    pack_hash: str
    as_of: str
    started_by: str
    sealed_at: datetime
    retry_of: str | None
    parts: list[PartResult]
    ledger: Mark

    @property
    def verdict(self) -> Verdict:
        return pack_verdict(part.verdict for part in self.parts)

    @property
    def subject(self) -> str:
        return f"pack_run:{self.id}"


class SignOffRecord(msgspec.Struct):
    person: str
    comment: str
    salt: str

    def ledger_detail(self, statement_hash: str) -> dict[str, Any]:
        return {"statement_hash": statement_hash, "text_hash": sha256(self.salt + self.comment)}


class PackEvidence(NamedTuple):
    signature: Envelope
    pack: bytes  # The version that ran.
    sign_offs: Sequence[SignOffRecord]
    entries: Sequence[Entry]


def check(evidence: PackEvidence, keyring: Keyring) -> PackSealed:
    """All but its receipts. Raises Broken."""
    signed = evidence.signature.opened(PackSealed, keyring.keys, "Its signature")
    statement_hash = sha256(evidence.signature.payload)
    own = [entry for entry in evidence.entries if entry.subject == signed.subject]
    started = _only(own, "pack_run.started")
    sealed = _only(own, "pack_run.sealed")
    if sealed.detail["statement_hash"] != statement_hash:
        raise Broken(f"Its signature is not the one that ledger entry {sealed.number} records.")
    if signed.ledger != Mark(sealed.number - 1, sealed.previous):
        raise Broken(
            f"The ledger was rewritten at or before entry {signed.ledger.number}, "
            "which its signature covers."
        )
    if not sha256(evidence.pack) == signed.pack_hash == started.detail["definition_hash"]:
        raise Broken("Its pack is not the version that was run.")
    listed = msgspec.json.decode(evidence.pack)["contracts"]
    if listed != [part.contract for part in signed.parts]:
        raise Broken("It does not have one result for each contract of its pack.")
    if started.detail["receipts"] != [part.receipt for part in signed.parts]:
        raise Broken(f"Its receipts are not those that ledger entry {started.number} started.")
    erasures = Erasures(evidence.entries, keyring)
    recorded = [
        (one.actor, one.detail | {"text_hash": _text_hash_now(one, erasures)})
        for one in own
        if one.action == "pack_run.signed_off"
    ]
    if recorded != [(one.person, one.ledger_detail(statement_hash)) for one in evidence.sign_offs]:
        raise Broken("Its sign-offs are not those that the ledger records.")
    return signed


def sign_off_name(person: str | None) -> str:
    """What an erasure calls the hash of its comment."""
    return f"sign-off {person}"


def _text_hash_now(entry: Entry, erasures: Erasures) -> str:
    return erasures.now(entry.subject, sign_off_name(entry.actor), entry.detail["text_hash"])


def _only(entries: Sequence[Entry], action: str) -> Entry:
    found = [entry for entry in entries if entry.action == action]
    if len(found) != 1:
        raise Broken(f"The ledger does not have one entry {action} for it.")
    return found[0]


def check_part(signed: PackSealed, part: PartResult, digest: str, as_of: str, tone: Tone) -> None:
    """Against its receipt, which has been verified."""
    if (digest, as_of, tone) != (part.digest, signed.as_of, part.verdict):
        raise Broken(f"Receipt {part.receipt} is not the one that was signed for {part.name!r}.")
