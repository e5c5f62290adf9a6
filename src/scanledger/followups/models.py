from typing import Any

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from approvals.grouping import Grouping
from approvals.models import RegisteredAction
from scanbase.outbox import Outgoing
from scanloop.records.jsondata import decode_stored
from scans.models import Schedule


class Event(models.TextChoices):
    """What a schedule can send a notice of."""

    NEW = "new", "There are new matches"
    INCOMPLETE = "incomplete", "A scan is incomplete"
    MISSED = "missed", "The schedule did not run"


EVENTS = dict(Event.choices)


class Channel(models.Model):
    """A webhook that takes Slack's format. Its address is its password."""

    name = models.CharField(max_length=100, unique=True)
    host = models.TextField()
    locked_url = models.TextField()
    trouble = models.TextField(default="")  # Why its last notice did not arrive.

    def __str__(self) -> str:
        return self.name


class FollowUp(models.Model):
    schedule = models.OneToOneField(
        Schedule, models.PROTECT, primary_key=True, related_name="follow_up"
    )
    events = ArrayField(models.CharField(max_length=20), default=list)
    people = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    channels = models.ManyToManyField(Channel, related_name="follow_ups")

    action = models.ForeignKey(RegisteredAction, models.PROTECT, null=True, related_name="+")
    template_json = models.TextField(default="{}")
    grouping_json = models.TextField(default="", db_default="")
    reason = models.TextField(default="")
    # Nothing is proposed unless this is the owner. Or one person could write a payload, and approve
    # it as another's.
    written_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )

    @property
    def template(self) -> dict[str, Any]:
        return dict(decode_stored(self.template_json))

    @property
    def grouping(self) -> Grouping | None:
        return Grouping.stored(self.grouping_json)


class DailyMail(Outgoing):
    """A person who is mailed the counts of their to-do list each morning."""

    person = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    timezone = models.CharField(max_length=64)
    covered_to = models.DateTimeField()  # The runs before this were in an earlier mail.
    trouble = models.TextField(default="")  # Why the last one did not go.


class Notice(Outgoing):
    """One that has yet to arrive. It holds counts and a link, and nothing that a source gave."""

    person = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="+")
    subject = models.TextField()
    text = models.TextField()

    class Meta:
        constraints = [
            models.CheckConstraint(name="one_addressee", condition=Q(person=None) ^ Q(channel=None))
        ]
