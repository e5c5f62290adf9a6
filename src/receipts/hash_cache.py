"""Hashes of neighbouring items, worked out as they are stored, so that sealing need not read them all again.

This is only a cache. Its table is unlogged, so PostgreSQL empties it after a crash.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import psycopg
from django.db import connection

from receipts.models import CachedHashes
from receipts.proofs.items import item_hash
from scanloop.engine.digest import digest_line
from scanloop.records.outcomes import Item

_SHORTEST = 100  # Fewer items are read again sooner than a row of their own is written.
_INSERT = "INSERT INTO receipts_stretch (receipt_id, start, stop, hashes, lines) VALUES (%s, %s, %s, %s, %s)"


def hashed(items: Sequence[Item]) -> tuple[bytes, bytes]:
    """Their hashes end to end, and their lines of the digest."""
    return b"".join(map(item_hash, items)), b"".join(map(digest_line, items))


def keep(receipt_id: int, items: Sequence[Item]) -> None:
    """Call it in the transaction that stores them."""
    ordered = sorted(items, key=attrgetter("position"))
    taken = 0
    for _, neighbours in groupby(item.position - index for index, item in enumerate(ordered)):
        span = ordered[taken : (taken := taken + len(list(neighbours)))]
        if len(span) >= _SHORTEST:
            with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
                cursor.execute(
                    _INSERT, [receipt_id, span[0].position, span[-1].position + 1, *hashed(span)]
                )


def kept(receipt_id: int) -> Iterator[tuple[int, int, bytes, bytes]]:
    """The start, stop, hashes and lines of each, in order. Call it inside a transaction."""
    query = f"SELECT start, stop, hashes, lines FROM receipts_stretch WHERE receipt_id = {receipt_id:d} ORDER BY start"
    with (
        connection.wrap_database_errors,
        connection.connection.cursor("cached_hashes", binary=True) as cursor,
    ):
        cursor.itersize = 10
        yield from cursor.execute(query)


def drop(receipt_id: int, beyond: int = 0) -> None:
    CachedHashes.objects.filter(receipt=receipt_id, stop__gt=beyond).delete()
