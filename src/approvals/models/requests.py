import uuid
from collections import Counter
from datetime import datetime
from functools import cached_property
from typing import Any, Self, TypeVar

from django.conf import settings
from django.db import models
from django.db.models import Count, F, Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from approvals import triggers as gate
from approvals.grouping import Grouping
from approvals.models.actions import ActionVersion, RegisteredAction
from receipts.models import Receipt
from receipts.results import Results
from scanbase import triggers
from scanbase.audiences import origins_field, readable
from scanbase.outbox import Outgoing
from scanloop.records.jsondata import decode_stored
from scans.models import ContractVersion, RegisteredTool, ToolVersion


class RequestState(models.TextChoices):
    PENDING = "pending"
    RETURNED = "returned"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"
    REVOKED = "revoked"


UNDECIDED = (RequestState.PENDING, RequestState.RETURNED)
STATES = tuple(RequestState)

R = TypeVar("R", bound="Request")


class RequestQuerySet(models.QuerySet[R]):
    def visible_to(self, user: Any) -> Self:
        return readable(self, user, "tool__name", "origins")

    def for_lists(self) -> Self:
        return self.select_related("action", "action_version", "proposer").order_by("-created_at")


class Request(models.Model):
    """What reviewers decide on: a proposal, or the scope of a standing approval."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    title = models.CharField(max_length=200)  # The contract's name.
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, related_name="+")
    origins = origins_field()
    action = models.ForeignKey(RegisteredAction, models.PROTECT, related_name="requests")
    action_version = models.ForeignKey(ActionVersion, models.PROTECT, related_name="+")
    template_json = models.TextField()
    grouping_json = models.TextField(
        default="", db_default=""
    )  # Blank for a message for each item.
    reason = models.TextField()
    proposer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    route = models.CharField(max_length=20)
    via = models.TextField(db_default="")  # The token or agent that did it for them.
    idempotency_key = models.CharField(max_length=255, null=True)
    request_hash = models.CharField(max_length=64, null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    state = models.CharField(max_length=20, default=RequestState.PENDING.value)
    # It is in the hash, so that undoing an edit revives no approval.
    revision = models.IntegerField(default=0)
    hash = models.CharField(max_length=64)
    # It is in the hash too. An erasure replaces it, so that no guess at a payload can be tested.
    salt = models.CharField(max_length=32, db_default="")
    approvers_needed = models.IntegerField()
    expires_at = models.DateTimeField()  # Once it is approved, this is when the approval runs out.
    covered_by = models.ForeignKey("self", models.PROTECT, null=True, related_name="covered")

    objects = RequestQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(name="request_state", condition=Q(state__in=STATES)),
            models.CheckConstraint(name="needs_an_approver", condition=Q(approvers_needed__gte=1)),
            models.UniqueConstraint(
                fields=["proposer", "idempotency_key"], name="one_request_per_key"
            ),
        ]
        indexes = [
            models.Index(
                fields=["expires_at"], condition=Q(state__in=UNDECIDED), name="undecided_requests"
            ),
            models.Index(fields=["-created_at"], name="requests_by_time"),
        ]
        triggers = gate.on_requests()

    def get_absolute_url(self) -> str:
        return reverse("review", args=[self.pk])

    @property
    def tool_names(self) -> list[str]:
        """Whoever acts on it must be free to use all of these."""
        return [self.tool.name, *self.origins]

    @property
    def subject(self) -> str:
        """What the ledger calls it."""
        return f"{self.specific._meta.model_name}:{self.pk}"

    @property
    def specific(self) -> "Proposal | Standing":
        if isinstance(self, Proposal | Standing):
            return self
        return self.proposal if hasattr(self, "proposal") else self.standing

    @property
    def template(self) -> dict[str, Any]:
        return dict(decode_stored(self.template_json))

    @property
    def grouping(self) -> Grouping | None:
        return Grouping.stored(self.grouping_json)

    @property
    def undecided(self) -> bool:
        return self.state in UNDECIDED

    def state_at(self, now: datetime) -> str:
        """It expires when its time is up, and not when the sweeper comes to record that."""
        if self.undecided and self.expires_at <= now:
            return RequestState.EXPIRED
        specific = self.specific
        run_out = isinstance(specific, Standing) and specific.valid_until <= now
        if run_out and self.state == RequestState.APPROVED:
            return RequestState.EXPIRED
        return self.state

    @property
    def state_now(self) -> str:
        return self.state_at(timezone.now())

    def history(self) -> "models.QuerySet[Decision]":
        return self.decisions.select_related("person").order_by("pk")

    @property
    def last_word(self) -> "Decision | None":
        """Why it was rejected or sent back, while it stands so."""
        if self.state not in (RequestState.REJECTED, RequestState.RETURNED):
            return None
        return self.history().filter(kind=self.state).last()

    def approvals(self) -> "models.QuerySet[Decision]":
        """Those that still count."""
        return (
            self.decisions.filter(kind=DecisionKind.APPROVED, hash=self.hash)
            .select_related("person")
            .order_by("pk")
        )

    def approval_count(self) -> int:
        loaded: int | None = getattr(self, "loaded_approval_count", None)  # See approvals.listing.
        return self.approvals().count() if loaded is None else loaded


class Proposal(Request):
    receipt = models.ForeignKey(Receipt, models.PROTECT, related_name="proposals")
    # Its receipt is a retry, and the runs before it count too.
    chain = models.BooleanField(db_default=False)
    next_turn_at = models.DateTimeField(null=True)  # Null when there is nothing to deliver.
    troubles = models.IntegerField(default=0)  # Turns in a row that got nothing through.
    waiting_because = models.TextField(default="")
    stopped_because = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(
                fields=["next_turn_at"], condition=~Q(next_turn_at=None), name="due_proposals"
            )
        ]
        triggers = triggers.fixed_columns("receipt", "chain")

    @cached_property
    def results(self) -> Results:
        """What its sends' positions count through."""
        return Results(self.receipt, self.chain)

    def counts(self) -> Counter[str]:
        """Its items by state."""
        loaded = getattr(self, "loaded_counts", None)  # See approvals.listing.
        if loaded is not None:
            return Counter({row["state"]: row["count"] for row in loaded})
        return Counter(dict(self.sends.current().values_list("state").annotate(Count("pk"))))


