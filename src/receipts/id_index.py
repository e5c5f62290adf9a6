"""Finding an ID among the chunks of sealed receipts, without opening them.

An index with a line for each ID would take more room than the chunks do. So a receipt spreads its
IDs over buckets by their hash, about a hundred to a bucket. An entry is the hash in 8 bytes, the
block in 2, and a letter for the outcome. A receipt with 2^n buckets numbers them from 2^n on, so an
ID has one bucket for each size of receipt, and a search reads one row for each receipt.
"""

from typing import Any

from django.db import connection
from django.db.models import BinaryField, Case, F, Func, IntegerField, QuerySet, Value, When

from receipts.models import IdBucket, Receipt

_BUCKET_BITS = 7  # A bucket has from 64 to 128 IDs, on average.
_MOST_BITS = 24
_ENTRY_BYTES = 11

_ENTRIES = """
    SELECT %(buckets)s + (key & (%(buckets)s - 1)) AS number, int8send(key) || place AS entry
    FROM (
        SELECT json_array_elements_text(ids::json) COLLATE "C" AS id, erased_times = '[]' AS whole,
            int2send(block::int2)
                || CASE outcome WHEN 'not_matched' THEN 'n' ELSE 's' END::bytea AS place
        FROM receipts_chunk WHERE receipt_id = %(receipt)s
    ) AS listed, LATERAL (SELECT hashtextextended(id, 0) AS key) AS hashed
    WHERE id IS NOT NULL AND (whole OR id !~ '^[[]erased [0-9]+]$')
"""
_BUILD = f"""
    INSERT INTO receipts_idbucket (number, receipt_id, entries)
    SELECT number, %(receipt)s, string_agg(entry, '') FROM ({_ENTRIES}) AS entries GROUP BY number
"""
_DIFFERS = f"""
    SELECT FROM (
        SELECT number, entry, 1 AS weight FROM ({_ENTRIES}) AS entries
        UNION ALL
        SELECT number, substr(entries, start, {_ENTRY_BYTES}), -1
        FROM receipts_idbucket, generate_series(1, length(entries), {_ENTRY_BYTES}) AS start
        WHERE receipt_id = %(receipt)s
    ) AS both_ways
    GROUP BY number, entry HAVING sum(weight) <> 0 LIMIT 1
"""


def _given(receipt: Receipt) -> dict[str, int]:
    count = receipt.not_matched + receipt.not_scanned
    return {"receipt": receipt.pk, "buckets": 1 << (count >> _BUCKET_BITS).bit_length()}


def build(receipt: Receipt) -> None:
    """In the transaction that seals it."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL work_mem = '64MB'")
        cursor.execute(_BUILD, _given(receipt))


def agrees_with_chunks(receipt: Receipt) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(_DIFFERS, _given(receipt))
        return not cursor.rowcount


def _key_of(item_id: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute('SELECT hashtextextended(%s COLLATE "C", 0)', [item_id])
        return int(cursor.fetchone()[0])


def forget(receipt: Receipt, item_id: str) -> None:
    """For an ID that is being erased from a chunk. Its hash would let a guess be tested."""
    key = _key_of(item_id)
    buckets = _given(receipt)["buckets"]
    bucket = IdBucket.objects.filter(receipt=receipt, number=buckets + key % buckets)
    entries = bytes(bucket.get().entries)
    cuts = range(0, len(entries), _ENTRY_BYTES)
    every = [entries[cut : cut + _ENTRY_BYTES] for cut in cuts]
    gone = key.to_bytes(8, signed=True)
    bucket.update(entries=b"".join(one for one in every if not one.startswith(gone)))


def holding(item_id: str) -> QuerySet[Any]:
    """A row for each receipt with this ID in a chunk, with its `block` and its `outcome`."""
    key = _key_of(item_id)
    numbers = [(1 << bits) + key % (1 << bits) for bits in range(_MOST_BITS)]
    wanted = Value(key.to_bytes(8, signed=True), BinaryField())
    place = Func(
        wanted, F("entries"), function="position", arg_joiner=" IN ", output_field=IntegerField()
    )

    def byte(after_key: int) -> Func:
        at = F("place") + 7 + after_key
        return Func(F("entries"), at, function="get_byte", output_field=IntegerField())

    found = IdBucket.objects.filter(number__in=numbers).alias(place=place).filter(place__gt=0)
    return found.alias(letter=byte(2)).annotate(
        block=byte(0) * 256 + byte(1),
        outcome=Case(
            When(letter=ord("n"), then=Value("not_matched")), default=Value("not_scanned")
        ),
    )
