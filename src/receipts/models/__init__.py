from receipts.models.erasures import ErasureStep
from receipts.models.items import (
    AnyItem,
    CachedHashes,
    Chunk,
    IdBucket,
    Item,
    Join,
    RowQuerySet,
)
from receipts.models.ledger import EntryText, LedgerEntry, SigningKey
from receipts.models.receipts import Receipt, ReceiptQuerySet, Signature
from receipts.proofs.erased_items import BLOCK

__all__ = [
    "BLOCK",
    "AnyItem",
    "CachedHashes",
    "Chunk",
    "EntryText",
    "ErasureStep",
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
