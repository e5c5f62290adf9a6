from typing import Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from scanledger.api.erasures import ADMIN, READER
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call
from scanledger.erasure import holds, previews, retention
from scanledger.erasure.models import StoredPolicy
from scanledger.erasure.policy import Policy
from scanloop.records.documents import Document
from scanloop.records.times import instant
from scans.models import Hold

router = Router(tags=["Privacy"])


class PolicyReply(Policy):
    effects: list[str] = []


class HoldRequest(Document):
    on: UUID  # A contract, a pack's run or a receipt.
    reason: str


class HoldReply(Schema):
    id: int
    subject: str
    reason: str | None
    placed_by: str
    placed_at: str
    released_by: str | None
    released_at: str | None


@router.get("/retention", response={200: Policy, **PROBLEMS}, auth=READER)
def get_retention(request: Call) -> Policy:
    """The installation's periods. A null one keeps for ever."""
    return StoredPolicy.current()


@router.put("/retention", response={200: PolicyReply, **PROBLEMS}, auth=ADMIN)
def set_retention(request: Call, body: Policy, dry_run: bool = False) -> dict[str, Any]:
    """Replace them all. With dry_run, it only says how much they would erase at once."""
    effects = [one.text for one in previews.of_policy(body)]
    if not dry_run:
        retention.set_policy(request.auth, body)
    return body.model_dump() | {"effects": effects}


def _replies(request: Call, some: list[Hold]) -> list[dict[str, Any]]:
    return [
        {
            "id": hold.pk,
            "subject": hold.subject,
            "reason": reason,
            "placed_by": hold.placed_by.username,
            "placed_at": instant(hold.placed_at),
            "released_by": hold.released_by and hold.released_by.username,
            "released_at": hold.released_at and instant(hold.released_at),
        }
        for hold, _, reason in holds.described(request.auth.person, some)
    ]


@router.get("/holds", response={200: list[HoldReply], **PROBLEMS}, auth=READER)
def list_holds(request: Call) -> list[dict[str, Any]]:
    """Those in force come first."""
    return _replies(request, list(holds.visible_to(request.auth.person)))


@router.post("/holds", response={201: HoldReply, **PROBLEMS}, auth=ADMIN)
def place_hold(request: Call, body: HoldRequest) -> Status[Any]:
    """Stop all erasure of a contract, a pack's run or a receipt."""
    hold = holds.place(request.auth, str(body.on), body.reason)
    return Status(201, _replies(request, [hold])[0])


@router.post("/holds/{hold_id}/release", response={200: HoldReply, **PROBLEMS}, auth=ADMIN)
def release_hold(request: Call, hold_id: int) -> dict[str, Any]:
    """What it alone has kept is then erased."""
    holds.release(request.auth, get_object_or_404(Hold, pk=hold_id))
    return _replies(request, [Hold.objects.get(pk=hold_id)])[0]
