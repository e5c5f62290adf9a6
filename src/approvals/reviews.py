"""What a reviewer does: strikes rows, then approves, rejects or sends back.

Each takes `seen`, the hash that the reviewer's page showed, so that nobody decides on what they
have not seen.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError

from approvals import gate, notices
from approvals.delivery.queueing import release
from approvals.models import DecisionKind, Proposal, Request, RequestState, SendState, Standing
from scanbase.actors import Actor, Conflict
from scanloop.errors import Refusal
from scanloop.records.values import quote

_CHANGED = "It has changed since you opened it. Look at it again."
_SAY_WHY = "Write a comment. It stays in the history as your reason."


@contextmanager
def _reviewing(
    actor: Actor, request: Request, seen: str
) -> Iterator[tuple[Proposal | Standing, datetime]]:
    gate.require_reviewer(actor, request.tool_names)
    if actor.person.pk == request.proposer_id:
        raise PermissionDenied("Nobody reviews their own proposal. Another reviewer must.")
    with gate.locked(request.specific) as (current, now):
        gate.require_state(current, now, RequestState.PENDING)
        if current.hash != seen:
            raise Conflict(_CHANGED)
        yield current, now


def strike(
    actor: Actor, proposal: Proposal, seen: str, send_id: uuid.UUID, *, undo: bool = False
) -> None:
    """A group's message is struck whole."""
    before = SendState.STRUCK if undo else SendState.PROPOSED
    after = SendState.PROPOSED if undo else SendState.STRUCK
    kind = DecisionKind.RESTORED if undo else DecisionKind.STRUCK
    with _reviewing(actor, proposal, seen) as (current, _):
        send = proposal.sends.messages().filter(pk=send_id, state=before).first()
        if send is None:
            raise Conflict(_CHANGED)
        try:
            proposal.sends.filter(pk=send_id).update(state=after)
        except IntegrityError:
            raise Conflict(
                f"{quote(send.item_id)} is now in another open proposal for this action."
            ) from None
        voids_another = current.approvals().exclude(person=actor.person).exists()
        gate.revise(current)
        listed = proposal.sends.in_messages([send_id]).order_by("position")
        for item_id in listed.values_list("item_id", flat=True):
            gate.record(actor, current, kind, item_id=item_id)
        if voids_another:
            notices.tell_reviewers(current, but=actor.person)


def approve(
    actor: Actor, request: Request, seen: str, comment: str, *, gaps_acknowledged: bool = False
) -> None:
    gate.require_reviewer(actor, request.tool_names)
    with gate.locked(request) as (request, _):
        is_live = request.state in (RequestState.PENDING, RequestState.APPROVED)
        stands = is_live and request.hash == seen
        if stands and request.approvals().filter(person=actor.person).exists():
            return  # A double click.
        with _reviewing(actor, request, seen) as (current, now):
            _approve(
                actor, current, now, gate.written(comment, "comment", _SAY_WHY), gaps_acknowledged
            )


def _approve(
    actor: Actor, request: Proposal | Standing, now: datetime, comment: str, acknowledged: bool
) -> None:
    if (
        gate.hash_of(request) != request.hash
        or request.action_version_id != request.action.current.pk
    ):
        raise Conflict(
            "What is stored is not what was proposed, so it cannot be approved. Send it back."
        )
    if isinstance(request, Standing):
        count = request.cap
        has_gaps = False
    else:
        count = request.sends.filter(state=SendState.PROPOSED).count()
        has_gaps = request.receipt.verdict.tone == "incomplete"
    if not count:
        raise Conflict(
            "Every row is struck, so there is nothing to approve. Reject it, or restore a row."
        )
    if has_gaps and not acknowledged:
        raise Refusal(
            "The scan is incomplete. Tick the box to say that you have seen this.", "acknowledged"
        )
    with gate.recording(
        actor, request, DecisionKind.APPROVED, comment, items=count, gaps_acknowledged=has_gaps
    ):
        enough = request.approvals().count() >= request.approvers_needed
        if enough and isinstance(request, Proposal):
            release(request, now)
        elif enough and isinstance(request, Standing):
            request.state = RequestState.APPROVED
            request.expires_at = request.valid_until
            request.save()


def reject(actor: Actor, request: Request, seen: str, comment: str) -> None:
    with _reviewing(actor, request, seen) as (current, _):
        comment = gate.written(comment, "comment", _SAY_WHY)
        gate.close(actor, current, RequestState.REJECTED, comment)
        notices.tell_proposer(current, current.history().last())


def send_back(actor: Actor, proposal: Proposal, seen: str, comment: str) -> None:
    with _reviewing(actor, proposal, seen) as (current, _):
        comment = gate.written(comment, "comment", "Say what the proposer should change.")
        current.state = RequestState.RETURNED
        gate.revise(current)
        gate.record(actor, current, DecisionKind.RETURNED, comment)
        notices.tell_proposer(current, current.history().last())
