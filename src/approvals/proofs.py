"""The hashes of a request, and checking its record against the ledger.

It needs no Django, as `receipts.proofs`.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from receipts.proofs import Broken, sha256
from receipts.proofs.chain import Entry
from receipts.proofs.erasures import Erasures
from scanloop.records.times import instant
from scanloop.records.values import canonical_json, quote

_CLOSING = ("returned", "rejected", "withdrawn", "expired", "revoked")
_STATE_AFTER = {"proposed": "pending", "edited": "pending", "covered": "approved"} | {
    kind: kind for kind in _CLOSING
}
_ONLY_IF_APPROVED = ("queued", "sending", "sent", "unknown", "failed")
# Whether the hash of this name is the one that an entry has under this key, but for erasures.
_Agrees = Callable[[str, Entry, str], bool]


class DecisionRecord(msgspec.Struct):
    kind: str
    person: str | None
    route: str
    at: datetime
    comment: str
    hash: str
    item_id: str | None
    items: int | None
    gaps_acknowledged: bool
    salt: str = ""


class RequestRecord(msgspec.Struct):
    kind: str
    state: str
    hash: str
    proposer: str
    route: str
    receipt: str | None
    delivering: bool
    reason: str
    approvers_needed: int
    covered_by: str | None
    action: str  # The exact text of its definition.
    header: dict[str, Any]
    decisions: list[DecisionRecord]


class SendRecord(msgspec.Struct, omit_defaults=True):
    key: str
    position: int
    item_id: str
    payload: str | None
    in_hash: bool  # Whether it was part of the request as that last stood before its reviewers.
    state: str
    attempts: int
    sent_at: datetime | None
    note: str
    reply: dict[str, str] | None = None


def approvers_for(effect: str, approvers: int | None) -> int:
    return approvers or (2 if effect == "irreversible" else 1)


def request_hash(header: dict[str, Any], payloads: Iterable[tuple[str, str | None]]) -> str:
    """What an approval is bound to. docs/reference/approvals.md defines it."""
    return _hash_of_lines([header], payloads)


def sends_hash(sends: Iterable[SendRecord], salt: str) -> str:
    """How each send ended."""
    lines = (
        (one.key, one.position, one.item_id, one.state, one.attempts, one.sent_at, one.note)
        + ((one.reply,) if one.reply else ())
        for one in sends
    )
    return _hash_of_lines([salt] if salt else [], lines)


def comment_hash(salt: str, comment: str, item_id: str | None) -> str:
    """A decision from before there were salts has its item's ID in the ledger itself."""
    return sha256(canonical_json([salt, comment, item_id]) if salt else comment)


def hashes_of(request: RequestRecord, sends: Sequence[SendRecord]) -> dict[str, str]:
    """Each hash that the ledger may record of it, by the name that an erasure gives it."""
    payloads = ((send.item_id, send.payload) for send in sends if send.in_hash)
    return {
        "request": request_hash(request.header, payloads),
        "sends": sends_hash(sends, request.header.get("salt", "")),
        **{
            f"decision {number}": comment_hash(one.salt, one.comment, one.item_id)
            for number, one in enumerate(request.decisions, 1)
        },
    }


