"""Whether going through a receipt's items is too much for a request."""

from collections.abc import Sequence

from receipts.bulk import fetched
from receipts.models import Receipt

MAX_ITEMS = 20_000
MAX_BYTES = 20 * 2**20

# PostgreSQL knows a long value's length without fetching it.
_BYTES_FOR_EACH = """
    SELECT greatest(
        (SELECT avg(octet_length("values")) FROM (
            SELECT "values" FROM receipts_item WHERE receipt_id = ANY(%s) LIMIT 2000
        ) AS some_rows),
        (SELECT sum(octet_length("values")) / sum(octet_length(marks)) FROM (
            SELECT "values", marks FROM receipts_chunk WHERE receipt_id = ANY(%s) LIMIT 20
        ) AS some_chunks),
        0
    )
"""


def is_large(receipts: Sequence[Receipt], count: int | None = None) -> bool:
    """For `count` of their items, or else all. The bytes are reckoned from a sample."""
    if count is None:
        count = sum(receipt.requested for receipt in receipts)
    if count > MAX_ITEMS:
        return True
    return count * bytes_for_each(receipts) > MAX_BYTES


def bytes_for_each(receipts: Sequence[Receipt]) -> float:
    keys = [receipt.pk for receipt in receipts]
    [(each,)] = fetched(_BYTES_FOR_EACH, keys, keys)
    return float(each)


def with_sides(receipts: Sequence[Receipt]) -> list[Receipt]:
    return [one for receipt in receipts for one in (receipt, *receipt.sides.values())]
