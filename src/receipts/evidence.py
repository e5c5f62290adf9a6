"""A receipt as it is stored, in the form that `receipts.proofs` checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from django.db import connection, transaction
from django.db.models import Q

from receipts import id_index, items
from receipts.documents import whole_receipt
from receipts.models import LedgerEntry, Receipt, Signature
from receipts.proofs import Broken, envelopes, sha256
from receipts.proofs.erasures import APPLIED, EXAMPLES
from receipts.proofs.receipt import Evidence
from receipts.proofs.sides import SideEvidence
from receipts.related.stored import stored_joins

_SAVING = ("contract.saved", "contract.edited")
_APPROVING = ("erasure.asked", "erasure.approved", "erasure.restored")


@contextmanager
def snapshot() -> Iterator[None]:
    """The ledger and what it records, as they stood at one moment."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def saved_as(subject: str, definition: str) -> Q:
    """The entry that recorded this very text."""
    return Q(subject=subject, body__contains=f'"definition_hash":"{sha256(definition)}"')


def erasures_of(subject: str, kind: str) -> Q:
    return Q(subject=subject, action=APPLIED, body__contains=f'"what":"{kind}"')


def with_approvals(wanted: Q) -> list[LedgerEntry]:
    """These entries in order, with those that asked for and approved any erasure among them."""
    found = list(LedgerEntry.objects.filter(wanted))
    requests = {entry.detail.get("request") for entry in found if entry.action == APPLIED}
    if requests - {None}:
        subjects = [f"erasure:{key}" for key in requests]
        found += LedgerEntry.objects.filter(subject__in=subjects, action__in=_APPROVING)
    return sorted(set(found), key=attrgetter("number"))


def about(receipt: Receipt) -> Q:
    """The entries that its proof needs."""
    started = LedgerEntry.objects.filter(subject=receipt.subject, action="run.started")
    wanted = Q(subject=receipt.subject) | saved_as(f"tool:{receipt.tool_name}", receipt.tool_json)
    for side in receipt.sides.values():
        wanted |= saved_as(f"tool:{side.tool_name}", side.tool_json)
    for entry in started:
        contract = f"contract:{entry.detail.get('contract')}"
        # Not by its hash, which an erasure may have changed.
        version = f'"version":{entry.detail.get("contract_version")}}},"number"'
        wanted |= Q(subject=contract, action__in=_SAVING, body__contains=version)
        wanted |= erasures_of(contract, EXAMPLES)
    return wanted


def evidence_of(receipt: Receipt) -> Evidence:
    signature = Signature.objects.filter(receipt=receipt).first()
    return Evidence(
        receipt=whole_receipt(receipt),
        contract=receipt.contract_json.encode(),
        tool=receipt.tool_json.encode(),
        items=items.salted(receipt),
        signature=envelopes.read(signature.envelope, "Its signature") if signature else None,
        tags=bytes(signature.tags) if signature else b"",
        entries=[entry.line.entry() for entry in with_approvals(about(receipt))],
        sides={
            name: SideEvidence(side.tool_json.encode(), items.salted(side))
            for name, side in receipt.sides.items()
        },
        joins=stored_joins(receipt),
    )


def check_storage(receipt: Receipt) -> None:
    """What pages read, and no proof covers. Call it once the items have passed. Raises Broken."""
    for part in (receipt, *receipt.sides.values()):
        stored = part.items.count()
        if stored != part.requested:
            raise Broken(f"It stores {stored:,} items where it sealed {part.requested:,}.")
        if not id_index.agrees_with_chunks(part):
            raise Broken("The index of its IDs was changed.")
