"""A receipt, and its signature."""

import uuid
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import F, Max, Q, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce
from django.urls import reverse

from receipts import verdicts
from receipts.models.erasures import ErasureStep
from receipts.models.ledger import LedgerEntry
from receipts.proofs import Broken, envelopes
from receipts.proofs.receipt import FORMAT, steps_in_format
from scanbase import triggers
from scanbase.audiences import origins_field, readable
from scanloop.contracts.contract import Contract
from scanloop.contracts.judge import Judge, StoredJudge
from scanloop.contracts.parameters import in_words, key_of, restored
from scanloop.contracts.tool import Tool
from scanloop.engine.data_age import DataAge
from scanloop.engine.receipt import COUNTED, Counts, Findings
from scanloop.engine.stopping import StopReason
from scanloop.records.jsondata import decode_stored
from scanloop.records.values import Values
from scanloop.records.warnings import ScanWarning


class ErasedCounts(NamedTuple):
    items: int
    records: int  # Of its sides.
    last_at: datetime | None  # None if nothing of it was erased, not even a note.


class ReceiptQuerySet(models.QuerySet["Receipt"]):
    def visible_to(self, user: Any) -> Self:
        return readable(self.filter(sealed_at__isnull=False), user, "tool_name", "origins")

    def with_verdict(self, tone: verdicts.Tone) -> Self:
        """As `Receipt.verdict` has it."""
        names = ("matched", "not_matched", "not_found")
        whole = {
            f"all_{name}": Coalesce(Cast(KT(f"chain_counts__{name}"), models.IntegerField()), name)
            for name in names
        }
        all_missing = Q(all_matched=0, all_not_matched__gt=0, all_not_found=F("all_not_matched"))
        incomplete = (
            Q(failed__gt=0) | Q(not_scanned__gt=0) | ~Q(gaps=[]) | ~Q(warnings=[]) | all_missing
        )
        wanted = {
            "clean": ~incomplete & Q(all_matched=0),
            "matches": ~incomplete & Q(all_matched__gt=0),
        }
        return self.alias(**whole).filter(wanted.get(tone, incomplete))

    def for_lists(self) -> Self:
        return self.select_related("started_by").defer(
            "tool_json", "contract_json", "summary_json", "chain_summary_json"
        )


class _Wholes(models.Manager["Receipt"]):
    def get_queryset(self) -> models.QuerySet["Receipt"]:
        return super().get_queryset().filter(side_of=None)


WholeReceipts = _Wholes.from_queryset(ReceiptQuerySet)


