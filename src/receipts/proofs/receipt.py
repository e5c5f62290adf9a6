"""What is signed about a receipt, and checking a receipt against that and against the ledger."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from receipts.proofs import Broken, sha256
from receipts.proofs.chain import Entry, Mark
from receipts.proofs.envelopes import Envelope, Statement
from receipts.proofs.erased_items import ErasedItems
from receipts.proofs.erasures import ITEMS, WORDING
from receipts.proofs.history import History, check_authorities, history_of
from receipts.proofs.items import ItemsHash, Replay, Salted, checked
from receipts.proofs.keys import Keyring
from receipts.proofs.sides import SideEvidence, Spool
from receipts.proofs.wording import signed_form
from scanloop.contracts.contract import Contract
from scanloop.contracts.judge import Judge
from scanloop.contracts.parameters import restored
from scanloop.contracts.related.lists import Lookups
from scanloop.contracts.related.side import Joined, Side
from scanloop.contracts.tool import Tool
from scanloop.engine import relating
from scanloop.engine.digest import DIGEST_VERSION
from scanloop.engine.receipt import COUNTED, Counts, Findings, tally
from scanloop.errors import Refusal
from scanloop.limits import MAX_STEPS
from scanloop.records.jsondata import decode
from scanloop.records.values import canonical_json, one_line

# Of a receipt as it is signed. One with no such key has format 1, which had no warnings.
FORMAT = 4
STATEMENT = "statement"  # What an erasure calls the hash of a signed statement.


def steps_in_format(number: int) -> float:
    """The most that a rule could take on one item, when a receipt of this format was sealed."""
    return math.inf if number == 1 else MAX_STEPS


class Sealed(Statement):
    kind = "receipt"
    receipt: dict[str, Any]
    contract_hash: str
    tool_hash: str
    items_hash: str
    tags_hash: str
    ledger: Mark  # The entry before its own.


@dataclass(frozen=True)
class Evidence:
    """All that there is about one receipt, from the database or from a bundle."""

    receipt: dict[str, Any]
    contract: bytes
    tool: bytes
    items: Iterable[Salted]
    signature: Envelope | None
    tags: bytes
    # At least those about it, those that saved its contract and its tool, and their erasures.
    entries: Sequence[Entry]
    sides: Mapping[str, SideEvidence] = field(default_factory=dict)
    # What the server keeps, to show each item's related records. A bundle has none.
    joins: Mapping[str, Joined] | None = None


class Checked(NamedTuple):
    """What erasures have left of a receipt that verifies."""

    erased: int  # Items.
    erased_records: int  # Of its sides.
    not_replayed: int  # Items for which only the hash vouches, and not the rule.
    has_digest: bool  # Whether its items still give its digest.
    is_signed_again: bool  # Its first signature quoted something that was erased.


def check(
    evidence: Evidence, keyring: Keyring, heartbeat: Callable[[], object] = lambda: None
) -> Checked:
    receipt = evidence.receipt
    history = history_of(receipt["id"], evidence.entries, keyring)
    _require_known_format(receipt)
    signed = _signed(evidence, keyring, history)
    _check_against_ledger(evidence, history)
    judge = _judge(evidence)
    check_authorities(receipt, judge, history)
    tags = evidence.tags if signed and sha256(evidence.tags) == signed.tags_hash else None
    hashing = ItemsHash()
    erased = ErasedItems(history.of_items(""), receipt["requested"])
    of_sides = {
        name: ErasedItems(history.of_items(name), receipt["sides"][name]["requested"])
        for name in judge.side_names
    }
    lost_parameters = any(path[0] == "parameters" for path in history.erased_paths)
    with ExitStack() as stack:
        spools = {name: Spool(stack.enter_context(TemporaryFile()), heartbeat) for name in of_sides}
        sides = {
            name: _check_side(evidence, judge, name, spools[name], of_sides[name], lost_parameters)
            for name in spools
        }
        erased_records = sum(one.count for one in of_sides.values())
        is_partial = bool(erased_records or lost_parameters)
        lookups = _relate_again(evidence, judge, sides, spools, is_partial)
        replaying = Replay(judge, lookups, is_partial)
        found = tally(
            judge,
            checked(evidence.items, receipt["requested"], hashing, tags, replaying, erased),
            receipt["stop_reason"],
            reads=receipt["reads"],
            gaps=receipt["gaps"],
            sides=relating.side_digests(sides),
        )
    _check_erased_joins(evidence, history)
    has_digest = not (erased.count or is_partial)
    given = replace(found.counts, warning_count=len(receipt.get("warnings", ()))).document()
    if has_digest:
        given["digest"] = found.digest
    if not (erased.count or history.erased_paths):
        given["summary"] = found.summary
    _compare(receipt, given, "its items give")
    if signed and str(hashing) != signed.items_hash:
        raise Broken("Its items are not those that were signed.")
    if not (signed or has_digest) and str(hashing) != history.now(ITEMS, receipt["digest"]):
        raise Broken("Its items are not those that gave its digest before some were erased.")
    if signed and tags is None:
        raise Broken("The tags of its items were changed.")
    is_signed_again = bool(history.erasures.changes(history.sealed.subject, STATEMENT))
    return Checked(erased.count, erased_records, replaying.left_out, has_digest, is_signed_again)


def _check_side(
    evidence: Evidence,
    judge: Judge,
    name: str,
    spool: Spool,
    erased: ErasedItems,
    lost_parameters: bool,
) -> Findings:
    signed = evidence.receipt["sides"][name]
    reading = judge.side(name)
    hashing = ItemsHash()
    stored = evidence.sides[name].items
    try:
        items = checked(stored, signed["requested"], hashing, None, Replay(reading), erased)
        found = tally(
            reading, spool.keeping(items), signed["stop_reason"], reads=0, gaps=signed["gaps"]
        )
        given = {} if erased.count or lost_parameters else {"digest": found.digest}
        given["items_hash"] = str(hashing)
        _compare(signed, counted(found.counts) | given, "its records give")
    except Broken as broken:
        raise Broken(f"In the side {name}: {broken}") from None
    return found


def join_hash(joined: Joined) -> str:
    return sha256(joined.index.packed() + joined.unrelated.tobytes())


def _check_erased_joins(evidence: Evidence, history: History) -> None:
    """The records no longer give an index from which some were erased, so the erasure signs it."""
    for name, joined in (evidence.joins or {}).items():
        changes = history.erasures.changes(history.sealed.subject, f"join {name}")
        if changes and join_hash(joined) != changes[-1][1]:
            raise Broken(f"Its index of the records in {name} is not as an erasure left it.")


def counted(counts: Counts) -> dict[str, int]:
    """What is signed of a side's counts."""
    return {name: getattr(counts, name) for name in COUNTED}


