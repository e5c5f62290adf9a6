import uuid

from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from scanbase.actors import Narrowing


class User(AbstractUser):
    roles = ArrayField(models.CharField(max_length=20), default=list)
    sso_identity = models.CharField(max_length=255, null=True)  # See scanledger.accounts.sso.
    narrowing = Narrowing()  # Set on the copy that acts through a token or the assistant.

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="one_user_per_name"),
            models.UniqueConstraint(Lower("sso_identity"), name="one_user_per_identity"),
        ]

    @property
    def subject(self) -> str:
        return f"user:{self.username}"

    @property
    def signs_in(self) -> bool:
        """Whether this is a person, and not only the owner of a program's tokens."""
        return bool(self.last_login or self.sso_identity or self.has_usable_password())

    def get_absolute_url(self) -> str:
        return reverse("user", args=[self.pk])


class Token(models.Model):
    """An API token. Only its hash is kept."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)
    read_only = models.BooleanField(db_default=False)
    # Both are null unless it is narrowed.
    tools = ArrayField(models.CharField(max_length=64), null=True)
    actions = ArrayField(models.CharField(max_length=64), null=True)

    @property
    def narrowing(self) -> Narrowing:
        return Narrowing(self.read_only, self.tools, self.actions)