class Receipt(models.Model):
    """Opened when a run starts, to hold its items.

    Nobody sees it until it is sealed. After that, only an erasure changes it.

    A contract with related lists first reads each of its *sides*: its own IDs, and each other
    source. A side's records are the items of a receipt of their own, which only its whole shows.
    """

    public_id = models.UUIDField(unique=True, default=uuid.uuid4)
    title = models.CharField(max_length=200)
    tool_name = models.CharField(max_length=64)
    origins = origins_field()
    # Frozen copies. They are text, because jsonb would rewrite their numbers.
    tool_json = models.TextField()
    contract_json = models.TextField()
    as_of = models.DateTimeField()
    as_of_given = models.BooleanField()  # False when the server took the time from its own clock.
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    retry_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="retries")
    parameters_json = models.TextField(null=True)  # As the digest writes them.
    side_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    side_name = models.CharField(max_length=64, db_default="")

    sealed_at = models.DateTimeField(null=True)
    format = models.SmallIntegerField(db_default=1)  # Of what is signed. See receipts.documents.
    requested = models.IntegerField(default=0)
    matched = models.IntegerField(default=0)
    not_matched = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    not_scanned = models.IntegerField(default=0)
    not_found = models.IntegerField(default=0)
    borderline = models.IntegerField(default=0)
    gaps = models.JSONField(default=list)  # Why the ID set itself may be short of the truth.
    notes = models.JSONField(default=list)  # The gaps, and whatever else a reader should know.
    # For a retry, those of the whole chain.
    warnings = models.JSONField(default=list, db_default=[])
    data_ages = models.JSONField(default=list, db_default=[])
    failures_by_code = models.JSONField(default=dict)
    stop_reason = models.CharField(max_length=30, default="")
    reads = models.BigIntegerField(default=0)
    summary_json = models.TextField(null=True)
    # For a retry: the counts over it and the runs before it.
    chain_counts = models.JSONField(null=True)
    chain_summary_json = models.TextField(null=True)
    digest = models.CharField(max_length=80, default="")
    digest_version = models.SmallIntegerField(default=0)
    related = models.JSONField(default=dict, db_default={})  # The coverage of each related list.
    items_hash = models.CharField(max_length=64, db_default="")  # Of a side, for its whole to sign.
    salt = models.CharField(max_length=32, db_default="")  # See receipts.proofs.wording.

    objects = WholeReceipts()
    with_sides = ReceiptQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="every_id_accounted_for",
                condition=Q(
                    requested=F("matched") + F("not_matched") + F("failed") + F("not_scanned")
                ),
            ),
            models.CheckConstraint(
                name="sealed_with_a_digest",
                condition=Q(sealed_at=None) | (~Q(digest="") & ~Q(stop_reason="")),
            ),
        ]
        indexes = [models.Index(fields=["-sealed_at"], name="receipts_by_time")]
        triggers = triggers.final_once_sealed(
            "contract_json",
            "parameters_json",
            "gaps",
            "notes",
            "warnings",
            "summary_json",
            "chain_summary_json",
            "salt",
        )

    def get_absolute_url(self) -> str:
        return reverse("receipt", args=[self.public_id])

    @property
    def subject(self) -> str:
        """What the ledger calls it."""
        return f"receipt:{self.public_id}"

    @cached_property
    def signer(self) -> str | None:
        """The fingerprint that its signature names. This checks nothing."""
        with suppress(Broken):
            for text in Signature.objects.filter(receipt=self).values_list("envelope", flat=True):
                return envelopes.read(text, "Its signature").signer
        return None

    @cached_property
    def erased(self) -> ErasedCounts:
        steps = ErasureStep.objects.filter(subject=self.subject)
        own = Q(receipt=self.pk)
        found = steps.aggregate(
            own=Sum("items", filter=own, default=0),
            related=Sum("items", filter=~own, default=0),
            last_at=Max("began_at"),
        )
        return ErasedCounts(found["own"], found["related"], found["last_at"])

    @property
    def predates_signing(self) -> bool:
        sealed = LedgerEntry.objects.filter(subject=self.subject, action="receipt.sealed")
        return any("statement_hash" not in entry.detail for entry in sealed)

    @property
    def tool_names(self) -> list[str]:
        """Whoever acts on it must be free to use all of these."""
        return [self.tool_name, *self.origins]

    @cached_property
    def tool(self) -> Tool:
        return Tool.restore(decode_stored(self.tool_json))

    @cached_property
    def contract(self) -> Contract:
        return Contract.restore(decode_stored(self.contract_json))

    @cached_property
    def judge(self) -> Judge:
        if self.side_of:
            return self.side_of.judge.side(self.side_name)
        return self.judge_at(self.as_of)

    def judge_at(self, as_of: datetime) -> Judge:
        return StoredJudge(
            self.tool,
            self.contract,
            as_of,
            others=self.other_tools,
            parameters=self.parameter_values,
            steps=steps_in_format(self.format if self.sealed_at else FORMAT),
        )

    @cached_property
    def sides(self) -> dict[str, "Receipt"]:
        """By name, with its own side first."""
        if not self.contract.related:
            return {}
        sides = list(Receipt.with_sides.filter(side_of=self).order_by("pk"))
        for side in sides:
            side.side_of = self
        return {side.side_name: side for side in sides}

    @property
    def other_tools(self) -> dict[str, Tool]:
        return {side.tool_name: side.tool for side in self.sides.values()}

    @property
    def parameters(self) -> dict[str, Any]:
        """As the digest writes them."""
        return decode_stored(self.parameters_json) if self.parameters_json else {}

    @property
    def parameter_values(self) -> Values:
        return restored(self.contract.parameters, self.parameters)

    @property
    def parameters_key(self) -> str:
        """Findings and standing approvals belong to one set of values."""
        return key_of(self.parameters)

    @property
    def parameters_in_words(self) -> str:
        return in_words(self.parameter_values) if self.parameters_json else ""

    @property
    def counts(self) -> Counts:
        counted = {name: getattr(self, name) for name in COUNTED}
        return Counts(**counted, has_gaps=bool(self.gaps), warning_count=len(self.warnings))

    @property
    def combined(self) -> Counts:
        return Counts(**self.chain_counts) if self.chain_counts else self.counts

    @property
    def verdict(self) -> verdicts.Verdict:
        """For a retry, the whole chain's: its own few IDs could look clean when the scan is not."""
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
        while chain[-1].retry_of:
            chain.append(chain[-1].retry_of)
        return chain[::-1]

    @property
    def findings(self) -> Findings:
        summary = decode_stored(self.summary_json) if self.summary_json else None
        return Findings(
            as_of=self.as_of,
            counts=self.counts,
            stop_reason=cast(StopReason, self.stop_reason),
            notes=self.notes,
            reads=self.reads,
            summary=summary,
            digest=self.digest,
            digest_version=self.digest_version,
            warnings=self.scan_warnings,
            data_ages=self.ages,
            parameters=self.parameters,
            related=self.related,
        )

    @property
    def scan_warnings(self) -> list[ScanWarning]:
        return [ScanWarning(**one) for one in self.warnings]

    @property
    def ages(self) -> list[DataAge]:
        return msgspec.convert(self.data_ages, list[DataAge])


class Signature(models.Model):
    """A receipt that was sealed before signing began has none."""

    receipt = models.OneToOneField(
        Receipt, models.PROTECT, primary_key=True, related_name="signature"
    )
    envelope = models.TextField()
    tags = models.BinaryField()  # See receipts.proofs.items.

    class Meta:
        triggers = triggers.append_only_but_for_erasure("envelope")
