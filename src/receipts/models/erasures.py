import uuid

from django.contrib.postgres.functions import TransactionNow
from django.db import models

from receipts.models import guards
from scanbase import triggers


class ErasureStep(models.Model):
    """One transaction's erasing of one place. `receipts.erasing.steps` makes these.

    The triggers allow an erasure only in a transaction that has made one.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    subject = models.CharField(max_length=200, db_index=True)  # That of its entry in the ledger.
    began_at = models.DateTimeField(db_default=TransactionNow(), db_index=True)
    # If it erases items: the receipt or side that holds them, and how many had values until then.
    receipt = models.ForeignKey("Receipt", models.PROTECT, null=True, related_name="erasures")
    items = models.IntegerField(default=0)

    class Meta:
        triggers = [*triggers.append_only(), guards.on_steps()]
