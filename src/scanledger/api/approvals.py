from typing import Any, Literal
from uuid import UUID

import pydantic
from django.conf import settings
from django.shortcuts import get_object_or_404
from ninja import Router, Status

from approvals import actions, proposals
from approvals.action import Action
from approvals.grouping import Grouping
from approvals.models import Proposal, RegisteredAction
from approvals.models.sends import STATES
from receipts.models import Receipt
from scanledger.api.paging import page_start
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import KEY, Bearer, Call, once
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode
from scanloop.records.times import instant

router = Router(tags=["Approvals"], exclude_unset=True)


class ActionReply(pydantic.BaseModel):
    name: str
    version: int
    description: str = ""
    kind: str
    config: dict[str, Any]
    effect: Literal["reversible", "irreversible"]
    approvers: int
    expires_after_hours: float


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
    state: Literal["pending", "returned", "approved", "rejected", "withdrawn", "expired"]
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


class SendPage(pydantic.BaseModel):
    items: list[SendReply]
    next_cursor: str | None


def _action(registered: RegisteredAction) -> dict[str, Any]:
    action = registered.current.definition
    return action.definition() | {
        "version": registered.current.number,
        "approvers": action.approvers_needed,
    }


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
    "/actions", response={201: ActionReply, **PROBLEMS}, auth=Bearer("approvals.register_actions")
)
def register_action(request: Call, action: Action) -> Status[Any]:
    """Register an action. Its secrets are stored encrypted, and no reply holds them."""
    return Status(201, _action(actions.register(request.auth, action)))


@router.get("/actions", response={200: list[ActionReply], **PROBLEMS})
def list_actions(request: Call) -> list[dict[str, Any]]:
    """The newest version of each action, by name."""
    return [
        _action(one)
        for one in RegisteredAction.objects.visible_to(request.auth.person)
        .in_use()
        .with_current()
        .order_by("name")
    ]


@router.post(
    "/proposals", response={201: ProposalReply, **PROBLEMS}, auth=Bearer("approvals.propose")
)
def propose(request: Call, body: ProposalRequest, key: str | None = KEY) -> Status[Any]:
    """Propose an action for a receipt's matches. No route approves: another person does that at
    url, signed in.
    """
    receipt = get_object_or_404(
        Receipt.objects.visible_to(request.auth.person), public_id=body.receipt_id
    )
    action = actions.find(request.auth, body.action)
    keyed = once(key, key and decode(request.body))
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
        | {"group": send.group_value}
        for send in found[:limit]
    ]
    return {
        "items": items,
        "next_cursor": str(found[limit].position) if len(found) > limit else None,
    }
