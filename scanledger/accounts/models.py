import uuid

from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower

from receipts.actors import Narrowing


class User(AbstractUser):
    roles = ArrayField(models.CharField(max_length=20), default=list)
    narrowing = Narrowing()  # Set on the copy that acts through a token or the assistant.

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="one_user_per_name")]


class Token(models.Model):
    """An API token. Only its hash is kept."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)
    read_only = models.BooleanField(db_default=False)
    tools = ArrayField(models.CharField(max_length=64), null=True)  # Both are null unless it is narrowed.
    actions = ArrayField(models.CharField(max_length=64), null=True)

    @property
    def narrowing(self) -> Narrowing:
        return Narrowing(self.read_only, self.tools, self.actions)
