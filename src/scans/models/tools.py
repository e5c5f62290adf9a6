from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from scanbase import triggers
from scanbase.audiences import closed_to, readable
from scanbase.versioned import Version, Versioned, VersionedQuerySet
from scanloop.contracts.tool import Tool
from scanloop.records.jsondata import decode_stored


class ToolQuerySet(VersionedQuerySet["RegisteredTool"]):
    def visible_to(self, user: Any) -> Self:
        """An administrator sees every tool's definition, but not its contracts and receipts."""
        return self.all() if user.has_perm("scans.register_tools") else readable(self, user, "name")

    def usable_by(self, user: Any) -> Self:
        return self.open_to(user).in_use()

    def open_to(self, user: Any) -> Self:
        return self.visible_to(user).exclude(name__in=closed_to(user))


class RegisteredTool(Versioned):
    current: "ToolVersion"

    name = models.CharField(max_length=64, unique=True)
    locked_secrets = models.TextField(default="")
    # Who registered it as private. They may go on changing its file, and who it is open to.
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    objects = ToolQuerySet.as_manager()

    @property
    def in_words(self) -> str:
        return f"the tool {self.name}"

    def get_absolute_url(self) -> str:
        return reverse("tool", args=[self.name])


class ToolVersion(Version):
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, related_name="versions")

    class Meta(Version.Meta):
        constraints = [
            models.UniqueConstraint(fields=["tool", "number"], name="one_tool_version_per_number")
        ]
        triggers = triggers.kept_while_owner_exists("scans_registeredtool", "tool_id")

    @cached_property
    def definition(self) -> Tool:
        return Tool.restore(decode_stored(self.json))


class Gate(models.Model):
    """What all workers share about one tool. Its row lock orders their claims."""

    tool = models.OneToOneField(
        RegisteredTool, models.PROTECT, primary_key=True, related_name="gate"
    )
    # Those of the newest version, which bind runs of older ones too.
    concurrency = models.IntegerField()
    calls_per_second = models.FloatField(null=True)
    booked_until = models.DateTimeField(db_default=Now())
    paused_until = models.DateTimeField(db_default=Now())


class Reservation(models.Model):
    """Slots of a tool that are promised to a read outside any run."""

    gate = models.ForeignKey(Gate, models.CASCADE, related_name="reservations")
    slots = models.IntegerField(db_column="lanes")
    until = models.DateTimeField()

    class Meta:
        db_table = "scans_loan"
