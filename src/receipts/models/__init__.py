from receipts.models.items import (
    BLOCK,
    AnyItem,
    CachedHashes,
    Chunk,
    IdBucket,
    Item,
    Join,
    RowQuerySet,
)
from receipts.models.ledger import LedgerEntry, SigningKey
from receipts.models.receipts import Receipt, ReceiptQuerySet, Signature

__all__ = [
    "BLOCK",
    "AnyItem",
    "CachedHashes",
    "Chunk",
    "IdBucket",
    "Item",
    "Join",
    "LedgerEntry",
    "Receipt",
    "ReceiptQuerySet",
    "RowQuerySet",
    "Signature",
    "SigningKey",
]
