from functools import cached_property
from typing import Any, Self

from django.db import models
from django.urls import reverse

from approvals.action import Action
from scanbase import triggers
from scanbase.versioned import Version, Versioned, VersionedQuerySet
from scanloop.records.jsondata import decode_stored


class ActionQuerySet(VersionedQuerySet["RegisteredAction"]):
    def visible_to(self, user: Any) -> Self:
        if not user.has_perm("receipts.read"):
            return self.none()
        if user.narrowing.actions is None:
            return self.all()
        return self.filter(name__in=user.narrowing.actions)


class RegisteredAction(Versioned):
    """Its row lock orders everything that is proposed or decided about it."""

    current: "ActionVersion"

    name = models.CharField(max_length=64, unique=True)
    locked_secrets = models.TextField(default="")

    objects = ActionQuerySet.as_manager()

    @property
    def in_words(self) -> str:
        return f"the action {self.name}"

    def get_absolute_url(self) -> str:
        return reverse("action", args=[self.name])


class ActionVersion(Version):
    action = models.ForeignKey(RegisteredAction, models.PROTECT, related_name="versions")

    class Meta(Version.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["action", "number"], name="one_action_version_per_number"
            )
        ]
        triggers = triggers.kept_while_owner_exists("approvals_registeredaction", "action_id")

    @cached_property
    def definition(self) -> Action:
        return Action.parse(decode_stored(self.json))
