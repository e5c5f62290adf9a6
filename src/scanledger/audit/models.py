from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from scanbase import triggers
from scanbase.outbox import Outgoing


class KeptCheckpoint(models.Model):
    """A copy of one that was handed out.

    It shows a clumsy rewrite. Only the copy that left shows a careful one.
    """

    number = models.BigIntegerField()  # Of the last entry that it covers.
    envelope = models.TextField()
    made_at = models.DateTimeField(db_default=Now())
    made_for = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    mailed = models.BooleanField()

    class Meta:
        triggers = triggers.append_only()


class Subscription(Outgoing):
    """An auditor who is mailed a checkpoint each day."""

    person = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    trouble = models.TextField(default="")  # Why the last one did not go.


class Check(models.Model):
    """An integrity check. It follows the ledger, and checks what each entry speaks of."""

    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    started_at = models.DateTimeField(db_default=Now())
    finished_at = models.DateTimeField(null=True)
    cancelled = models.BooleanField(default=False)
    # One that was kept elsewhere, and given for this check.
    checkpoint = models.TextField(null=True)
    entries = models.BigIntegerField()  # How many there were at the start.
    items = models.BigIntegerField()

    lease_until = models.DateTimeField(db_default=Now())
    entries_done = models.BigIntegerField(default=0)
    last_hash = models.CharField(max_length=64, null=True)
    items_done = models.BigIntegerField(default=0)
    items_in_hand = models.BigIntegerField(default=0)  # Of the receipt that is being checked.
    signed = models.IntegerField(default=0)  # Receipts.
    unsigned = models.IntegerField(default=0)
    erased = models.BigIntegerField(db_default=0)  # Items.
    not_replayed = models.BigIntegerField(db_default=0)
    faults = models.JSONField(default=list)  # Each has `text` and `url`.
    more_faults = models.IntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["started_by"], condition=Q(finished_at=None), name="one_check_at_a_time"
            )
        ]

    @property
    def was_claimed(self) -> bool:
        """The two times start out equal, and a worker's claim moves one of them."""
        return self.lease_until != self.started_at

    @property
    def percent(self) -> int:
        done = self.entries_done + self.items_done + self.items_in_hand
        return min(99, 100 * done // max(1, self.entries + self.items))

    @property
    def seconds_left(self) -> float | None:
        elapsed = (timezone.now() - self.started_at).total_seconds()
        return elapsed * (100 - self.percent) / self.percent if self.percent else None

    @property
    def fault_count(self) -> int:
        return len(self.faults) + self.more_faults
