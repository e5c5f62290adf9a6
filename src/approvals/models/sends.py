import hashlib
import uuid
from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

from django.db import models
from django.db.models import Q

from approvals import triggers
from approvals.models.actions import RegisteredAction
from approvals.models.requests import Proposal, Request, Standing
from scanloop.records.jsondata import decode_stored


class SendState(models.TextChoices):
    PROPOSED = "proposed", "To approve"
    QUEUED = "queued", "Queued"
    SENDING = "sending", "Sending"
    SENT = "sent", "Sent"
    UNKNOWN = "unknown", "Outcome unknown"
    FAILED = "failed", "Failed"
    HELD = "held", "Held"
    STRUCK = "struck", "Struck"
    DROPPED = "dropped", "Not approved"
    REPLACED = "replaced"  # By an edit. It is kept for the record, and shown nowhere.


REPLACED = SendState.REPLACED
# The states that are shown, with their labels.
STATES = {state.value: state.label for state in SendState if state != REPLACED}
UNDER_WAY = (SendState.QUEUED, SendState.SENDING)
OPEN = (SendState.PROPOSED, *UNDER_WAY, SendState.UNKNOWN)
WENT = (SendState.SENT, SendState.UNKNOWN)


def key_of(item_id: str) -> uuid.UUID:
    """An ID can be too long for an index."""
    return uuid.UUID(bytes=hashlib.sha256(item_id.encode()).digest()[:16])


class SendQuerySet(models.QuerySet["Send"]):
    def current(self) -> Self:
        return self.exclude(state=REPLACED)

    def messages(self) -> Self:
        """Those that are sent. Move only these: the other items of a group follow by a trigger."""
        return self.filter(lead=None)

    def in_messages(self, keys: Collection[uuid.UUID]) -> Self:
        return self.filter(Q(pk__in=keys) | Q(lead__in=keys))


class Send(models.Model):
    """One item of a proposal. `approvals.triggers` lists how its state may move."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)  # Its idempotency key.
    proposal = models.ForeignKey(Proposal, models.PROTECT, db_index=False, related_name="sends")
    action = models.ForeignKey(RegisteredAction, models.PROTECT, db_index=False, related_name="+")
    standing = models.ForeignKey(
        Standing, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    position = models.IntegerField()  # In its proposal's results.
    item_id = models.TextField()
    item_key = models.UUIDField()
    label = models.TextField(null=True)
    payload = models.TextField(null=True)  # Null if none could be made.

    # In a grouped proposal, the first item of each group carries its message, and leads the others.
    lead = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="+")
    group_value = models.TextField(null=True)
    group_size = models.IntegerField(db_default=1)
    reply = models.JSONField(null=True)  # The values that its action keeps from the answer.
    state = models.CharField(max_length=20)
    note = models.TextField(default="")
    looked_at = models.DateTimeField(null=True)
    look_tries = models.SmallIntegerField(default=0)
    attempts = models.IntegerField(default=0)
    maybe_arrived = models.BooleanField(default=False)  # An earlier try got no clear answer.
    lease_until = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(null=True)
    erased_at = models.DateTimeField(null=True)  # Its payload then says only that.

    objects = SendQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(name="send_state", condition=Q(state__in=[*STATES, REPLACED])),
            models.CheckConstraint(
                name="only_a_payload_is_proposed",
                condition=Q(payload__isnull=False) | Q(state__in=[SendState.HELD, REPLACED]),
            ),
            models.UniqueConstraint(
                fields=["action", "item_key"],
                condition=Q(state__in=OPEN),
                name="one_open_proposal_per_action_and_item",
            ),
            models.UniqueConstraint(
                fields=["standing", "item_key"],
                condition=Q(state__in=[*UNDER_WAY, *WENT], standing__isnull=False),
                name="standing_sends_once_per_item",
            ),
        ]
        indexes = [
            models.Index(fields=["proposal", "state", "position"], name="sends_of_a_proposal"),
            models.Index(
                fields=["action", "item_key"], condition=Q(state__in=WENT), name="sends_that_went"
            ),
            models.Index(fields=["item_key"], name="sends_of_an_item"),
            models.Index(
                fields=["lead"], condition=Q(lead__isnull=False), name="sends_of_a_message"
            ),
            models.Index(
                fields=["proposal"], condition=Q(state=SendState.FAILED), name="failed_sends"
            ),
            models.Index(
                fields=["state"],
                condition=Q(state__in=[SendState.SENDING, SendState.UNKNOWN]),
                name="unsettled_sends",
            ),
        ]
        triggers = triggers.on_sends()

    @property
    def state_name(self) -> str:
        return STATES[self.state]

    @property
    def message_key(self) -> uuid.UUID:
        """The idempotency key of the message that it is in."""
        return self.lead_id or self.pk

    @property
    def may_have(self) -> bool:
        return self.state == SendState.UNKNOWN

    def was_put_forward(self, request: Request) -> bool:
        """Whether the request's hash covers it.

        A standing approval marks what it releases, and holds the rest.
        """
        held_back = self.payload is None or (
            request.covered_by_id is not None and self.standing_id is None
        )
        return self.state not in (SendState.STRUCK, REPLACED) and not held_back

    @cached_property
    def decoded_payload(self) -> dict[str, Any]:
        return dict(decode_stored(self.payload)) if self.payload and not self.erased_at else {}
