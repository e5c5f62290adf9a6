from typing import Any, Literal
from uuid import UUID

import pydantic
from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Now
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router, Status

from approvals import actions, interventions, proposals
from approvals.background import Content, Proposing
from approvals.grouping import Grouping
from approvals.listing import with_status
from approvals.models import Proposal, Request
from approvals.models.requests import UNDECIDED
from approvals.models.sends import STATES
from approvals.pages.wording import status_of
from approvals.rights import require_own
from receipts.models import Receipt
from scanledger.api import versions
from scanledger.api.jobs import OR_A_JOB, PREFER, accepted, wants_a_job
from scanledger.api.paging import narrowed, newest_first, page_start
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import KEY, Bearer, Call, once
from scanledger.api.versions import IF_MATCH
from scanloop.contracts.contract import AsOf
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode
from scanloop.records.times import instant

router = Router(tags=["Approvals"], exclude_unset=True)


ProposalState = Literal["pending", "returned", "approved", "rejected", "withdrawn", "expired"]


class ProposalRequest(Document):
    receipt_id: UUID
    action: str
    reason: str
    payload: dict[str, Any]
    item_ids: list[Any] | None = None
    chain: bool = False
    group: Grouping | None = None


class DecisionReply(pydantic.BaseModel):
    kind: str
    person: str | None
    at: str
    comment: str
    item_id: str | None


class ProposalReply(pydantic.BaseModel):
    id: UUID
    state: ProposalState
    url: str
    receipt_id: UUID
    chain: bool
    action: str
    action_version: int
    proposer: str
    reason: str
    payload: dict[str, Any]
    group: Grouping | None
    hash: str
    approvers_needed: int
    approved_by: list[str]
    expires_at: str
    delivering: bool
    counts: dict[str, int]
    history: list[DecisionReply]


class SendReply(pydantic.BaseModel):
    item_id: str
    state: str
    note: str
    key: UUID
    attempts: int
    payload: dict[str, Any] | None
    group: str | None
    reply: dict[str, str] | None
    erased: bool


class SendPage(pydantic.BaseModel):
    items: list[SendReply]
    next_cursor: str | None


def _proposal(proposal: Proposal) -> dict[str, Any]:
    counts = proposal.counts()
    history = proposal.decisions.select_related("person").order_by("pk")
    return {
        **{
            key: getattr(proposal, key)
            for key in ("id", "chain", "reason", "hash", "approvers_needed")
        },
        "state": proposal.state_now,
        "url": settings.SITE_URL + proposal.get_absolute_url(),
        "receipt_id": proposal.receipt.public_id,
        "action": proposal.action.name,
        "action_version": proposal.action_version.number,
        "proposer": proposal.proposer.username,
        "payload": proposal.template,
        "group": proposal.grouping and proposal.grouping.model_dump(),
        "approved_by": list(proposal.approvals().values_list("person__username", flat=True)),
        "expires_at": instant(proposal.expires_at),
        "delivering": proposal.next_turn_at is not None,
        "counts": {state: counts[state] for state in STATES},
        "history": [
            {"kind": one.kind, "person": one.person and one.person.username, "at": instant(one.at)}
            | {"comment": one.comment, "item_id": one.item_id}
            for one in history
        ],
    }


def _find(request: Call, proposal_id: UUID) -> Proposal:
    return get_object_or_404(Proposal.objects.visible_to(request.auth.person), pk=proposal_id)


@router.post(
    "/proposals", response={201: ProposalReply, **OR_A_JOB}, auth=Bearer("approvals.propose")
)
def propose(
    request: Call, body: ProposalRequest, key: str | None = KEY, prefer: str = PREFER
) -> Status[Any] | HttpResponse:
    """Propose an action for a receipt's matches. No route approves: another person does that at
    url, signed in.
    """
    receipt = get_object_or_404(
        Receipt.objects.visible_to(request.auth.person), public_id=body.receipt_id
    )
    action = actions.find(request.auth, body.action)
    keyed = once(key, key and decode(request.body))
    if wants_a_job(prefer):
        content = Content.of(receipt.public_id, action.pk, body.payload, body.group, body.item_ids)
        return accepted(request, Proposing(content, body.reason, body.chain, once=keyed))
    proposal = proposals.propose(
        request.auth,
        receipt,
        action,
        body.reason,
        body.payload,
        body.item_ids,
        keyed,
        chain=body.chain,
        grouping=body.group,
    )
    return Status(201, _proposal(proposal))


@router.get("/proposals/{proposal_id}", response={200: ProposalReply, **PROBLEMS})
def get_proposal(request: Call, proposal_id: UUID) -> dict[str, Any]:
    """A proposal, its history, and how many of its items are in each state."""
    return _proposal(_find(request, proposal_id))


