"""What every change to a request goes through: its lock, its hash, and its history."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models.functions import Now

from approvals.evidence import header_of
from approvals.models import (
    Decision,
    DecisionKind,
    Proposal,
    RegisteredAction,
    Request,
    RequestState,
    Send,
    SendState,
    Standing,
)
from approvals.models.requests import UNDECIDED
from approvals.proofs import comment_hash, request_hash
from receipts import ledger
from receipts.ledger import Erasable
from receipts.proofs import new_salt
from scanbase import locks
from scanbase.actors import WORKER, Actor, Conflict
from scanbase.audiences import require_member
from scanloop.errors import Refusal
from scanloop.records.times import instant

R = TypeVar("R", bound=Request)

MAX_COMMENT = 2_000
_SETTLED: dict[str, str] = {
    RequestState.RETURNED: "It was sent back to its proposer.",
    RequestState.APPROVED: "It has already been approved.",
    RequestState.REJECTED: "It has been rejected.",
    RequestState.WITHDRAWN: "Its proposer has withdrawn it.",
    RequestState.EXPIRED: "It has expired.",
    RequestState.REVOKED: "It has been revoked.",
}


def lock_action(action_id: int) -> tuple[RegisteredAction, datetime]:
    """Gives the action, and the database's time once the lock is held."""
    found = RegisteredAction.objects.filter(pk=action_id)
    action = locks.taken(found.select_for_update(no_key=True).get)
    now = found.values_list(Now(), flat=True).get()
    return action, now


@contextmanager
def locked(request: R) -> Iterator[tuple[R, datetime]]:
    """A transaction in which the request, as it is now, cannot change under the caller."""
    with transaction.atomic():
        _, now = lock_action(request.action_id)
        yield type(request).objects.get(pk=request.pk), now


def require_reviewer(actor: Actor, tool_names: Collection[str]) -> None:
    actor.require("approvals.review")
    require_member(actor.person, *tool_names)
    if actor.route != "page" or actor.token:
        raise PermissionDenied("Only a person who is signed in may do this. No token can.")


def require_state(request: Request, now: datetime, *states: RequestState) -> None:
    state = request.state_at(now)
    if state not in states:
        raise Conflict(_SETTLED.get(state, "It has not been approved yet."))


def written(text: str, key: str, missing: str) -> str:
    """A reason or a comment."""
    text = text.strip()
    if not text:
        raise Refusal(missing, key)
    if len(text) > MAX_COMMENT or "\0" in text:
        raise Refusal(f"Write plain text of at most {MAX_COMMENT:,} characters.", key)
    return text


def hash_of(request: Request) -> str:
    sends = Send.objects.filter(proposal=request.pk, state=SendState.PROPOSED).order_by("position")
    return request_hash(header_of(request), sends.values_list("item_id", "payload"))


def revise(request: Request) -> None:
    """After any edit. Approvals are bound to the old hash, so none counts any more."""
    request.revision += 1
    request.salt = new_salt()
    request.hash = hash_of(request)
    request.save()


@contextmanager
def recording(
    actor: Actor, request: Request, kind: DecisionKind, comment: str = "", **more: Any
) -> Iterator[dict[str, Any]]:
    """A line of history, then what follows from it, and last the ledger's entry, whose detail the
    caller may add to.

    A comment may quote values, so the ledger gets only its salted hash.
    """
    decision = Decision.objects.create(
        request=request,
        kind=kind,
        person=actor.person,
        route=actor.route,
        comment=comment,
        hash=request.hash,
        salt=new_salt(),
        **more,
    )
    detail = {
        "hash": request.hash,
        "comment_hash": comment_hash(decision.salt, comment, decision.item_id),
        "decided_at": instant(decision.at),
        **more,
    }
    if decision.item_id:
        detail["item_id"] = Erasable(decision.item_id)
    yield detail
    ledger.append(actor, f"{request.specific._meta.model_name}.{kind}", request.subject, **detail)


def record(
    actor: Actor, request: Request, kind: DecisionKind, comment: str = "", **more: Any
) -> None:
    with recording(actor, request, kind, comment, **more):
        pass


def close(actor: Actor, request: Request, state: RequestState, comment: str = "") -> None:
    """End a request that was never approved, and free its items."""
    request.state = state
    request.save(update_fields=["state"])
    specific = request.specific
    if isinstance(specific, Proposal):
        specific.sends.filter(state=SendState.PROPOSED).update(state=SendState.DROPPED)
    record(actor, request, DecisionKind(state), comment)


def expire_overdue() -> None:
    undecided = Request.objects.filter(state__in=UNDECIDED, expires_at__lte=Now())
    run_out = Standing.objects.filter(state=RequestState.APPROVED, valid_until__lte=Now())
    for overdue in (*undecided, *run_out):
        with locked(overdue) as (request, now):
            # It may have been approved or edited while this waited for the lock.
            if request.state == overdue.state and request.expires_at <= now:
                close(WORKER, request, RequestState.EXPIRED)
