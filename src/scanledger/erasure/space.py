"""Giving back the space of what was erased.

PostgreSQL leaves a row's old version in its files until that space is used again.
"""

import time
from collections.abc import Sequence
from typing import Any

from django.db import connection

MAX_REWRITTEN_BYTES = 512 * 2**20  # Nothing else can use a table while it is rewritten.
OF_ITEMS = ("receipts_item", "receipts_chunk", "scans_idchunk", "scans_uploadpart")
_PATIENCE_SECONDS = 10
_TABLES = """
    SELECT relname, pg_total_relation_size(oid) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace
        AND relname <> 'receipts_ledgerentry' AND relname !~ '^(auth|mfa|socialaccount)_'
    ORDER BY 2
"""
_OLDER_SNAPSHOTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND backend_type = 'client backend'
        AND greatest(age(backend_xmin), age(backend_xid)) > age(%s::xid8::xid)
"""
# ANALYZE leaves the figures of an empty table as they were.
_FORGET_SAMPLES = """
    DELETE FROM pg_statistic WHERE starelid IN (
        SELECT oid FROM pg_class WHERE relnamespace = current_schema()::regnamespace
            AND relkind = 'r' AND pg_relation_size(oid) = 0
    )
"""


def _run(statement: str, *values: str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall()) if cursor.description else []


def reuse(tables: Sequence[str]) -> None:
    """Makes the space free for new rows, and holds up nothing."""
    _run(f"VACUUM (SKIP_LOCKED) {', '.join(tables)}")


def rewrite(
    only: Sequence[str] | None = None, most_bytes: float = MAX_REWRITTEN_BYTES
) -> list[str]:
    """Returns the space to the disk. Gives the tables that were too large, or too busy."""
    sizes = {name: size for name, size in _run(_TABLES) if only is None or name in only}
    if not _older_snapshots_end():
        return sorted(sizes)
    left = []
    for name, size in sizes.items():
        if not (size <= most_bytes and _rewritten(name)):
            reuse([name])
            left.append(name)
    return sorted(left)


def wipe(most_bytes: float = MAX_REWRITTEN_BYTES) -> list[str]:
    """Rewrites every table. As a superuser, it clears the planner's samples and the log too."""
    left = rewrite(None, most_bytes)
    _run(f"ANALYZE (SKIP_LOCKED) {', '.join(name for name, _ in _run(_TABLES))}")
    [(is_superuser,)] = _run("SELECT current_setting('is_superuser')::bool")
    if not is_superuser:
        return [*left, "pg_statistic", "pg_wal"]
    _run(_FORGET_SAMPLES)
    if not (_older_snapshots_end() and _rewritten("pg_statistic")):
        left.append("pg_statistic")
    _run("SELECT pg_switch_wal()")
    _run("CHECKPOINT")
    return left


def _older_snapshots_end() -> bool:
    """A row that any transaction can still see would be copied to the new file."""
    [(now,)] = _run("SELECT pg_current_xact_id()::text")
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while _run(_OLDER_SNAPSHOTS, now) != [(0,)]:
        if time.monotonic() > give_up_at:
            return False
        time.sleep(0.05)
    return True


def _rewritten(table: str) -> bool:
    """It never queues for the lock, since everything else would then queue behind it."""
    file_of = f"SELECT pg_relation_filenode('{table}')"
    before = _run(file_of)
    for _ in range(40):
        _run(f"VACUUM (FULL, SKIP_LOCKED) {table}")
        if _run(file_of) != before:
            return True
        time.sleep(0.05)
    return False
