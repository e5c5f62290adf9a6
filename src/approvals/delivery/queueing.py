"""From approved to queued. This happens once for each proposal."""

from datetime import datetime

from approvals.models import Proposal, RequestState, SendState, Standing
from scans.work import waking


def wake() -> None:
    waking.wake("approvals.deliver")


def release(proposal: Proposal, now: datetime, standing: Standing | None = None) -> None:
    """Call it under the action's lock. The database refuses it unless the approvals are there."""
    proposal.state = RequestState.APPROVED
    proposal.covered_by = standing
    proposal.next_turn_at = now
    proposal.expires_at = now + proposal.action_version.definition.lifetime
    if standing:
        proposal.expires_at = min(proposal.expires_at, standing.valid_until)
    proposal.save()
    proposal.sends.filter(state=SendState.PROPOSED).update(
        state=SendState.QUEUED, standing=standing
    )
    wake()
