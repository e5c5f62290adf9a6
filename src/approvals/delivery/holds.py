"""Holding what was approved and has not gone."""

from datetime import datetime

from approvals.models import Proposal, RequestState, SendState
from approvals.models.sends import SendQuerySet


def hold(sends: SendQuerySet, why: str) -> None:
    """One that may already have arrived is never shown as if it had not."""
    queued = sends.messages().filter(state=SendState.QUEUED)
    queued.filter(maybe_arrived=False).update(state=SendState.HELD, note=why)
    queued.update(
        state=SendState.UNKNOWN,
        note=f"An earlier try may have arrived, and it was not repeated. {why}",
    )


def hold_unsent(proposal: Proposal, why: str) -> None:
    """Call it under the action's lock."""
    proposal.stopped_because = why
    proposal.waiting_because = ""
    proposal.save(update_fields=["stopped_because", "waiting_because"])
    hold(proposal.sends.all(), why)


def why_it_must_stop(proposal: Proposal, now: datetime) -> str | None:
    if proposal.stopped_because:
        return proposal.stopped_because
    if proposal.action_version_id != proposal.action.current.pk:
        return "The action was changed after the approval."
    if proposal.covered_by and proposal.covered_by.state == RequestState.REVOKED:
        return "Its standing approval was revoked."
    if proposal.covered_by and proposal.covered_by.standing.has_a_newer_tool:
        return "The tool was changed, and the standing approval is for the version before."
    return "The approval ran out before it could be sent." if proposal.expires_at <= now else None
