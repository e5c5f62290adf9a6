from typing import Any, Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from receipts.models import Receipt
from scanbase import triggers
from scans.models.contracts import SavedContract
from scans.models.tools import RegisteredTool


class FindingState(models.TextChoices):
    NEW = "new", "New"
    STILL = "still", "Still matching"
    RESOLVED = "resolved", "Resolved"
    DROPPED = "dropped", "No longer checked"


class Doubt(models.TextChoices):
    """Why the last run could not confirm a finding's state."""

    FAILED = "failed", "It could not be checked"
    NOT_SCANNED = "not_scanned", "It was not scanned"
    WARNED = "warned", "The scan has a warning"
    LEFT = "left", "It has left the set of IDs"


class Status(models.TextChoices):
    """How the work on a finding stands. None of them closes it: only a scan does."""

    TO_DO = "to_do", "To do"
    IN_PROGRESS = "in_progress", "In progress"
    FIXED = "fixed", "Fixed, to be confirmed"


class ChangeKind(models.TextChoices):
    """Each is also the last word of its action in the ledger."""

    ASSIGNED = "assigned"
    DUE_SET = "due_set"
    STATUS_SET = "status_set"
    TICKET_SET = "ticket_set"
    COMMENTED = "commented"
    ACCEPTANCE_ASKED = "acceptance_asked"
    ACCEPTANCE_APPROVED = "acceptance_approved"
    ACCEPTANCE_REJECTED = "acceptance_rejected"
    ACCEPTED = "accepted"
    ACCEPTANCE_ENDED = "acceptance_ended"
    ACCEPTANCE_EXPIRED = "acceptance_expired"
    ACCEPTANCE_LAPSED = "acceptance_lapsed"
    NOT_FIXED = "not_fixed"
    RESOLVED = "resolved"
    REOPENED = "reopened"
    ENDED_TO_ERASE = "ended_to_erase"


class FindingChange(models.Model):
    """One change, to any number of a contract's findings. With no person, the system made it."""

    contract = models.ForeignKey(SavedContract, models.PROTECT, related_name="+")
    findings = ArrayField(models.BigIntegerField())
    kind = models.CharField(max_length=30)  # A ChangeKind.
    person = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    at = models.DateTimeField()
    detail = models.JSONField()  # The ledger has this too.
    # A comment, a reason or a link. It may quote values, so the ledger has only a salted hash.
    text = models.TextField()
    salt = models.CharField(max_length=32)

    class Meta:
        indexes = [GinIndex(fields=["findings"], name="changes_of_a_finding")]
        triggers = triggers.append_only_but_for_erasure(
            "text", "salt", shape=triggers.same_or_erased("text")
        )


OPEN = (FindingState.NEW, FindingState.STILL)
_UNEXPIRED = Q(accepted_until=None) | Q(accepted_until__gt=Now())
IS_OPEN = Q(state__in=OPEN)
# Naming the acceptance lets PostgreSQL use the small index of those that have one.
IS_ACCEPTED = IS_OPEN & Q(accepted=True, acceptance__isnull=False) & _UNEXPIRED
AWAITS_REVIEW = IS_OPEN & Q(accepted=False, acceptance__isnull=False) & _UNEXPIRED
# Someone has yet to deal with it.
IS_OUTSTANDING = IS_OPEN & ~Q(doubt=Doubt.LEFT) & (Q(accepted=False) | Q(accepted_until__lte=Now()))


def is_overdue() -> Q:
    return IS_OUTSTANDING & Q(due_on__lt=timezone.localdate())


class FindingQuerySet(models.QuerySet["Finding"]):
    def visible_to(self, user: Any) -> Self:
        return self.filter(contract__in=SavedContract.objects.visible_to(user))

    def open(self) -> Self:
        return self.filter(IS_OPEN)

    def accepted(self) -> Self:
        return self.filter(IS_ACCEPTED)

    def awaiting_review(self) -> Self:
        return self.filter(AWAITS_REVIEW)

    def outstanding(self) -> Self:
        return self.filter(IS_OUTSTANDING)

    def receipts(self, column: str) -> models.QuerySet[Receipt]:
        """As a subquery, PostgreSQL may go over the findings again for each receipt."""
        return Receipt.objects.filter(pk__in=list(self.values_list(column, flat=True).distinct()))


