"""What a receipt holds for its IDs. `receipts.items` writes and reads all of it."""

from collections.abc import Collection, Iterator
from typing import Any, Self, TypeVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Left

from receipts.models import guards
from receipts.models.receipts import Receipt
from receipts.proofs.erased_items import BLOCK
from scanbase import triggers

_INDEXED = 200  # Characters of an ID. A whole one can be too long for an index.
_ROWS_AT_ONCE = 2_000
_BLOCKS_AT_ONCE = 64
# The columns of a row that can quote its record.
QUOTING = ("inputs", "values", "values_hash", "label", "source_version", "detail")

M = TypeVar("M", bound=models.Model)


def _receipt_key(related_name: str) -> Any:
    """A trigger checks it once for each statement, where a foreign key would check each row."""
    return models.ForeignKey(
        Receipt, models.DO_NOTHING, db_constraint=False, db_index=False, related_name=related_name
    )


class RowQuerySet(models.QuerySet[M]):
    def with_id(self, item_id: str) -> Self:
        """A second condition that says the same would make the planner expect far too few rows."""
        found = self.alias(start=Left("item_id", _INDEXED)).filter(start=item_id[:_INDEXED])
        return found if len(item_id) < _INDEXED else found.filter(item_id=item_id)

    def in_blocks(self, blocks: Collection[int]) -> Self:
        """Says that no other block need be opened. It may still give rows that lie outside them."""
        return self

    def positions(self, receipt: Receipt, start: int = 0) -> Iterator[int]:
        """Of those in one receipt, in order. It looks only as far as they are taken."""
        found = self.filter(receipt=receipt).order_by("position").values_list("position", flat=True)
        while batch := list(found.filter(position__gte=start)[:_ROWS_AT_ONCE]):
            yield from batch
            if len(batch) < _ROWS_AT_ONCE:
                break
            start = batch[-1] + 1


class AnyItemQuerySet(RowQuerySet[M]):
    def in_blocks(self, blocks: Collection[int]) -> Self:
        return self.filter(Q(block=None) | Q(block__in=list(blocks)))

    def positions(self, receipt: Receipt, start: int = 0) -> Iterator[int]:
        found = self.filter(receipt=receipt).order_by("position")
        width = 1
        while start < receipt.requested:
            blocks = range(start // BLOCK, start // BLOCK + width)
            stop = blocks.stop * BLOCK
            within = found.in_blocks(blocks).filter(position__gte=start, position__lt=stop)
            yield from within.values_list("position", flat=True)
            start = stop
            width = min(4 * width, _BLOCKS_AT_ONCE)


class _Outcome(models.Model):
    """What a query can ask of an item."""

    position = models.IntegerField()
    missing = models.BooleanField()
    borderline = models.BooleanField()
    outcome = models.TextField()
    item_id = models.TextField(db_collation="C")
    inputs = models.TextField(null=True)
    values = models.TextField(null=True)
    label = models.TextField(null=True)
    code = models.TextField(null=True)
    detail = models.TextField(null=True)  # A match's evidence, or a failure's reason.
    erased_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class AnyItem(_Outcome):
    """A view of every item, whether it is a row or in a chunk.

    It opens each chunk that a query does not rule out by its receipt, its outcome or `in_blocks`.
    """

    pk = models.CompositePrimaryKey("receipt", "position")
    receipt = _receipt_key("items")
    block = models.IntegerField(null=True)  # None for a row.

    objects = AnyItemQuerySet.as_manager()

    class Meta:
        managed = False


class Item(_Outcome):
    """An item that has a row of its own, as every match and failure does."""

    pk = models.CompositePrimaryKey("receipt", "position")
    receipt = _receipt_key("rows")
    read_at = models.DateTimeField(null=True)
    values_hash = models.BinaryField(null=True)
    source_version = models.TextField(null=True)
    salt = models.BinaryField(null=True)  # Once it is erased, the hash that stands for its values.

    objects = RowQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="an_error_is_never_a_non_match",
                condition=Q(outcome="not_matched", code=None, values_hash__isnull=False)
                | Q(outcome="matched", code=None, values_hash__isnull=False, detail__isnull=False)
                | Q(outcome="failed", code__isnull=False, detail__isnull=False)
                | Q(outcome="not_scanned", code=None, values_hash=None)
                | Q(outcome="failed", code__isnull=False, erased_at__isnull=False)
                | Q(outcome__in=["matched", "not_matched"], code=None, erased_at__isnull=False),
            ),
            models.CheckConstraint(
                name="erased_holds_no_value",
                condition=Q(erased_at=None) | Q(**dict.fromkeys(QUOTING), salt__isnull=False),
            ),
        ]
        indexes = [
            models.Index(
                fields=["receipt", "outcome", "position"],
                condition=Q(outcome__in=["matched", "failed"]),
                name="items_of_note",
            ),
            models.Index(Left("item_id", _INDEXED), name="items_by_id"),
        ]
        triggers = triggers.only_while_receipt_is_open(guards.on_rows())


class Chunk(models.Model):
    """Items of one block that did not match, or that were not scanned. See `receipts.chunks`.

    From `marks` to `read_times`, each column has an entry for every position from `start` on.
    """

    pk = models.CompositePrimaryKey("receipt", "block", "start")
    receipt = _receipt_key("chunks")
    block = models.IntegerField()
    start = models.IntegerField()
    outcome = models.TextField()
    marks = models.TextField()
    ids = models.TextField()
    inputs = models.TextField()
    values = models.TextField()
    labels = models.TextField()
    source_versions = models.TextField()
    read_times = models.TextField()
    number_fields = ArrayField(models.TextField())
    seed = models.BinaryField()
    erased_times = models.TextField(db_default="[]")
    salts = models.BinaryField(db_default=b"")

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="no_match_or_error_in_a_chunk",
                condition=Q(outcome__in=["not_matched", "not_scanned"]),
            )
        ]
        triggers = triggers.only_while_receipt_is_open(guards.on_chunks())


class IdBucket(models.Model):
    """Which blocks hold some of a receipt's IDs. See `receipts.id_index`."""

    pk = models.CompositePrimaryKey("number", "receipt")
    number = models.IntegerField()
    receipt = _receipt_key("+")
    entries = models.BinaryField()

    class Meta:
        triggers = triggers.only_while_receipt_is_open(
            triggers.changed_only_by_erasure(
                "entries", shape="length(NEW.entries) < length(OLD.entries)"
            )
        )


class Join(models.Model):
    """Which of a side's records have which key, for one related list. See `receipts.related`."""

    pk = models.CompositePrimaryKey("receipt", "name")
    receipt = models.ForeignKey(Receipt, models.PROTECT, db_index=False, related_name="joins")
    name = models.CharField(max_length=64)
    index = models.BinaryField()
    doubts = models.TextField()
    unrelated = models.BinaryField()  # Their positions, in 4 bytes each.

    class Meta:
        triggers = triggers.only_while_receipt_is_open(
            triggers.changed_only_by_erasure(
                "index", "doubts", shape="length(NEW.index) <= length(OLD.index)"
            )
        )


class CachedHashes(models.Model):
    """See `receipts.hash_cache`."""

    pk = models.CompositePrimaryKey("receipt", "start")
    receipt = _receipt_key("+")
    start = models.IntegerField()
    positions = models.BinaryField()  # In 4 bytes each.
    hashes = models.BinaryField()
    lines = models.BinaryField()

    class Meta:
        db_table = "receipts_stretch"
