from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse

from scanbase.archiving import Archivable, ArchivableQuerySet
from scanbase.audiences import readable
from scanloop.contracts.pack import Timing
from scanloop.records.jsondata import decode_stored
from scans.models.contracts import SavedContract
from scans.models.runs import Run


class ScheduleQuerySet(ArchivableQuerySet["Schedule"]):
    def visible_to(self, user: Any) -> Self:
        return readable(self, user, "contract__tool__name", "contract__origins")


class Timetable(Archivable):
    """What the schedules of contracts and of packs share. Each has `ticks`."""

    ticks: Any

    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=64)
    # As a request to run gives them, but a date may be relative. jsonb would rewrite numbers.
    parameters_json = models.TextField(default="{}", db_default="{}")
    # It runs in their name.
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    due_at = models.DateTimeField(null=True, db_index=True)  # Null while paused or archived.

    class Meta:
        abstract = True

    @property
    def subject(self) -> str:
        """What the ledger calls its contract or pack."""
        raise NotImplementedError

    @property
    def parameters(self) -> dict[str, Any]:
        given: dict[str, Any] = decode_stored(self.parameters_json)
        return given

    @property
    def timing(self) -> Timing:
        return Timing.model_construct(
            cron=self.cron,
            timezone=self.timezone,
            parameters=self.parameters,
            paused=self.due_at is None,
        )


class Schedule(Timetable):
    contract = models.OneToOneField(
        SavedContract, models.PROTECT, primary_key=True, related_name="schedule"
    )

    objects = ScheduleQuerySet.as_manager()

    @property
    def in_words(self) -> str:
        return f"the schedule of {self.contract.name!r}"

    @property
    def subject(self) -> str:
        return f"contract:{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("schedule", args=[self.pk])


class DueTime(models.Model):
    """A due time and its `run`, or a stretch of due times that had none."""

    due_at = models.DateTimeField()
    missed = models.IntegerField(default=0)
    last_missed_at = models.DateTimeField(null=True)
    note = models.TextField(default="")  # Why they were missed, or what went wrong afterwards.
    followed_up = models.BooleanField(default=False)

    class Meta:
        abstract = True


class Tick(DueTime):
    schedule = models.ForeignKey(Schedule, models.PROTECT, related_name="ticks")
    run = models.OneToOneField(Run, models.PROTECT, null=True, related_name="tick")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["schedule", "due_at"], name="one_tick_per_due_time"),
            models.CheckConstraint(
                name="ran_or_missed",
                condition=Q(run=None, missed__gt=0) | Q(run__isnull=False, missed=0),
            ),
        ]
        indexes = [
            models.Index(fields=["id"], condition=Q(followed_up=False), name="ticks_to_follow_up")
        ]