# The run that found it has the same key under a constraint. One more would only slow each seal.
_ITS_RUNS: dict[str, Any] = {"db_index": False, "db_constraint": False}


class Finding(models.Model):
    """What a contract remembers of an item that has matched. `scans.findings` keeps it."""

    contract = models.ForeignKey(
        SavedContract, models.PROTECT, related_name="findings", **_ITS_RUNS
    )
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, related_name="+", **_ITS_RUNS)
    parameters_key = models.CharField(max_length=64, db_default="")  # See Receipt.parameters_key.
    item_id = models.TextField(db_collation="C")
    item_key = models.BinaryField()  # An ID can be too long for an index.
    label = models.TextField(null=True)
    state = models.CharField(max_length=10)  # A FindingState.
    doubt = models.CharField(max_length=12, null=True)  # A Doubt.
    since = models.DateTimeField()  # When it began to match, or stopped.
    # The last that read it.
    receipt = models.ForeignKey(Receipt, models.PROTECT, related_name="+", **_ITS_RUNS)
    position = models.IntegerField()
    # A run by hand must not use up the news that a schedule is to pass on.
    announced = models.BooleanField()

    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    due_on = models.DateField(null=True)
    ticket_url = models.TextField(db_default="")
    status = models.CharField(max_length=12, db_default=Status.TO_DO.value)
    status_at = models.DateTimeField(null=True)

    # Who accepted the risk or asked to, and why.
    acceptance = models.ForeignKey(
        FindingChange, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    accepted = models.BooleanField(db_default=False)  # False while it waits for a second person.
    accepted_until = models.DateTimeField(null=True)  # Only an old dismissal has no end.
    # The item that holds the values that were accepted.
    accepted_receipt = models.ForeignKey(
        Receipt, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    accepted_position = models.IntegerField(null=True)

    objects = FindingQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["contract", "tool", "parameters_key", "item_key"],
                name="one_finding_per_item",
            ),
            models.CheckConstraint(
                name="finding_state", condition=Q(state__in=FindingState.values)
            ),
            models.CheckConstraint(name="finding_status", condition=Q(status__in=Status.values)),
            models.CheckConstraint(
                name="accepted_with_a_reason",
                condition=Q(accepted=False) | Q(acceptance__isnull=False),
            ),
        ]
        indexes = [
            models.Index(
                fields=["assignee"], condition=Q(assignee__isnull=False), name="assigned_findings"
            ),
            models.Index(
                fields=["accepted_until"],
                condition=Q(acceptance__isnull=False),
                name="accepted_findings",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("finding", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def state_name(self) -> str:
        return FindingState(self.state).label

    @property
    def status_name(self) -> str:
        return Status(self.status).label

    @property
    def doubt_words(self) -> str:
        return Doubt(self.doubt).label if self.doubt else ""

    @property
    def _is_unexpired(self) -> bool:
        return self.accepted_until is None or self.accepted_until > timezone.now()

    @property
    def is_accepted(self) -> bool:
        return self.is_open and self.accepted and self._is_unexpired

    @property
    def awaits_review(self) -> bool:
        asked = self.acceptance_id is not None and not self.accepted
        return self.is_open and asked and self._is_unexpired

    @property
    def is_overdue(self) -> bool:
        is_late = self.due_on is not None and self.due_on < timezone.localdate()
        return is_late and self.is_open and not self.is_accepted and self.doubt != Doubt.LEFT

    def history(self) -> "models.QuerySet[FindingChange]":
        changes = FindingChange.objects.filter(findings__contains=[self.pk]).defer("findings")
        return changes.select_related("person").order_by("-pk")


class Tally(models.Model):
    """How many of a contract's findings were outstanding at the end of a day when that changed."""

    pk = models.CompositePrimaryKey("contract", "day")
    contract = models.ForeignKey(SavedContract, models.PROTECT, db_index=False, related_name="+")
    day = models.DateField()  # In UTC.
    outstanding = models.IntegerField()
    # Pairs of an age in days, on that day, and how many had it. See `scans.findings.ages`.
    by_age = models.JSONField(default=list)
