"""A request's state and history, in words."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils import timezone

from approvals.delivery.holds import why_it_must_stop
from approvals.models import Proposal, Request, Standing
from approvals.standings import why_it_covers_nothing

HISTORY = {
    "proposed": "proposed this",
    "edited": "edited this and submitted it again",
    "struck": "struck",
    "restored": "restored",
    "approved": "approved",
    "rejected": "rejected this",
    "returned": "sent this back",
    "withdrawn": "withdrew this",
    "expired": "marked this as expired",
    "revoked": "revoked this",
    "covered": "applied a standing approval",
    "uncovered": "could not apply a standing approval",
    "stopped": "stopped the sending",
    "arrived": "found that it arrived for",
    "not_arrived": "found that it did not arrive for",
    "resent": "asked to send again for",
}
_CLOSED = {"returned": "Sent back to its proposer."} | {
    state: f"{state.capitalize()}. Nothing was sent."
    for state in ("rejected", "withdrawn", "expired")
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
    if state == "pending":
        return _waiting(specific)
    if state == "approved":
        return _delivery(specific)
    return Status("incomplete" if state == "returned" else "closed", _CLOSED[state])


def _waiting(request: Request, *caveats: str) -> Status:
    given = request.approvals().count()
    left = request.approvers_needed - given
    finding = f"Waiting for {left} {'more ' if given else ''}approval{pluralize(left)}."
    return Status("waiting", finding, caveats)


def _of_standing(standing: Standing, state: str) -> Status:
    used = f"{standing.used:,} of {standing.cap:,} used."
    if state not in ("pending", "approved"):
        return Status("closed", f"{state.capitalize()}. {used}")
    lapse = why_it_covers_nothing(standing)
    if state == "pending":
        caveats = [f"It would cover nothing. {lapse}"] if lapse else []
        return _waiting(standing, *caveats)
    if lapse:
        return Status("incomplete", f"Not in force. {used}", (lapse,))
    return Status("clean", f"In force. {used}")


def _delivery(proposal: Proposal) -> Status:
    counts = proposal.counts()
    words = {"unknown": "with an unknown outcome", "failed": "failed", "held": "held"}
    caveats = tuple(f"{counts[state]:,} {text}." for state, text in words.items() if counts[state])
    sent = f"{counts['sent']:,} of {counts.total() - counts['struck']:,}"
    cause = why_it_must_stop(proposal, timezone.now()) if counts["queued"] else None
    if cause:
        return Status("incomplete", f"Sent {sent}.", (*caveats, f"The rest will not go. {cause}"))
    if proposal.next_turn_at:
        return Status("running", f"Sending: {sent} so far.", caveats)
    return Status("incomplete" if caveats else "clean", f"Sent {sent}.", caveats)
