from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from receipts.models import Receipt
from scans.models.contracts import SavedContract
from scans.models.tools import RegisteredTool

STATES = {
    "new": "New",
    "still": "Still matching",
    "resolved": "Resolved",
    "dropped": "No longer checked",
}
OPEN = ("new", "still")
DOUBTS = {
    "failed": "It could not be checked",
    "not_scanned": "It was not scanned",
    "warned": "The scan has a warning",
    "left": "It has left the set of IDs",
}
_DISMISSED = Q(dismissed_at__isnull=False) & (
    Q(dismissed_until=None) | Q(dismissed_until__gt=Now())
)


class FindingQuerySet(models.QuerySet["Finding"]):
    def open(self) -> Self:
        return self.filter(state__in=OPEN)

    def dismissed(self) -> Self:
        return self.filter(_DISMISSED)

    def not_dismissed(self) -> Self:
        return self.exclude(_DISMISSED)


class Finding(models.Model):
    """What a contract remembers of an item that has matched. `scans.findings` keeps it."""

    contract = models.ForeignKey(
        SavedContract, models.PROTECT, db_index=False, related_name="findings"
    )
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, db_index=False, related_name="+")
    item_id = models.TextField(db_collation="C")
    item_key = models.BinaryField()  # An ID can be too long for an index.
    label = models.TextField(null=True)
    state = models.CharField(max_length=10)
    # Why the last run could not confirm the state.
    doubt = models.CharField(max_length=12, null=True)
    since = models.DateTimeField()  # When it began to match, or stopped.
    # The last that read it.
    receipt = models.ForeignKey(Receipt, models.PROTECT, db_index=False, related_name="+")
    position = models.IntegerField()
    # A run by hand must not use up the news that a schedule is to pass on.
    announced = models.BooleanField()

    dismissed_at = models.DateTimeField(null=True)
    dismissed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    dismissed_until = models.DateTimeField(null=True)
    dismissed_because = models.TextField(null=True)

    objects = FindingQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["contract", "tool", "item_key"], name="one_finding_per_item"
            ),
            models.CheckConstraint(name="finding_state", condition=Q(state__in=list(STATES))),
        ]

    @property
    def state_name(self) -> str:
        return STATES[self.state]

    @property
    def doubt_words(self) -> str:
        return DOUBTS.get(self.doubt or "", "")

    @property
    def is_dismissed(self) -> bool:
        return bool(
            self.dismissed_at
            and (self.dismissed_until is None or self.dismissed_until > timezone.now())
        )
