import uuid
from functools import cached_property
from typing import Any, Self, cast

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.urls import reverse

from receipts import triggers, verdicts
from receipts.audiences import readable
from scanloop.contract import Contract
from scanloop.jsondata import decode_stored
from scanloop.plan import Plan
from scanloop.receipt import Counts, Findings
from scanloop.stopping import StopReason
from scanloop.tool import Tool


class ReceiptQuerySet(models.QuerySet["Receipt"]):
    def visible_to(self, user: Any) -> Self:
        return readable(self.filter(sealed_at__isnull=False), user, "tool_name")


class Receipt(models.Model):
    """Opened when a run starts, to hold its items. Nobody sees it until it is sealed, and then it never changes."""

    public_id = models.UUIDField(unique=True, default=uuid.uuid4)
    title = models.CharField(max_length=200)
    tool_name = models.CharField(max_length=64)
    tool_json = models.TextField()  # Frozen copies. They are text, because jsonb would rewrite their numbers.
    contract_json = models.TextField()
    as_of = models.DateTimeField()
    as_of_given = models.BooleanField()  # False when the server took the time from its own clock.
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    retry_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="retries")

    sealed_at = models.DateTimeField(null=True)
    requested = models.IntegerField(default=0)
    matched = models.IntegerField(default=0)
    not_matched = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    not_scanned = models.IntegerField(default=0)
    not_found = models.IntegerField(default=0)
    borderline = models.IntegerField(default=0)
    gaps = models.JSONField(default=list)  # Why the ID set itself may be short of the truth.
    notes = models.JSONField(default=list)  # The gaps, and whatever else a reader should know.
    failures_by_code = models.JSONField(default=dict)
    stop_reason = models.CharField(max_length=30, default="")
    reads = models.BigIntegerField(default=0)
    summary_json = models.TextField(null=True)
    chain_counts = models.JSONField(null=True)  # For a retry: the counts over it and the runs before it.
    digest = models.CharField(max_length=80, default="")
    digest_version = models.SmallIntegerField(default=0)

    objects = ReceiptQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="every_id_accounted_for",
                condition=Q(requested=F("matched") + F("not_matched") + F("failed") + F("not_scanned")),
            ),
            models.CheckConstraint(
                name="sealed_with_a_digest", condition=Q(sealed_at=None) | (~Q(digest="") & ~Q(stop_reason=""))
            ),
        ]
        indexes = [models.Index(fields=["-sealed_at"], name="receipts_by_time")]
        triggers = triggers.final_once_sealed()

    def get_absolute_url(self) -> str:
        return reverse("receipt", args=[self.public_id])

    @cached_property
    def tool(self) -> Tool:
        return Tool.parse(decode_stored(self.tool_json))

    @cached_property
    def contract(self) -> Contract:
        return Contract.parse(decode_stored(self.contract_json))

    @cached_property
    def plan(self) -> Plan:
        """With no secrets: enough to judge stored values, and not to read."""
        return Plan(self.tool, self.contract, self.as_of)

    @property
    def counts(self) -> Counts:
        outcomes = (self.matched, self.not_matched, self.failed, self.not_scanned)
        return Counts(*outcomes, self.not_found, self.borderline, has_gaps=bool(self.gaps))

    @property
    def combined(self) -> Counts:
        return Counts(**self.chain_counts) if self.chain_counts else self.counts

    @property
    def verdict(self) -> verdicts.Verdict:
        """For a retry, that of the whole chain: its own few IDs could look clean when the scan is not."""
        return verdicts.verdict(self.combined) if self.retry_of_id else self.own_verdict

    @property
    def own_verdict(self) -> verdicts.Verdict:
        return verdicts.verdict(self.counts, self.stop_reason)

    @property
    def why_it_stopped(self) -> str:
        return verdicts.STOPS.get(self.stop_reason, "")

    def chain(self) -> list["Receipt"]:
        """The first receipt, and each retry up to this one."""
        chain = [self]
        while earlier := chain[-1].retry_of:
            chain.append(earlier)
        return chain[::-1]

    @property
    def findings(self) -> Findings:
        summary = decode_stored(self.summary_json) if self.summary_json else None
        reason = cast(StopReason, self.stop_reason)
        return Findings(
            self.as_of, self.counts, reason, self.notes, self.reads, summary, self.digest, self.digest_version
        )


class Item(models.Model):
    """One ID's outcome. `receipts.items` writes and reads these in bulk."""

    pk = models.CompositePrimaryKey("receipt", "position")
    # A trigger checks the receipt once for each statement. A foreign key would check it once for each row.
    receipt = models.ForeignKey(Receipt, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="items")
    read_at = models.DateTimeField(null=True)
    position = models.IntegerField()
    missing = models.BooleanField()
    borderline = models.BooleanField()
    outcome = models.TextField()
    item_id = models.TextField(db_collation="C")
    inputs = models.TextField(null=True)
    values = models.TextField(null=True)
    values_hash = models.BinaryField(null=True)
    label = models.TextField(null=True)
    source_version = models.TextField(null=True)
    code = models.TextField(null=True)
    detail = models.TextField(null=True)  # A match's evidence, or a failure's reason.

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="an_error_is_never_a_non_match",
                condition=Q(outcome="not_matched", code=None, values_hash__isnull=False)
                | Q(outcome="matched", code=None, values_hash__isnull=False, detail__isnull=False)
                | Q(outcome="failed", code__isnull=False, detail__isnull=False)
                | Q(outcome="not_scanned", code=None, values_hash=None),
            )
        ]
        indexes = [
            models.Index(
                fields=["receipt", "outcome", "position"],
                condition=Q(outcome__in=["matched", "failed"]),
                name="items_of_note",
            )
        ]
        triggers = triggers.only_while_receipt_is_open()


class LedgerEntry(models.Model):
    """`body` is the exact JSON that was hashed. The other columns repeat parts of it, for searching."""

    number = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    actor = models.CharField(max_length=150, null=True)
    action = models.CharField(max_length=50)
    subject = models.CharField(max_length=200, db_index=True)
    body = models.TextField()
    hash = models.CharField(max_length=64)

    class Meta:
        triggers = triggers.append_only()