def _hash_of_lines(*parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for lines in parts:
        for line in lines:
            digest.update(canonical_json(line) + b"\n")
    return digest.hexdigest()


def check(
    request: RequestRecord,
    sends: Sequence[SendRecord],
    entries: Sequence[Entry],
    erasures: Erasures,
) -> None:
    """`entries` are all of the ledger's about it, in order."""
    hashes = hashes_of(request, sends)

    def agrees(name: str, entry: Entry, key: str) -> bool:
        return hashes[name] == erasures.now(entry.subject, name, entry.detail[key])

    decided = [entry for entry in entries if "comment_hash" in entry.detail]
    _check_decisions(request, decided, agrees)
    same_action = request.header["action"][1] == sha256(request.action)
    if not (same_action and agrees("request", decided[-1], "hash")):
        raise Broken(
            "Its action, scope or payloads are not those that ledger "
            f"entry {decided[-1].number} records."
        )
    _check_sends(request, sends, entries, agrees)


def _check_decisions(request: RequestRecord, entries: Sequence[Entry], agrees: _Agrees) -> None:
    action = msgspec.json.decode(request.action)
    needed = approvers_for(action["effect"], action.get("approvers"))
    state = None
    reason = None
    standing = None
    approvers: dict[str, set[str | None]] = {}
    for index, entry in enumerate(entries):
        if index == len(request.decisions):
            raise Broken(f"The decision of ledger entry {entry.number} is missing.")
        one = request.decisions[index]
        detail = {"hash": one.hash, "decided_at": instant(one.at)}
        optional: dict[str, object] = {
            "items": one.items,
            "gaps_acknowledged": one.gaps_acknowledged,
        }
        if not one.salt:
            optional["item_id"] = one.item_id
        if (
            (f"{request.kind}.{one.kind}", one.person, one.route)
            != (entry.action, entry.actor, entry.route)
            or not agrees(f"decision {index + 1}", entry, "comment_hash")
            or any(entry.detail.get(key, value) != value for key, value in detail.items())
            or any(
                (entry.detail.get(key) or None) != (value or None)
                for key, value in optional.items()
            )
        ):
            raise Broken(
                f"Decision {index + 1} is not the one that ledger entry {entry.number} records."
            )
        state = _STATE_AFTER.get(one.kind, state)
        if one.kind == "covered":
            standing = entry.detail.get("standing", request.covered_by)
        if one.kind in ("proposed", "edited"):
            reason = one.comment
        if one.kind == "approved":
            approvers.setdefault(one.hash, set()).add(one.person)
            state = "approved" if len(approvers[one.hash]) >= needed else state
    if len(request.decisions) > len(entries) or not entries:
        raise Broken(f"Decision {len(entries) + 1} has no entry in the ledger.")
    first = entries[0]
    given = {
        "state": state,
        "reason": reason,
        "proposer": first.actor,
        "route": first.route,
        "covered_by": standing,
    }
    given |= {
        "hash": entries[-1].detail["hash"],
        "receipt": first.detail.get("receipt", request.receipt),
    }
    for name, value in (given | {"approvers_needed": needed}).items():
        if getattr(request, name) != value:
            raise Broken(
                f'Its "{name}" is {quote(getattr(request, name))}, '
                f"but the ledger gives {quote(value)}."
            )


def _check_sends(
    request: RequestRecord, sends: Sequence[SendRecord], entries: Sequence[Entry], agrees: _Agrees
) -> None:
    arrived = {
        position: entry.number for entry in entries for position in entry.detail.get("arrived", ())
    }
    for send in sends:
        if send.state in _ONLY_IF_APPROVED and not (send.in_hash and request.state == "approved"):
            raise Broken(
                f"The send to {quote(send.item_id)} is recorded as {send.state}, "
                "but was never approved."
            )
        if send.position in arrived and send.state != "sent":
            said = f"ledger entry {arrived[send.position]} has it as sent"
            raise Broken(
                f"The send to {quote(send.item_id)} is recorded as {send.state}, but {said}."
            )
    at_rest = None
    finished = False
    for entry in entries:
        # Only a person's asking to send again sets a delivery going once more.
        if entry.action == "proposal.resent":
            at_rest = None
            finished = False
        elif "sends_hash" in entry.detail and not (
            at_rest and entry.action == "proposal.delivered"
        ):
            at_rest = entry
        finished |= entry.action == "proposal.delivered"
    if (
        request.kind == "proposal"
        and request.state == "approved"
        and not (finished or request.delivering)
    ):
        raise Broken("Its delivery is recorded as finished, but the ledger has no entry for that.")
    if at_rest and not agrees("sends", at_rest, "sends_hash"):
        raise Broken(f"Its sends did not end as ledger entry {at_rest.number} records.")
