from collections.abc import Sequence
from typing import Any

from django import template
from django.db.models import F, QuerySet

from approvals.action import Action
from approvals.inbox import waiting_for
from approvals.listing import with_status
from approvals.models import Proposal, Request, Send
from approvals.models.sends import key_of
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


def _sends_for(findings: Sequence[Finding]) -> QuerySet[Send]:
    """Those of their contracts' proposals that a reviewer has seen or will see, oldest first."""
    keys = [key_of(finding.item_id) for finding in findings]
    of_contract = "proposal__receipt__run__contract_version__contract"
    sends = Send.objects.filter(item_key__in=keys).current().annotate(contract=F(of_contract))
    contracts = {finding.contract_id for finding in findings}
    return sends.filter(contract__in=contracts).defer("payload").order_by("proposal__created_at")


@register.simple_tag
def sends_for(finding: Finding) -> list[Send]:
    return list(_sends_for([finding]).select_related("action", "proposal").reverse()[:20])


@register.simple_tag
def replies_for(rows: Sequence[tuple[Finding, Any]]) -> dict[int, str | None]:
    """By each finding's key, the newest address that a receiver gave for it."""
    findings = [finding for finding, _ in rows]
    answered: Any = _sends_for(findings).filter(reply__isnull=False)
    links = {
        (send.contract, send.item_id): value
        for send in answered
        for value in send.reply.values()
        if is_link(value)
    }
    return {one.pk: links.get((one.contract_id, one.item_id)) for one in findings}
