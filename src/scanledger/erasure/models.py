import uuid
from functools import cached_property
from typing import Any, Self

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.urls import reverse

from receipts.proofs.erasures import Authority, Place
from scanbase import triggers
from scanledger.erasure.known import Known
from scanledger.erasure.policy import Policy
from scanledger.erasure.wanted import Wanted


class StoredPolicy(models.Model):
    """There is one row, once an administrator has saved it."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    document = models.JSONField()

    @classmethod
    def current(cls) -> Policy:
        return Policy.restore(cls.objects.values_list("document", flat=True).first() or {})


class Sweeper(models.Model):
    """The one leased job that does all retention."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    due_at = models.DateTimeField(db_default=Now())
    freed = models.BigIntegerField(default=0)  # Things erased since it last gave back space.


class Planned(models.Model):
    """Something that has passed a limit, and whose tasks have been made."""

    pk = models.CompositePrimaryKey("limit", "key")
    limit = models.CharField(max_length=20)
    key = models.CharField(max_length=40)


class ErasureState(models.TextChoices):
    PENDING = "pending", "Waiting for a reviewer"
    APPROVED = "approved", "Being erased"
    DONE = "done", "Done"
    REJECTED = "rejected", "Rejected"
    WITHDRAWN = "withdrawn", "Withdrawn"
    EXPIRED = "expired", "Expired"
    STOPPED = "stopped", "Stopped"


class ErasureQuerySet(models.QuerySet["Erasure"]):
    def visible_to(self, user: Any) -> Self:
        return self.all() if user.has_perm("erasure.read") else self.none()

    def waiting_for(self, user: Any) -> Self:
        if not user.has_perm("approvals.review"):
            return self.none()
        return self.filter(state=ErasureState.PENDING).exclude(asked_by=user.username)


class Erasure(models.Model):
    """A request to erase a person."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # These two name the person, so they go as soon as nothing more is to be found by them.
    sought = models.JSONField(null=True)  # A Wanted.
    learnt = models.JSONField(default=dict)  # A Known.
    tool_name = models.CharField(max_length=64, null=True)
    kept_ids = models.JSONField(default=list)  # Those that it listed, unless it erases them.
    records = models.IntegerField(default=0)
    reason = models.TextField()

    state = models.CharField(max_length=20, default=ErasureState.PENDING.value)
    # By name, since a restored backup may not have these users.
    asked_by = models.CharField(max_length=150)
    asked_at = models.DateTimeField(db_default=Now())
    decided_by = models.CharField(max_length=150, null=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(default="")
    done_at = models.DateTimeField(null=True)

    due_at = models.DateTimeField(null=True)  # Null when a worker has nothing to do.
    needs_search = models.BooleanField(default=False)
    problem = models.TextField(default="")  # What it waits for, or why it stopped.
    # The tables whose files may still hold old bytes. Null until they have been rewritten.
    unwiped = ArrayField(models.TextField(), null=True)

    objects = ErasureQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="erasure_state", condition=Q(state__in=ErasureState.values)
            ),
            models.CheckConstraint(
                name="erased_only_with_a_second_person",
                condition=~Q(state__in=[ErasureState.APPROVED, ErasureState.DONE])
                | (Q(decided_by__isnull=False) & ~Q(decided_by=F("asked_by"))),
            ),
        ]
        triggers = triggers.fixed_columns("asked_by", "asked_at", "tool_name")

    def get_absolute_url(self) -> str:
        return reverse("erasure", args=[self.pk])

    @property
    def subject(self) -> str:
        return f"erasure:{self.pk}"

    @property
    def state_name(self) -> str:
        return ErasureState(self.state).label

    @property
    def wanted(self) -> Wanted | None:
        return None if self.sought is None else Wanted.parse(self.sought)

    @property
    def known(self) -> Known:
        return msgspec.convert(self.learnt, Known)

    @property
    def authority(self) -> Authority:
        return Authority("request", str(self.pk), self.asked_by, self.decided_by)


class TaskState(models.TextChoices):
    FOUND = "found"
    ERASED = "erased"
    WAITING = "waiting"  # It is kept for now, and is erased once the reason ends.
    LASTING = "lasting"


class Task(models.Model):
    """One place to erase. A request's stay, as its result. The others go once they are done."""

    erasure = models.ForeignKey(Erasure, models.CASCADE, null=True, related_name="tasks")
    # For retention: which limit, and the thing that has passed it.
    limit = models.CharField(max_length=20, default="")
    key = models.CharField(max_length=40, default="")
    place_json = models.TextField()
    authority_json = models.TextField()
    tool_names = ArrayField(models.CharField(max_length=64), default=list)
    size = models.IntegerField()
    state = models.CharField(max_length=10, default=TaskState.FOUND.value)
    note = models.TextField(default="")  # What erasing it means.
    why_kept = models.TextField(default="")
    made_at = models.DateTimeField(db_default=Now())
    erased_at = models.DateTimeField(null=True)
    # When the sweeper is to try it. Null while its request's own job looks after it.
    due_at = models.DateTimeField(null=True, db_index=True)

    @cached_property
    def place(self) -> Place:
        return msgspec.json.decode(self.place_json, type=Place)

    @cached_property
    def authority(self) -> Authority:
        return msgspec.json.decode(self.authority_json, type=Authority)
