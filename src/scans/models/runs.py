import uuid
from enum import StrEnum
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from receipts.models import Receipt
from scanbase.actors import Conflict
from scanbase.audiences import readable
from scanloop.contracts.contract import OWN
from scans.models.announcing import announced_once_set
from scans.models.contracts import ContractVersion, IdSet
from scans.models.tools import RegisteredTool, ToolVersion


class RunState(StrEnum):
    """It follows from a run's times, and is not stored."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: Any) -> Self:
        return readable(self, user, "tool__name", "receipt__origins")

    def active(self) -> Self:
        return self.filter(finished_at=None)

    def ready(self) -> Self:
        """Those that a worker may take up. One that is cancelled has only to be sealed."""
        return self.active().exclude(held=True, interrupted=None)

    def newest_of_each(self) -> Self:
        """The last run of each contract's newest chain.

        The retry of an old run must not hide a newer one.
        """
        contract = "contract_version__contract_id"
        return self.filter(
            pk__in=self.order_by(contract, "-chain_began_at", "-created_at")
            .distinct(contract)
            .values("pk")
        )

    def for_lists(self) -> Self:
        """With all that a row shows, including the progress of a run that has not ended."""
        return (
            self.select_related(
                "receipt", "started_by", "contract_version", "tick", "id_set", "tool__gate"
            )
            .defer(
                "receipt__tool_json",
                "receipt__contract_json",
                "receipt__summary_json",
                "receipt__chain_summary_json",
                "contract_version__json",
                "observed",
            )
            .prefetch_related(
                models.Prefetch("slices", _slice_counts(), to_attr="_prefetched_slice_counts")
            )
            .order_by("-created_at")
        )


class _Wholes(models.Manager["Run"]):
    def get_queryset(self) -> models.QuerySet["Run"]:
        return super().get_queryset().filter(side_of=None)


WholeRuns = _Wholes.from_queryset(RunQuerySet)


class Run(models.Model):
    """One with related lists calls no source itself.

    Each of its sides is read by a run of its own, which only the workers see. It then judges what
    they stored.
    """

    # Its receipt has the same public ID.
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    receipt = models.OneToOneField(Receipt, models.PROTECT, related_name="run")
    contract_version = models.ForeignKey(ContractVersion, models.PROTECT, related_name="runs")
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, related_name="runs")
    tool_version = models.ForeignKey(ToolVersion, models.PROTECT, related_name="+")
    # None until its query has run.
    id_set = models.ForeignKey(IdSet, models.PROTECT, null=True, related_name="+")
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    via = models.TextField(db_default="")  # The token or agent that did it for them.
    idempotency_key = models.CharField(max_length=255, null=True)
    request_hash = models.CharField(max_length=64, null=True)

    created_at = models.DateTimeField(auto_now_add=True)
    chain_began_at = models.DateTimeField(db_default=Now())  # For a retry, when the first run did.
    claimed_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(null=True)
    # The run that has waited longest gets the next free worker.
    served_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    sliced_to = models.IntegerField(default=0)  # Each position before this one is in a slice.
    # No position from this one on is wanted. It only ever moves down.
    end = models.IntegerField(default=0)
    interrupted = models.CharField(max_length=30, null=True)  # Why it must stop at once.
    listing_stop = models.CharField(max_length=30, null=True)  # Why its query was cut short.
    note = models.TextField(default="")
    # What it changed in its contract's findings, if it counts for that.
    changes = models.JSONField(null=True)
    listed = models.IntegerField(
        default=0, db_default=0
    )  # The IDs that its query has found so far.
    # Its tool can read no record alone, and they have not yet been staged.
    needs_snapshot = models.BooleanField(default=False)
    about_file = models.TextField(null=True)  # See scanloop.readers.snapshots.About.
    # See scanloop.engine.observed. A retry starts with that of the run before.
    observed = models.JSONField(null=True)

    side_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    has_sides = models.BooleanField(default=False, db_default=False)
    # Its sides have not yet been read and indexed by their keys.
    needs_join = models.BooleanField(default=False, db_default=False)

    pack_run = models.ForeignKey("PackRun", models.PROTECT, null=True, related_name="+")
    # It waits for earlier runs of its pack, so that they do not use up its deadline.
    held = models.BooleanField(default=False, db_default=False)

    objects = WholeRuns()
    with_sides = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["started_by", "idempotency_key"], name="one_run_per_key"
            )
        ]
        indexes = [
            models.Index(fields=["served_at"], condition=Q(finished_at=None), name="active_runs"),
            models.Index(fields=["-created_at"], name="runs_by_time"),
        ]
        triggers = announced_once_set("finished_at")

    def get_absolute_url(self) -> str:
        return reverse("receipt" if self.finished_at else "run", args=[self.id])

    @property
    def related_versions(self) -> list[ToolVersion]:
        """Of the tools that its related lists read, in the order of the lists."""
        if not self.has_sides:
            return []
        sides = Run.with_sides.filter(side_of=self).exclude(receipt__side_name=OWN)
        in_order = sides.select_related("tool_version__tool").order_by("receipt_id")
        return [side.tool_version for side in in_order]

    @property
    def why_unusable(self) -> str | None:
        """Why nothing more can be done with what it found."""
        return self.contract_version.contract.why_unusable or self.tool.why_unusable

    def require_in_use(self) -> None:
        if self.why_unusable:
            raise Conflict(self.why_unusable)

    @property
    def seconds(self) -> float:
        """From the request to the receipt, or to now."""
        return ((self.finished_at or timezone.now()) - self.created_at).total_seconds()

    @property
    def prepared(self) -> bool:
        """Whether it can be cut into slices."""
        return self.id_set_id is not None and not (self.needs_snapshot or self.needs_join)

    @property
    def is_staged(self) -> bool:
        """Whether its records are all in hand, so that its slices call no source."""
        return self.about_file is not None

    @property
    def state(self) -> RunState:
        if self.finished_at:
            return RunState.DONE
        return RunState.RUNNING if self.claimed_at else RunState.QUEUED

    @property
    def sides(self) -> RunQuerySet:
        """Its own side comes first."""
        return Run.with_sides.filter(side_of=self).select_related("receipt").order_by("receipt")

    @property
    def reads_same_ids(self) -> bool:
        """Whether it is a side that reads the IDs of its whole's own side."""
        whole = self.receipt.side_of
        related = whole.contract.related.get(self.receipt.side_name) if whole else None
        return related is not None and related.has_same_ids

    def slice_counts(self) -> list["Slice"]:
        """Its slices, with only their counts and leases loaded."""
        prefetched: list[Slice] | None = getattr(self, "_prefetched_slice_counts", None)
        if prefetched is not None:
            return prefetched
        return list(_slice_counts().filter(run=self))


