"""Many rows in and out of the database, past the ORM, which would take most of the time."""

from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from django.db import connection
from psycopg.types.string import BytesBinaryDumper


def copy_into(
    table: str,
    receipt_id: int,
    columns: str,
    types: str,
    things: Sequence[Any],
    row_of: Callable[[Any], tuple[Any, ...]] = tuple,
) -> None:
    if not things:
        return
    statement = f"COPY {table} ({columns}, receipt_id) FROM STDIN (FORMAT BINARY)"
    with connection.wrap_database_errors, connection.cursor() as cursor:
        # The one that is chosen by type is not in C.
        cursor.adapters.register_dumper(bytes, BytesBinaryDumper)
        with cursor.copy(statement) as copy:
            copy.set_types([*types.split(), "int8"])
            for thing in things:
                copy.write_row((*row_of(thing), receipt_id))


def fetched(query: str, *values: object) -> list[Any]:
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(query, values, binary=True).fetchall()
