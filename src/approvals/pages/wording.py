"""A request's state and history, in words."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils import timezone

from approvals.delivery.holds import why_it_must_stop
from approvals.models import DecisionKind, Proposal, Request, RequestState, SendState, Standing
from approvals.standings import why_it_covers_nothing

HISTORY: dict[str, str] = {
    DecisionKind.PROPOSED: "proposed this",
    DecisionKind.EDITED: "edited this and submitted it again",
    DecisionKind.STRUCK: "struck",
    DecisionKind.RESTORED: "restored",
    DecisionKind.APPROVED: "approved",
    DecisionKind.REJECTED: "rejected this",
    DecisionKind.RETURNED: "sent this back",
    DecisionKind.WITHDRAWN: "withdrew this",
    DecisionKind.EXPIRED: "marked this as expired",
    DecisionKind.REVOKED: "revoked this",
    DecisionKind.COVERED: "applied a standing approval",
    DecisionKind.UNCOVERED: "could not apply a standing approval",
    DecisionKind.STOPPED: "stopped the sending",
    DecisionKind.ARRIVED: "found that it arrived for",
    DecisionKind.NOT_ARRIVED: "found that it did not arrive for",
    DecisionKind.RESENT: "asked to send again for",
}
# The states from which an item can be proposed again.
NOT_GONE: dict[str, str] = {
    SendState.FAILED: "failed",
    SendState.HELD: "were held",
    SendState.DROPPED: "were not approved",
}
_CLOSED: dict[str, str] = {RequestState.RETURNED: "Sent back to its proposer."} | {
    state: f"{state.capitalize()}. Nothing was sent."
    for state in (RequestState.REJECTED, RequestState.WITHDRAWN, RequestState.EXPIRED)
}


class Status(NamedTuple):
    """It has the parts of a receipt's verdict, so that the two look alike."""

    tone: str
    finding: str
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.finding, *self.caveats])


def status_of(request: Request) -> Status:
    """Each part comes from the check that enforces it."""
    specific = request.specific
    state = specific.state_now
    if isinstance(specific, Standing):
        return _of_standing(specific, state)
    if state == RequestState.PENDING:
        return _waiting(specific)
    if state == RequestState.APPROVED:
        return _delivery(specific)
    return Status("incomplete" if state == RequestState.RETURNED else "closed", _CLOSED[state])


def _waiting(request: Request, *caveats: str) -> Status:
    given = request.approval_count()
    left = request.approvers_needed - given
    finding = f"Waiting for {left} {'more ' if given else ''}approval{pluralize(left)}."
    return Status("waiting", finding, caveats)


def _of_standing(standing: Standing, state: str) -> Status:
    used = f"{standing.used:,} of {standing.cap:,} used."
    if state not in (RequestState.PENDING, RequestState.APPROVED):
        return Status("closed", f"{state.capitalize()}. {used}")
    lapse = why_it_covers_nothing(standing)
    if state == RequestState.PENDING:
        caveats = [f"It would cover nothing. {lapse}"] if lapse else []
        return _waiting(standing, *caveats)
    if lapse:
        return Status("incomplete", f"Not in force. {used}", (lapse,))
    return Status("clean", f"In force. {used}")


def _delivery(proposal: Proposal) -> Status:
    counts = proposal.counts()
    words = {
        SendState.UNKNOWN: "with an unknown outcome",
        SendState.FAILED: "failed",
        SendState.HELD: "held",
    }
    caveats = tuple(f"{counts[state]:,} {text}." for state, text in words.items() if counts[state])
    approved = counts.total() - counts[SendState.STRUCK]
    sent = f"{counts[SendState.SENT]:,} of {approved:,}"
    cause = why_it_must_stop(proposal, timezone.now()) if counts[SendState.QUEUED] else None
    if cause:
        return Status("incomplete", f"Sent {sent}.", (*caveats, f"The rest will not go. {cause}"))
    if proposal.next_turn_at:
        return Status("running", f"Sending: {sent} so far.", caveats)
    return Status("incomplete" if caveats else "clean", f"Sent {sent}.", caveats)