class Standing(Request):
    """A scope that is approved ahead of time, for the proposals of the person who asked for it."""

    contract_version = models.ForeignKey(ContractVersion, models.PROTECT, related_name="+")
    tool_version = models.ForeignKey(ToolVersion, models.PROTECT, related_name="+")
    # Shows reviewers what it would send.
    example = models.ForeignKey(Proposal, models.PROTECT, related_name="+")
    cap = models.IntegerField()
    used = models.IntegerField(default=0)
    valid_until = models.DateTimeField()

    class Meta:
        constraints = [
            models.CheckConstraint(name="within_its_cap", condition=Q(used__range=(0, F("cap"))))
        ]
        triggers = triggers.fixed_columns("contract_version", "tool_version", "cap", "valid_until")

    @property
    def parameters_json(self) -> str | None:
        """The values of its example's run are part of its scope."""
        has_some = self.contract_version.definition.parameters
        return self.example.receipt.parameters_json if has_some else None

    @property
    def related_versions(self) -> list[ToolVersion]:
        """So are the versions of the tools that gave that run its related records."""
        has_some = self.contract_version.definition.related_tools
        return self.example.receipt.run.related_versions if has_some else []

    @property
    def has_a_newer_tool(self) -> bool:
        if self.tool_version_id != self.tool.current.pk:
            return True
        return any(one.pk != one.tool.current.pk for one in self.related_versions)


class DecisionKind(models.TextChoices):
    """Each is also the last word of its action in the ledger."""

    PROPOSED = "proposed"
    EDITED = "edited"
    STRUCK = "struck"
    RESTORED = "restored"
    APPROVED = "approved"
    REJECTED = "rejected"
    RETURNED = "returned"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"
    REVOKED = "revoked"
    COVERED = "covered"
    UNCOVERED = "uncovered"
    STOPPED = "stopped"
    ARRIVED = "arrived"
    NOT_ARRIVED = "not_arrived"
    RESENT = "resent"


class Decision(models.Model):
    """One line of a request's history. With no person, it was the system's doing."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="decisions")
    kind = models.CharField(max_length=20)  # A DecisionKind.
    person = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    route = models.CharField(max_length=20)
    at = models.DateTimeField(db_default=Now())
    comment = models.TextField()
    hash = models.CharField(max_length=64)  # Of the request as it then stood.
    item_id = models.TextField(null=True)
    items = models.IntegerField(null=True)  # How many it covered.
    gaps_acknowledged = models.BooleanField(default=False)
    salt = models.CharField(max_length=32, db_default="")  # Of its comment and its item's ID.

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="only_a_signed_in_person_approves",
                condition=~Q(kind=DecisionKind.APPROVED) | Q(route="page", person__isnull=False),
            ),
            models.UniqueConstraint(
                fields=["request", "person", "hash"],
                condition=Q(kind=DecisionKind.APPROVED),
                name="one_approval_per_person",
            ),
        ]
        triggers = [
            *triggers.append_only_but_for_erasure(
                "comment", "item_id", "salt", shape=triggers.same_or_erased("comment")
            ),
            *gate.on_decisions(),
        ]


class Notice(Outgoing):
    """A mail that is due to a reviewer. One mail covers all that waits for them."""

    person = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )


class ProposerNotice(Outgoing):
    """A mail that is due to a proposer: of a reviewer's decision, or else of sends that failed."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="+")
    decision = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="+")
