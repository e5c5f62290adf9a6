import uuid
import zlib
from collections.abc import Iterator
from functools import cached_property

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from scanbase.background.work import Work, restored


class JobState(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobState.WAITING, JobState.RUNNING)


class Job(models.Model):
    """One person's request for some work, and then its result, until that expires."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    kind = models.CharField(max_length=40)
    arguments = models.TextField()
    key = models.CharField(max_length=64)  # The same for the same request.
    title = models.TextField()
    subject = models.TextField()
    tool_names = ArrayField(models.CharField(max_length=64))
    asked_on = models.TextField()

    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="jobs")
    route = models.CharField(max_length=20)
    token = models.UUIDField(null=True)
    via = models.TextField()
    time_zone = models.TextField()

    state = models.CharField(max_length=20, default=JobState.WAITING)
    due_at = models.DateTimeField(db_default=Now())
    tries = models.SmallIntegerField(default=0)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(db_default=Now())
    started_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)

    problem = models.TextField(default="")
    file_name = models.TextField(default="")
    media_type = models.TextField(default="")
    size = models.BigIntegerField(default=0)
    made_url = models.TextField(default="")
    made_id = models.TextField(default="")

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="every_finished_job_expires",
                condition=Q(state__in=UNFINISHED, expires_at=None)
                | (~Q(state__in=UNFINISHED) & Q(expires_at__isnull=False)),
            ),
            models.UniqueConstraint(
                name="one_job_for_one_request",
                fields=["person", "key"],
                condition=Q(state__in=UNFINISHED),
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @cached_property
    def work(self) -> Work:
        return restored(self.kind, self.arguments)

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def seconds_left(self) -> int | None:
        if not (self.started_at and 0 < self.done < self.total):
            return None
        spent = (timezone.now() - self.started_at).total_seconds()
        return max(1, round(spent * (self.total - self.done) / self.done))

    def content(self) -> Iterator[bytes]:
        """Raises DoesNotExist if it is deleted meanwhile, so that no file is cut short quietly."""
        contents = self.parts.values_list("content", flat=True)
        number = 0
        given = 0
        while given < self.size:
            part = zlib.decompress(contents.get(number=number))
            yield part
            number += 1
            given += len(part)


class Part(models.Model):
    """A piece of a result, compressed. With these, web servers and workers need no shared disk."""

    pk = models.CompositePrimaryKey("job", "number")
    job = models.ForeignKey(Job, models.CASCADE, db_index=False, related_name="parts")
    number = models.IntegerField()
    content = models.BinaryField()
