import json
import uuid
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone as clock

from scanbase import triggers
from scanledger.assistant.setup import Setup

Block = dict[str, Any]


class Ending(models.TextChoices):
    """Why the assistant last stopped. After the first two, a conversation can go on."""

    ANSWERED = "answered", "It answered."
    ASKED = "asked", "It asked a question."
    TURNS = "turns", "It reached its limit on turns."
    TOKENS = "tokens", "It reached its limit on tokens."
    DOLLARS = "dollars", "It reached its limit on cost."
    SECONDS = "seconds", "It reached its limit on time."
    REPEATED = "repeated", "It made the same call three times."
    ERRORS = "errors", "More than three of its calls in a row were refused."
    MAX_TOKENS = "max_tokens", "The model's reply was too long, and was cut off."
    REFUSAL = "refusal", "The model declined to go on."
    MODEL_CONTEXT_WINDOW_EXCEEDED = (
        "model_context_window_exceeded",
        "The conversation no longer fits the model.",
    )
    SCHEMA_ENFORCEMENT_FAILED = (
        "schema_enforcement_failed",
        "The model could not keep to a tool's schema.",
    )
    UNKNOWN_STOP = "unknown_stop", "The model stopped for a reason that Scanledger does not know."
    MODEL_ERROR = "model_error", "The model's service did not answer properly."
    STOPPED = "stopped", "It was stopped by hand."
    NOT_ALLOWED = (
        "not_allowed",
        "The assistant was turned off, or its user may no longer run scans.",
    )
    NO_WORKER = "no_worker", "No worker took it up in time."
    FAULT = "fault", "Scanledger failed."


ENDINGS = dict(Ending.choices)


class Author(models.TextChoices):
    """The model sees the first three as the user. An ending is for people, and is never sent."""

    PERSON = "person"
    TOOLS = "tools"
    NOTICE = "notice"
    MODEL = "model"
    ENDING = "ending"


class Configuration(models.Model):
    """There is one row while the assistant is on."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    locked_key = models.TextField()
    document = models.JSONField()

    @cached_property
    def setup(self) -> Setup:
        return Setup.parse(self.document)


class ConversationQuerySet(models.QuerySet["Conversation"]):
    def visible_to(self, user: Any) -> Self:
        return self.all() if user.has_perm("audit.inspect") else self.filter(person=user)

    def working(self) -> Self:
        return self.filter(ending=None)


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    title = models.CharField(max_length=200)
    created_at = models.DateTimeField(db_default=Now())
    # Fixed, since a change would void the cache, and the model's signed thinking.
    document = models.JSONField()
    timezone = models.CharField(max_length=64)
    system = models.TextField()
    tools_json = models.TextField()
    salt = models.CharField(max_length=32, db_default="")  # Of the hash of its transcript.
    erased_at = models.DateTimeField(null=True)  # It then has no messages.

    ending = models.CharField(max_length=40, null=True)  # Null while it works.
    working_since = models.DateTimeField()
    # The budget for which a summary has been asked.
    winding_up = models.CharField(max_length=10, null=True)
    due_at = models.DateTimeField(db_default=Now())  # During a turn, when its lease runs out.
    tries = models.IntegerField(default=0)  # Turns in a row that got no reply.

    turns = models.IntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    context_tokens = models.BigIntegerField(default=0)  # All of the last request, and its reply.
    seconds_before = models.FloatField(default=0)  # Of work, up to `working_since`.

    objects = ConversationQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(ending=None), name="working_conversations")
        ]
        triggers = triggers.fixed_columns("person", "document", "system", "tools_json")

    def get_absolute_url(self) -> str:
        return reverse("conversation", args=[self.pk])

    @property
    def subject(self) -> str:
        return f"conversation:{self.pk}"

    @cached_property
    def setup(self) -> Setup:
        return Setup.parse(self.document)

    @property
    def was_claimed(self) -> bool:
        """The two times start out equal, and a worker's claim moves one of them."""
        return self.due_at != self.created_at

    @property
    def tokens(self) -> int:
        return (
            self.input_tokens
            + self.output_tokens
            + self.cache_write_tokens
            + self.cache_read_tokens
        )

    @property
    def dollars(self) -> Decimal:
        prices = self.setup.prices.model_dump().items()
        return (
            sum(
                (Decimal(str(price)) * getattr(self, f"{kind}_tokens") for kind, price in prices),
                Decimal(),
            )
            / 10**6
        )

    @property
    def seconds(self) -> float:
        """Time spent waiting for its user does not count."""
        return self.seconds_before + (
            0 if self.ending else (clock.now() - self.working_since).total_seconds()
        )

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.setup.budget.seconds - self.seconds)

    @property
    def why_it_stopped(self) -> str:
        return ENDINGS.get(self.ending or "", "")

    @property
    def can_go_on(self) -> bool:
        return self.ending in (Ending.ANSWERED, Ending.ASKED) and not self.erased_at


class Message(models.Model):
    """`content` is text, because jsonb would reorder its keys and refuse some of its characters."""

    conversation = models.ForeignKey(
        Conversation, models.PROTECT, db_index=False, related_name="messages"
    )
    number = models.IntegerField()
    at = models.DateTimeField(db_default=Now())
    author = models.CharField(max_length=10)  # An Author.
    content = models.TextField()
    stop_reason = models.TextField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["conversation", "number"], name="one_message_per_number"
            )
        ]
        triggers = triggers.deleted_only_by_erasure()

    @cached_property
    def blocks(self) -> list[Block]:
        return list(json.loads(self.content))

    def of_type(self, kind: str) -> list[Block]:
        return [block for block in self.blocks if block["type"] == kind]

    @property
    def text(self) -> str:
        return "\n\n".join(block["text"] for block in self.of_type("text"))

    @property
    def said(self) -> str:
        """What a person typed. Their reply to a question is that call's result."""
        return self.text or str(self.blocks[-1]["content"])
