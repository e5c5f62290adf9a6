"""Hashes of neighbouring items, made as they are stored, so that sealing need not read them again.

This is only a cache. Its table is unlogged, so PostgreSQL empties it after a crash.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, starmap
from operator import attrgetter
from typing import NamedTuple

import psycopg
from django.db import connection

from receipts.models import CachedHashes
from receipts.proofs.items import item_hash
from scanloop.engine.digest import digest_line
from scanloop.records.outcomes import Item

_SHORTEST = 100  # Fewer items are read again sooner than a row of their own is written.
_INSERT = """
    INSERT INTO receipts_stretch (receipt_id, start, stop, hashes, lines)
    VALUES (%s, %s, %s, %s, %s)
"""


class Span(NamedTuple):
    """The items from `start` up to `stop`."""

    start: int
    stop: int
    hashes: bytes = b""
    lines: bytes = b""


def hashed(items: Sequence[Item]) -> tuple[bytes, bytes]:
    """Their hashes end to end, and their lines of the digest."""
    return b"".join(map(item_hash, items)), b"".join(map(digest_line, items))


def keep(receipt_id: int, items: Sequence[Item]) -> None:
    """Call it in the transaction that stores them."""
    ordered = sorted(items, key=attrgetter("position"))
    taken = 0
    for _, neighbours in groupby(item.position - index for index, item in enumerate(ordered)):
        count = len(list(neighbours))
        span = ordered[taken : taken + count]
        taken += count
        if len(span) >= _SHORTEST:
            with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
                cursor.execute(
                    _INSERT, [receipt_id, span[0].position, span[-1].position + 1, *hashed(span)]
                )


def kept(receipt_id: int) -> Iterator[Span]:
    """In order. Call it inside a transaction."""
    query = (
        "SELECT start, stop, hashes, lines FROM receipts_stretch "
        f"WHERE receipt_id = {receipt_id:d} ORDER BY start"
    )
    with (
        connection.wrap_database_errors,
        connection.connection.cursor("cached_hashes", binary=True) as cursor,
    ):
        cursor.itersize = 10
        yield from starmap(Span, cursor.execute(query))


def drop(receipt_id: int, beyond: int = 0) -> None:
    CachedHashes.objects.filter(receipt=receipt_id, stop__gt=beyond).delete()