def _relate_again(
    evidence: Evidence,
    judge: Judge,
    read: Mapping[str, Findings],
    spools: Mapping[str, Spool],
    is_partial: bool,
) -> Lookups | None:
    if not judge.relations:
        return None
    sides = {
        name: Side(spool, judge.side(name).fields, evidence.receipt["sides"][name]["gaps"])
        for name, spool in spools.items()
    }
    joined = relating.join_all(judge, sides)
    if is_partial:
        return relating.lookups(judge, sides, joined)
    stated = evidence.receipt["related"]
    unrelated = {
        name: len(one.unrelated)
        for name, one in joined.items()
        if stated[name]["unrelated"] is not None
    }
    covered = {"related": relating.coverage(judge, read, unrelated)}
    _compare(evidence.receipt, covered, "its related records give")
    for name in unrelated if evidence.joins is not None else ():
        if not joined[name].agrees_with((evidence.joins or {}).get(name)):
            raise Broken(f"Its index of the records in {name} is not the one that they give.")
    return relating.lookups(judge, sides, joined)


def _require_known_format(receipt: dict[str, Any]) -> None:
    for name, newest in (("format", FORMAT), ("digest_version", DIGEST_VERSION)):
        if receipt.get(name, 1) not in range(1, newest + 1):
            raise Broken(
                f'Its "{name}" is {receipt[name]!r:.20}, '
                f"and this program reads up to {newest}. Upgrade it."
            )


