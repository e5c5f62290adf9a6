from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from approvals.action import Action
from scanbase import triggers
from scanloop.records.jsondata import decode_stored


class ActionQuerySet(models.QuerySet["RegisteredAction"]):
    def visible_to(self, user: Any) -> Self:
        if not user.has_perm("receipts.read"):
            return self.none()
        return (
            self.all()
            if user.narrowing.actions is None
            else self.filter(name__in=user.narrowing.actions)
        )


class RegisteredAction(models.Model):
    """Its row lock orders everything that is proposed or decided about it."""

    name = models.CharField(max_length=64, unique=True)
    locked_secrets = models.TextField(default="")

    objects = ActionQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return reverse("action", args=[self.name])

    @cached_property
    def current(self) -> "ActionVersion":
        return self.versions.latest("number")


class ActionVersion(models.Model):
    action = models.ForeignKey(RegisteredAction, models.PROTECT, related_name="versions")
    number = models.IntegerField()
    json = models.TextField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["action", "number"], name="one_action_version_per_number"
            )
        ]
        triggers = triggers.append_only()

    @cached_property
    def definition(self) -> Action:
        return Action.parse(decode_stored(self.json))