@router.get("/proposals/{proposal_id}/items", response={200: SendPage, **PROBLEMS})
def list_sends(
    request: Call, proposal_id: UUID, limit: int = 100, cursor: str = ""
) -> dict[str, Any]:
    """Each item's exact payload and state, in the receipt's order. Pass next_cursor as cursor for
    the next page.
    """
    sends = (
        _find(request, proposal_id).sends.current().filter(position__gte=page_start(limit, cursor))
    )
    found = list(sends.order_by("position")[: limit + 1])
    items = [
        {key: getattr(send, key) for key in ("item_id", "state", "note", "attempts", "reply")}
        | {"key": send.message_key, "payload": send.decoded_payload or None}
        | {"group": send.group_value, "erased": send.erased_at is not None}
        for send in found[:limit]
    ]
    return {
        "items": items,
        "next_cursor": str(found[limit].position) if len(found) > limit else None,
    }


class ProposalRow(pydantic.BaseModel):
    id: UUID
    state: ProposalState
    status: str
    url: str
    receipt_id: UUID
    title: str
    action: str
    proposer: str
    created_at: str


class ProposalPage(pydantic.BaseModel):
    items: list[ProposalRow]
    next_cursor: str | None


@router.get("/proposals", response={200: ProposalPage, **PROBLEMS})
def list_proposals(
    request: Call,
    state: ProposalState | None = None,
    action: str = "",
    proposer: str = "",
    receipt_id: UUID | None = None,
    contract_id: UUID | None = None,
    since: AsOf | None = None,
    until: AsOf | None = None,
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """Newest first."""
    found = narrowed(
        Request.objects.visible_to(request.auth.person).filter(proposal__isnull=False),
        action__name=action,
        proposer__username=proposer,
        proposal__receipt__public_id=receipt_id,
        proposal__receipt__run__contract_version__contract=contract_id,
        created_at__gte=since,
        created_at__lt=until,
    )
    if state:
        run_out = Q(state__in=UNDECIDED, expires_at__lte=Now())
        found = found.filter(
            Q(state=state) | run_out if state == "expired" else Q(state=state) & ~run_out
        )
    page = newest_first(with_status(found), "created_at", limit, cursor)
    return {"items": list(map(_row, page.rows)), "next_cursor": page.next_cursor}


def _row(asked: Request) -> dict[str, Any]:
    return {
        "id": asked.pk,
        "state": asked.state_now,
        "status": str(status_of(asked)),
        "url": settings.SITE_URL + asked.get_absolute_url(),
        "receipt_id": asked.proposal.receipt.public_id,
        "title": asked.title,
        "action": asked.action.name,
        "proposer": asked.proposer.username,
        "created_at": instant(asked.created_at),
    }


class ProposalChange(Document):
    reason: str
    payload: dict[str, Any]
    item_ids: list[Any] | None = None
    group: Grouping | None = None


class Comment(Document):
    comment: str


@router.put("/proposals/{proposal_id}", response={200: ProposalReply, **OR_A_JOB})
def change_proposal(
    request: Call,
    proposal_id: UUID,
    body: ProposalChange,
    if_match: str | None = IF_MATCH,
    prefer: str = PREFER,
) -> dict[str, Any] | HttpResponse:
    """Edit your own, and submit it again. That voids every approval. Its hash is its If-Match."""
    proposal = _find(request, proposal_id)
    versions.require(if_match, proposal.hash)
    based_on = proposal.revision if if_match else None
    if wants_a_job(prefer):
        require_own(request.auth.person, proposal)
        details = (body.payload, body.group, body.item_ids, proposal.pk)
        content = Content.of(proposal.receipt.public_id, proposal.action_id, *details)
        return accepted(request, Proposing(content, body.reason, based_on=based_on))
    edited = proposals.edit(
        request.auth, proposal, body.reason, body.payload, body.item_ids, based_on, body.group
    )
    return _proposal(edited)


@router.post("/proposals/{proposal_id}/withdraw", response={200: ProposalReply, **PROBLEMS})
def withdraw_proposal(request: Call, proposal_id: UUID, body: Comment) -> dict[str, Any]:
    """Withdraw your own, while it is undecided."""
    proposals.withdraw(request.auth, _find(request, proposal_id), body.comment)
    return _proposal(_find(request, proposal_id))


@router.post(
    "/proposals/{proposal_id}/stop",
    response={200: ProposalReply, **PROBLEMS},
    auth=Bearer("approvals.propose"),
)
def stop_proposal(request: Call, proposal_id: UUID, body: Comment) -> dict[str, Any]:
    """Hold whatever your own approved proposal has not yet sent."""
    interventions.stop(request.auth, _find(request, proposal_id), body.comment)
    return _proposal(_find(request, proposal_id))
