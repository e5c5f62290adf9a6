"""Items in and out of the database, in bulk."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

import psycopg
from django.db import connection
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Collate
from django.db.models.lookups import IContains
from msgspec.structs import astuple
from psycopg.types.string import BytesBinaryDumper

from receipts import hash_cache, models
from scanloop.records.outcomes import Failed, Item, Matched, NotMatched, NotScanned, code_and_detail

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


def _row(item: Item, receipt_id: int) -> tuple[Any, ...]:
    """In the order of `_TYPES`. Rows are plain tuples, because this runs once for each item."""
    if type(item) is NotScanned:
        return (
            *astuple(item),
            None,
            None,
            None,
            None,
            None,
            False,
            False,
            item.outcome,
            None,
            None,
            receipt_id,
        )
    return (*astuple(item)[:10], item.outcome, *code_and_detail(item), receipt_id)


def _item(row: Sequence[Any]) -> Item:
    match row[10]:
        case "not_matched":
            return NotMatched(*row[:10])
        case "matched":
            return Matched(*row[:10], row[12])  # type: ignore[call-arg]
        case "failed":
            return Failed(*row[:10], row[11], row[12])  # type: ignore[call-arg]
    return NotScanned(*row[:3])


def write(receipt_id: int, items: Sequence[Item]) -> None:
    plain = ("not_matched", None, None, receipt_id)
    with connection.wrap_database_errors, connection.cursor() as cursor:
        # The one that is chosen by type is not in C.
        cursor.adapters.register_dumper(bytes, BytesBinaryDumper)
        with cursor.copy(
            f"COPY receipts_item ({_COLUMNS}, receipt_id) FROM STDIN (FORMAT BINARY)"
        ) as copy:
            copy.set_types([*_TYPES.values(), "int8"])
            for item in items:
                copy.write_row(
                    astuple(item) + plain if type(item) is NotMatched else _row(item, receipt_id)
                )
    hash_cache.keep(receipt_id, items)


def drop_from(receipt: models.Receipt, position: int) -> None:
    receipt.items.filter(position__gte=position).delete()
    hash_cache.drop(receipt.pk, beyond=position)


def stream(receipt_id: int, only_matches: bool = False) -> Iterator[Item]:
    """Every item in order, in flat memory. Call it inside a transaction."""
    which = f"receipt_id = {receipt_id:d}"
    if only_matches:
        which += " AND outcome = 'matched'"
    query = f"SELECT {_COLUMNS} FROM receipts_item WHERE {which} ORDER BY position"
    with (
        connection.wrap_database_errors,
        connection.connection.cursor("items", binary=True) as cursor,
    ):
        cursor.execute(query)
        while rows := cursor.fetchmany(2_000):
            yield from map(_item, rows)


def between(receipt_id: int, start: int, stop: int) -> list[Item]:
    """In order."""
    return _fetched("position >= %s AND position < %s ORDER BY position", receipt_id, start, stop)


def at(receipt_id: int, positions: Sequence[int]) -> list[Item]:
    return _fetched("position = ANY(%b::int[])", receipt_id, list(positions))


def _fetched(condition: str, *values: object) -> list[Item]:
    """Past the ORM, which would take most of a join's time."""
    query = f"SELECT {_COLUMNS} FROM receipts_item WHERE receipt_id = %s AND {condition}"
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return list(map(_item, cursor.execute(query, values, binary=True).fetchall()))


def carry_over(earlier: QuerySet[models.Item], receipt_id: int, start: int) -> int:
    """Copies them in order to the positions from `start` on, and gives how many there were."""
    chosen, values = earlier.order_by().values(*_TYPES).query.sql_with_params()
    rest = _COLUMNS.removeprefix('"position", ')
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO receipts_item (receipt_id, {_COLUMNS}) "
            f"SELECT %s, %s + row_number() OVER (ORDER BY position) - 1, {rest} "
            f"FROM ({chosen}) AS chosen",
            [receipt_id, start, *values],
        )
        return int(cursor.rowcount)


def in_order(selection: QuerySet[models.Item]) -> Iterator[Item]:
    """In flat memory, with no transaction held."""
    rest = selection = selection.order_by("position")
    while batch := fetch(rest[:2_000]):
        yield from batch
        rest = selection.filter(position__gt=batch[-1].position)


def select(
    receipt: models.Receipt,
    *,
    outcome: str | None = None,
    code: str | None = None,
    search: str = "",
) -> QuerySet[models.Item]:
    return narrowed(receipt.items.order_by("position"), outcome=outcome, code=code, search=search)


def narrowed(
    found: QuerySet[models.Item],
    *,
    outcome: str | None = None,
    code: str | None = None,
    search: str = "",
) -> QuerySet[models.Item]:
    if outcome:
        found = found.filter(outcome=outcome)
    if code:
        found = found.filter(code=code)
    if search:
        # Digits are most often an ID, and would be found in nearly every record's values.
        columns = ("item_id", "label", "detail", *(() if search.isdecimal() else ("values",)))
        found = found.filter(holding(search, *columns))
    return found


def holding(search: str, *columns: str) -> Q:
    """Any of them, in any letter case. PostgreSQL folds ASCII alone much faster."""
    texts = [Collate(name, "C") if search.isascii() else F(name) for name in columns]
    return reduce(or_, (Q(IContains(text, search)) for text in texts))


def fetch(selection: QuerySet[models.Item], position: str = "position") -> list[Item]:
    """`position` names the column or annotation that numbers them."""
    return [_item(row) for row in selection.values_list(position, *list(_TYPES)[1:])]
