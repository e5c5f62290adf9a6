"""Telling PostgreSQL's planner of many new rows at once, and not a minute later."""

from django.db import connection

_MANY = 20_000


def tell_of(table: str, columns: str, new_rows: int) -> None:
    """Otherwise it plans for a handful of rows, and a page can take minutes."""
    if new_rows >= _MANY:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {table} ({columns})")