def _slice_counts() -> "models.QuerySet[Slice]":
    return Slice.objects.only("run_id", "matched", "not_matched", "failed", "lease_until")


class Slice(models.Model):
    """The positions from `start` up to `stop`.

    The one empty slice of a run stands for the work of preparing it.
    """

    run = models.ForeignKey(Run, models.CASCADE, related_name="slices")
    start = models.IntegerField()
    stop = models.IntegerField()
    marks = models.TextField()  # See scanloop.engine.stopping.
    done = models.BooleanField(default=False)

    attempt = models.IntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    # The lease's share of the tool's concurrency.
    slots = models.IntegerField(default=0, db_column="lanes")
    # It starts no more calls, and waits for slow ones.
    draining = models.BooleanField(default=False)
    lapses = models.IntegerField(default=0)  # Leases in a row that ran out with nothing to show.

    matched = models.IntegerField(default=0)
    not_matched = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    reads = models.IntegerField(default=0)
    # Items a second in each slot of its last lease, or 0 if calls were slow.
    rate = models.FloatField(null=True)
    observed = models.JSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "start"], name="one_slice_per_start"),
            models.CheckConstraint(name="slice_in_order", condition=Q(stop__gte=F("start"))),
            models.CheckConstraint(
                name="lanes_only_under_lease",
                condition=Q(lease_until=None, slots=0) | Q(lease_until__isnull=False, slots__gt=0),
            ),
        ]
        indexes = [
            models.Index(
                fields=["lease_until"], condition=Q(lease_until__isnull=False), name="leased_slices"
            )
        ]


class StagedChunk(models.Model):
    """What a run's file or list holds for its IDs from `start` on, a line for each.

    It goes when the run ends.
    """

    pk = models.CompositePrimaryKey("run", "start")
    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="staged")
    start = models.IntegerField()
    size = models.IntegerField()  # Of its lines, unpacked.
    lines = models.BinaryField()


class ListingCheckpoint(models.Model):
    """Some pages of a run's saved query. It goes when the listing ends."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="checkpoints")
    steps = models.BinaryField()
