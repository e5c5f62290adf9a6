"""A request's state and history, in words."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize

from approvals.models import Proposal, Request, Standing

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
    state: f"{state.capitalize()}. Nothing was sent." for state in ("rejected", "withdrawn", "expired")
}


class Status(NamedTuple):
    """It has the parts of a receipt's verdict, so that the two look alike."""

    tone: str
    finding: str
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.finding, *self.caveats])


def status_of(request: Request) -> Status:
    specific = request.specific
    if specific.state == "pending":
        given = specific.approvals().count()
        left = specific.approvers_needed - given
        return Status("waiting", f"Waiting for {left} {'more ' if given else ''}approval{pluralize(left)}.")
    if isinstance(specific, Standing):
        used = f"{specific.used:,} of {specific.cap:,} used."
        return (
            Status("clean", f"In force. {used}")
            if specific.state == "approved"
            else Status("closed", f"{specific.state.capitalize()}. {used}")
        )
    if specific.state == "approved":
        return _delivery(specific)
    return Status("incomplete" if specific.state == "returned" else "closed", _CLOSED[specific.state])


def _delivery(proposal: Proposal) -> Status:
    counts = proposal.counts()
    words = {"unknown": "with an unknown outcome", "failed": "failed", "held": "held"}
    caveats = tuple(f"{counts[state]:,} {text}." for state, text in words.items() if counts[state])
    sent = f"{counts['sent']:,} of {counts.total() - counts['struck']:,}"
    if proposal.next_turn_at:
        return Status("running", f"Sending: {sent} so far.", caveats)
    return Status("incomplete" if caveats else "clean", f"Sent {sent}.", caveats)