def _judge(evidence: Evidence) -> Judge:
    receipt = evidence.receipt
    try:
        tool = Tool.restore(decode(evidence.tool))
        contract = Contract.restore(decode(evidence.contract))
        others = [Tool.restore(decode(side.tool)) for side in evidence.sides.values()]
        return Judge(
            tool,
            contract,
            datetime.fromisoformat(receipt["as_of"]),
            others={other.name: other for other in others},
            parameters=restored(contract.parameters, receipt.get("parameters", {})),
            steps=steps_in_format(receipt.get("format", 1)),
        )
    except (Refusal, ValueError) as error:
        raise Broken(f"Its rule cannot be replayed. {error}") from None


def _signed(evidence: Evidence, keyring: Keyring, history: History) -> Sealed | None:
    """None for a receipt that was sealed before signing began."""
    sealed = history.sealed
    if evidence.signature is None:
        if "statement_hash" in sealed.detail or keyring.signs_entry(sealed.number):
            raise Broken("Its signature is missing.")
        return None
    signed = evidence.signature.opened(Sealed, keyring.keys, "Its signature")
    found = dict(signed_form(evidence.receipt))
    stated = dict(signed.receipt)
    wording = found.pop("wording_hash", "")
    expected = history.now(WORDING, stated.pop("wording_hash", ""))
    _compare(found, dict.fromkeys(found) | stated, "was signed as")
    if wording != expected:
        raise Broken(
            "Its summary, notes, warnings, gaps or parameters are not as they were signed."
        )
    if sha256(evidence.contract) != history.contract_now(signed.contract_hash):
        raise Broken("Its contract is not the one that was signed.")
    if sha256(evidence.tool) != signed.tool_hash:
        raise Broken("Its tool is not the one that was signed.")
    for name, side in evidence.sides.items():
        if sha256(side.tool) != signed.receipt["sides"][name]["tool_hash"]:
            raise Broken(f"The tool of its side {name} is not the one that was signed.")
    recorded = sealed.detail.get("statement_hash", "")
    if "wording_hash" not in signed.receipt:  # No later format quotes what could be erased.
        recorded = history.now(STATEMENT, recorded)
    if recorded != sha256(evidence.signature.payload):
        raise Broken(f"Its signature is not the one that ledger entry {sealed.number} records.")
    if signed.ledger != Mark(sealed.number - 1, sealed.previous):
        raise Broken(
            f"The ledger was rewritten at or before entry {signed.ledger.number}, "
            "which its signature covers."
        )
    return signed


def _check_against_ledger(evidence: Evidence, history: History) -> None:
    started, sealed, _ = history
    receipt = evidence.receipt
    run = started.detail
    stated = {key: value for key, value in sealed.detail.items() if key != "statement_hash"}
    _compare(receipt, stated, f"ledger entry {sealed.number} has")
    stated = {"started_by": started.actor, "tool": run.get("tool"), "retry_of": run.get("retry_of")}
    _compare(receipt, stated, f"ledger entry {started.number} has")
    saved = {
        (one.subject, one.detail.get("version")): one.detail["definition_hash"]
        for one in evidence.entries
        if "definition_hash" in one.detail
    }
    contract = saved.get((f"contract:{run.get('contract')}", run.get("contract_version")), "")
    if history.contract_now(contract) != sha256(evidence.contract):
        raise Broken("Its contract is not the version that the ledger records.")
    tools = {
        (one.subject, one.detail.get("version"), one.detail.get("definition_hash"))
        for one in evidence.entries
    }
    if (f"tool:{run.get('tool')}", run.get("tool_version"), sha256(evidence.tool)) not in tools:
        raise Broken("Its tool is not the version that the ledger records.")
    for name, side in evidence.sides.items():
        tool = receipt["sides"][name]["tool"]
        version = run.get("tool_versions", {}).get(tool)
        if (f"tool:{tool}", version, sha256(side.tool)) not in tools:
            raise Broken(f"The tool of its side {name} is not the version that the ledger records.")


def _compare(receipt: dict[str, Any], expected: dict[str, Any], verb: str) -> None:
    def shown(value: object) -> str:
        return one_line(canonical_json(value).decode(), 100)

    differing = [
        key for key in expected if canonical_json(receipt.get(key)) != canonical_json(expected[key])
    ]
    clauses = [
        f'"{key}" is {shown(receipt.get(key))}, but {verb} {shown(expected[key])}'
        for key in differing[:4]
    ]
    if clauses:
        raise Broken(f"Its {'; '.join(clauses)}.")
