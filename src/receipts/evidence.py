"""A receipt as it is stored, in the form that `receipts.proofs` checks."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from receipts import id_index, items
from receipts.documents import whole_receipt
from receipts.models import LedgerEntry, Receipt, Signature
from receipts.proofs import Broken, envelopes, sha256
from receipts.proofs.receipt import Evidence
from receipts.proofs.sides import SideEvidence
from receipts.related.stored import stored_joins


@contextmanager
def snapshot() -> Iterator[None]:
    """The ledger and what it records, as they stood at one moment."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def saved_as(subject: str, definition: str) -> Q:
    """The entry that recorded this very text."""
    return Q(subject=subject, body__contains=f'"definition_hash":"{sha256(definition)}"')


def entries_of(receipt: Receipt) -> QuerySet[LedgerEntry]:
    started = LedgerEntry.objects.filter(subject=receipt.subject, action="run.started")
    wanted = Q(subject=receipt.subject) | saved_as(f"tool:{receipt.tool_name}", receipt.tool_json)
    for side in receipt.sides.values():
        wanted |= saved_as(f"tool:{side.tool_name}", side.tool_json)
    for entry in started:
        wanted |= saved_as(f"contract:{entry.detail.get('contract')}", receipt.contract_json)
    return LedgerEntry.objects.filter(wanted).order_by("number")


def evidence_of(receipt: Receipt) -> Evidence:
    signature = Signature.objects.filter(receipt=receipt).first()
    return Evidence(
        receipt=whole_receipt(receipt),
        contract=receipt.contract_json.encode(),
        tool=receipt.tool_json.encode(),
        items=items.salted(receipt),
        signature=envelopes.read(signature.envelope, "Its signature") if signature else None,
        tags=bytes(signature.tags) if signature else b"",
        entries=[entry.line.entry() for entry in entries_of(receipt)],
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
