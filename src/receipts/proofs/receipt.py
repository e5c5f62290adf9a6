"""What is signed about a receipt, and checking a receipt against that and against the ledger."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from tempfile import TemporaryFile
from typing import Any

from receipts.proofs import Broken, sha256
from receipts.proofs.chain import Entry, Mark
from receipts.proofs.envelopes import Envelope, Statement
from receipts.proofs.items import ItemsHash, Salted, checked
from receipts.proofs.keys import Keyring
from receipts.proofs.sides import SideEvidence, Spool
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
FORMAT = 3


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
    # At least those about it, and those that saved its contract and its tool.
    entries: Sequence[Entry]
    sides: Mapping[str, SideEvidence] = field(default_factory=dict)
    # What the server keeps, to show each item's related records. A bundle has none.
    joins: Mapping[str, Joined] | None = None


def check(
    evidence: Evidence, keyring: Keyring, heartbeat: Callable[[], object] = lambda: None
) -> None:
    receipt = evidence.receipt
    own = {
        entry.action: entry
        for entry in evidence.entries
        if entry.subject == f"receipt:{receipt['id']}"
    }
    for action in ("run.started", "receipt.sealed"):
        if action not in own:
            raise Broken(f"The ledger has no entry {action} for it.")
    signed = _signed(evidence, keyring, own["receipt.sealed"])
    _check_against_ledger(evidence, own["run.started"], own["receipt.sealed"])
    judge = _judge(evidence)
    tags = evidence.tags if signed and sha256(evidence.tags) == signed.tags_hash else None
    hashing = ItemsHash()
    with ExitStack() as stack:
        spools = {
            name: Spool(stack.enter_context(TemporaryFile()), heartbeat)
            for name in judge.side_names
        }
        sides = {name: _check_side(evidence, judge, name, spools[name]) for name in spools}
        lookups = _relate_again(evidence, judge, sides, spools)
        items = checked(judge, evidence.items, receipt["requested"], hashing, tags, lookups)
        found = tally(
            judge,
            items,
            receipt["stop_reason"],
            reads=receipt["reads"],
            gaps=receipt["gaps"],
            sides=relating.side_digests(sides),
        )
    counts = replace(found.counts, warning_count=len(receipt.get("warnings", ())))
    _compare(
        receipt,
        counts.document() | {"digest": found.digest, "summary": found.summary},
        "its items give",
    )
    if signed and str(hashing) != signed.items_hash:
        raise Broken("Its items are not those that were signed.")
    if signed and tags is None:
        raise Broken("The tags of its items were changed.")


def _check_side(evidence: Evidence, judge: Judge, name: str, spool: Spool) -> Findings:
    signed = evidence.receipt["sides"][name]
    reading = judge.side(name)
    hashing = ItemsHash()
    try:
        items = checked(reading, evidence.sides[name].items, signed["requested"], hashing, None)
        found = tally(
            reading, spool.keeping(items), signed["stop_reason"], reads=0, gaps=signed["gaps"]
        )
        given = {"digest": found.digest, "items_hash": str(hashing)}
        _compare(signed, counted(found.counts) | given, "its records give")
    except Broken as broken:
        raise Broken(f"In the side {name}: {broken}") from None
    return found


def counted(counts: Counts) -> dict[str, int]:
    """What is signed of a side's counts."""
    return {name: getattr(counts, name) for name in COUNTED}


def _relate_again(
    evidence: Evidence, judge: Judge, read: Mapping[str, Findings], spools: Mapping[str, Spool]
) -> Lookups | None:
    if not judge.relations:
        return None
    sides = {
        name: Side(spool, judge.side(name).fields, evidence.receipt["sides"][name]["gaps"])
        for name, spool in spools.items()
    }
    joined = relating.join_all(judge, sides)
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


def _judge(evidence: Evidence) -> Judge:
    receipt = evidence.receipt
    for name, newest in (("format", FORMAT), ("digest_version", DIGEST_VERSION)):
        if receipt.get(name, 1) not in range(1, newest + 1):
            raise Broken(
                f'Its "{name}" is {receipt[name]!r:.20}, '
                f"and this program reads up to {newest}. Upgrade it."
            )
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


def _signed(evidence: Evidence, keyring: Keyring, sealed: Entry) -> Sealed | None:
    """None for a receipt that was sealed before signing began."""
    if evidence.signature is None:
        if "statement_hash" in sealed.detail or keyring.signs_entry(sealed.number):
            raise Broken("Its signature is missing.")
        return None
    signed = evidence.signature.opened(Sealed, keyring.keys, "Its signature")
    _compare(evidence.receipt, dict.fromkeys(evidence.receipt) | signed.receipt, "was signed as")
    for name in ("contract", "tool"):
        if sha256(getattr(evidence, name)) != getattr(signed, f"{name}_hash"):
            raise Broken(f"Its {name} is not the one that was signed.")
    for name, side in evidence.sides.items():
        if sha256(side.tool) != signed.receipt["sides"][name]["tool_hash"]:
            raise Broken(f"The tool of its side {name} is not the one that was signed.")
    if sealed.detail.get("statement_hash") != sha256(evidence.signature.payload):
        raise Broken(f"Its signature is not the one that ledger entry {sealed.number} records.")
    if signed.ledger != Mark(sealed.number - 1, sealed.previous):
        raise Broken(
            f"The ledger was rewritten at or before entry {signed.ledger.number}, "
            "which its signature covers."
        )
    return signed


def _check_against_ledger(evidence: Evidence, started: Entry, sealed: Entry) -> None:
    receipt = evidence.receipt
    run = started.detail
    stated = {key: value for key, value in sealed.detail.items() if key != "statement_hash"}
    _compare(receipt, stated, f"ledger entry {sealed.number} has")
    stated = {"started_by": started.actor, "tool": run.get("tool"), "retry_of": run.get("retry_of")}
    _compare(receipt, stated, f"ledger entry {started.number} has")
    saved = {
        (one.subject, one.detail.get("version"), one.detail.get("definition_hash"))
        for one in evidence.entries
    }
    for name in ("contract", "tool"):
        subject = f"{name}:{run.get(name)}"
        version = run.get(f"{name}_version")
        if (subject, version, sha256(getattr(evidence, name))) not in saved:
            raise Broken(f"Its {name} is not the version that the ledger records.")
    for name, side in evidence.sides.items():
        tool = receipt["sides"][name]["tool"]
        version = run.get("tool_versions", {}).get(tool)
        if (f"tool:{tool}", version, sha256(side.tool)) not in saved:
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
