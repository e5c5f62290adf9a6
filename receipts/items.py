"""Items in and out of the database, in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet

from receipts import models
from scanloop.outcomes import Failed, Item, Matched, NotMatched, NotScanned

_TYPES = {
    "position": "int4",
    "item_id": "text",
    "inputs": "text",
    "values": "text",
    "values_hash": "bytea",
    "label": "text",
    "source_version": "text",
    "read_at": "timestamptz",
    "missing": "bool",
    "borderline": "bool",
    "outcome": "text",
    "code": "text",
    "detail": "text",
}
_COLUMNS = ", ".join(f'"{name}"' for name in _TYPES)


def _row(receipt_id: int, item: Item) -> tuple[Any, ...]:
    if isinstance(item, NotScanned):
        unread = (None, None, None, None, None, False, False, item.outcome, None, None)
        return (receipt_id, item.position, item.item_id, item.inputs, *unread)
    code, detail = None, None
    if isinstance(item, Matched):
        detail = item.evidence
    elif isinstance(item, Failed):
        code, detail = item.code, item.reason
    read = (item.values, item.values_hash, item.label, item.source_version, item.read_at, item.missing, item.borderline)
    return (receipt_id, item.position, item.item_id, item.inputs, *read, item.outcome, code, detail)


def _item(row: Sequence[Any]) -> Item:
    match row[10]:
        case "not_matched":
            return NotMatched(*row[:10])
        case "matched":
            return Matched(*row[:10], row[12])  # type: ignore[call-arg]
        case "failed":
            return Failed(*row[:10], row[11], row[12])  # type: ignore[call-arg]
    return NotScanned(*row[:3])


def write(receipt_id: int, items: Iterable[Item]) -> None:
    statement = f"COPY receipts_item (receipt_id, {_COLUMNS}) FROM STDIN (FORMAT BINARY)"
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(["int8", *_TYPES.values()])
        for item in items:
            copy.write_row(_row(receipt_id, item))


def stream(receipt_id: int) -> Iterator[Item]:
    """Every item in order, in flat memory. Call it inside a transaction."""
    query = f"SELECT {_COLUMNS} FROM receipts_item WHERE receipt_id = {receipt_id:d} ORDER BY position"
    with connection.wrap_database_errors, connection.connection.cursor("items", binary=True) as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(2_000):
            yield from map(_item, rows)


def in_order(selection: QuerySet[models.Item]) -> Iterator[Item]:
    """In flat memory, with no transaction held."""
    rest = selection = selection.order_by("position")
    while batch := fetch(rest[:2_000]):
        yield from batch
        rest = selection.filter(position__gt=batch[-1].position)


def select(
    receipt: models.Receipt, *, outcome: str | None = None, code: str | None = None, search: str = ""
) -> QuerySet[models.Item]:
    found = receipt.items.order_by("position")
    if outcome:
        found = found.filter(outcome=outcome)
    if code:
        found = found.filter(code=code)
    if search:
        found = found.filter(Q(item_id__icontains=search) | Q(label__icontains=search) | Q(detail__icontains=search))
    return found


def fetch(selection: QuerySet[models.Item]) -> list[Item]:
    return [_item(row) for row in selection.values_list(*_TYPES)]
