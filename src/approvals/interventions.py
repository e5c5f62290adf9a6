"""What a person can do after approval: stop the sending, and settle an unknown outcome."""

import uuid
from collections.abc import Collection
from typing import Literal

from django.core.exceptions import PermissionDenied

from approvals import gate
from approvals.delivery.holds import hold_unsent, why_it_must_stop
from approvals.delivery.queueing import wake
from approvals.evidence import ending_of
from approvals.models import DecisionKind, Proposal, RequestState, SendState, Standing
from scanbase.actors import Actor, Conflict

Finding = Literal["arrived", "not_arrived", "resent"]


def stop(actor: Actor, proposal: Proposal, comment: str) -> None:
    """Its proposer may, and any reviewer. What is on its way cannot be called back."""
    if actor.person.pk != proposal.proposer_id:
        gate.require_reviewer(actor, proposal.tool_names)
    with gate.locked(proposal) as (proposal, now):
        gate.require_state(proposal, now, RequestState.APPROVED)
        if proposal.stopped_because or proposal.next_turn_at is None:
            raise Conflict("Nothing is left to send.")
        comment = gate.written(comment, "comment", "Say why you stop it.")
        hold_unsent(proposal, f"{actor.person.username} stopped the sending.")
        gate.record(actor, proposal, DecisionKind.STOPPED, comment)


def stop_all_after_a_restore(actor: Actor) -> tuple[int, int]:
    """What a backup shows as unsent may have gone since.

    Gives how many deliveries and standing approvals it ended.
    """
    why = "The installation was restored from a backup."
    delivering = list(Proposal.objects.exclude(next_turn_at=None).filter(stopped_because=""))
    for found in delivering:
        with gate.locked(found) as (proposal, _):
            proposal.sends.filter(state=SendState.QUEUED).update(maybe_arrived=True)
            hold_unsent(proposal, why)
            gate.record(actor, proposal, DecisionKind.STOPPED, why)
    standing = list(Standing.objects.filter(state=RequestState.APPROVED))
    for one in standing:
        with gate.locked(one) as (request, _):
            gate.close(actor, request, RequestState.REVOKED, why)
    return len(delivering), len(standing)


def settle(
    actor: Actor,
    proposal: Proposal,
    send_ids: Collection[uuid.UUID],
    finding: Finding,
    comment: str,
) -> None:
    """`resent` queues the same payload with the same key, after another recheck."""
    gate.require_reviewer(actor, proposal.tool_names)
    if actor.person.pk == proposal.proposer_id:
        raise PermissionDenied("Nobody decides on their own proposal. Another reviewer must.")
    with gate.locked(proposal) as (proposal, now):
        comment = gate.written(comment, "comment", "Say how you know. It stays in the history.")
        chosen = proposal.sends.messages().filter(pk__in=send_ids, state=SendState.UNKNOWN)
        keys = list(chosen.select_for_update().values_list("pk", flat=True))
        if len(keys) != len(set(send_ids)):
            raise Conflict("Some of these have been settled meanwhile. Look at them again.")
        kind = DecisionKind(finding)
        who = actor.person.username
        if kind == DecisionKind.ARRIVED:
            chosen.update(state=SendState.SENT, note=f"{who} found that it arrived.")
        elif kind == DecisionKind.NOT_ARRIVED:
            chosen.update(state=SendState.FAILED, note=f"{who} found that it did not arrive.")
        else:
            cause = why_it_must_stop(proposal, now)
            if cause:
                raise Conflict(f"{cause} Mark it as not arrived, and propose it again.")
            chosen.update(
                state=SendState.QUEUED,
                note=f"{who} asked to send it again.",
                looked_at=None,
                look_tries=0,
            )
            proposal.next_turn_at = now
            proposal.troubles = 0
            proposal.save()
            wake()
        ending = {} if proposal.next_turn_at else ending_of(proposal)
        listed = proposal.sends.in_messages(keys).order_by("position")
        for item_id in listed.values_list("item_id", flat=True):
            with gate.recording(actor, proposal, kind, comment, item_id=item_id) as detail:
                detail |= ending
