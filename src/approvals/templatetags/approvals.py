from collections.abc import Sequence
from typing import Any

from django import template

from approvals import follow_ups
from approvals.action import Action
from approvals.inbox import waiting_for
from approvals.listing import with_status
from approvals.models import Proposal, Request, Send
from approvals.pages.wording import HISTORY, Status, status_of
from approvals.senders.base import Line
from receipts.models import Receipt
from scans.findings.triage import is_link
from scans.models import Finding

register = template.Library()


@register.filter
def waiting_count(user: Any) -> int:
    return waiting_for(user).count()


@register.filter
def proposals_for(receipt: Receipt, user: Any) -> list[Request]:
    chain = receipt.chain()
    if not Proposal.objects.filter(receipt__in=chain).exists():
        return []  # The query below takes long to build.
    found = Request.objects.visible_to(user).filter(proposal__receipt__in=chain)
    return list(with_status(found)[:20])


@register.filter
def status(request: Request) -> Status:
    return status_of(request)


@register.filter
def preview(send: Send, action: Action) -> list[Line]:
    return action.sender.preview(send.decoded_payload)


@register.filter
def happened(kind: str) -> str:
    return HISTORY[kind]


@register.simple_tag
def sends_for(finding: Finding) -> list[Send]:
    return follow_ups.sends_of([finding])[finding.pk][:20]


@register.simple_tag
def replies_for(rows: Sequence[tuple[Finding, Any]]) -> dict[int, str | None]:
    """By each finding's key, the newest address that a receiver gave for it."""
    answered = follow_ups.sends_of([finding for finding, _ in rows], with_a_reply=True)
    return {
        key: next((one for send in sends for one in send.reply.values() if is_link(one)), None)
        for key, sends in answered.items()
    }
