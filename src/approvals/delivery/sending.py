"""Sending.

Each try is recorded before it is made, so that a crash leaves it unknown and never forgotten.
"""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db.models import F
from django.db.models.functions import Now

from approvals import gate
from approvals.action import Action
from approvals.evidence import ending_of
from approvals.models import Proposal, RegisteredAction, Send, SendState
from approvals.senders.base import Arrived, NotSent, Result, Sender, Unknown
from receipts import ledger
from receipts.ledger import Erasable
from scanbase import credentials
from scanbase.actors import WORKER

SLOTS = 4
TURN_SECONDS = 3.0  # How long a turn may go on starting sends.
MAX_ATTEMPTS = 10
LEASE_MARGIN_SECONDS = 3


def send_batch(proposal: Proposal, batch: Sequence[Send]) -> list[tuple[Send, Result]]:
    action = credentials.decrypt(
        proposal.action_version.definition, RegisteredAction.objects.get(pk=proposal.action_id)
    )
    return async_to_sync(_send_batch)(action, batch)


def is_trouble(result: Result) -> bool:
    """Whether the next item would probably fare no better just now."""
    return isinstance(result, Unknown) or (isinstance(result, NotSent) and result.retryable)


async def _send_batch(action: Action, batch: Sequence[Send]) -> list[tuple[Send, Result]]:
    sender = action.sender(action.settings, action.plain_secrets(), settings.GUARD)
    waiting = iter(batch)
    until = time.monotonic() + TURN_SECONDS
    results: list[tuple[Send, Result]] = []
    troubled = False

    async def slot() -> None:
        nonlocal troubled
        while not troubled and time.monotonic() < until:
            send = next(waiting, None)
            if send is None:
                return
            if await sync_to_async(_begin)(send, action):
                result = await _send_while_leased(sender, send, action)
                troubled |= is_trouble(result)
                if await sync_to_async(_finish)(send, action, result):
                    results.append((send, result))

    try:
        # One slot's crash must not cancel the others, whose sends would then be left unknown.
        for crash in await asyncio.gather(*(slot() for _ in range(SLOTS)), return_exceptions=True):
            if crash:
                raise crash
    finally:
        await sender.close()
    return results


async def _send_while_leased(sender: Sender[Any], send: Send, action: Action) -> Result:
    """A send can outlast one timeout: a mail server has the whole of it for each of its answers."""
    sending = asyncio.create_task(sender.send(send.decoded_payload, str(send.pk)))
    this_try = Send.objects.filter(pk=send.pk, attempts=send.attempts, state=SendState.SENDING)
    while True:
        await asyncio.wait([sending], timeout=action.settings.timeout_seconds)
        if sending.done():
            return sending.result()
        await this_try.aupdate(lease_until=_lease(action))


def _lease(action: Action) -> Any:
    """No other worker takes a send over when its lease runs out. It is recorded as unknown."""
    return Now() + timedelta(seconds=action.settings.timeout_seconds + LEASE_MARGIN_SECONDS)


def _begin(send: Send, action: Action) -> bool:
    """False if it has been held meanwhile, or another worker has tried it."""
    untouched = Send.objects.filter(pk=send.pk, state=SendState.QUEUED, attempts=send.attempts)
    send.attempts += 1
    return bool(
        untouched.update(
            state=SendState.SENDING, attempts=F("attempts") + 1, lease_until=_lease(action)
        )
    )


def _finish(send: Send, action: Action, result: Result) -> bool:
    """False if the sweeper has given up on this try, and recorded it as unknown."""
    this_try = Send.objects.filter(pk=send.pk, attempts=send.attempts)
    changes = after(send, action, result)
    if this_try.filter(state=SendState.SENDING).update(**changes):
        return True
    # Its real answer is still the better one, unless the send has moved on.
    if isinstance(result, Arrived):
        with gate.locked(send.proposal) as (proposal, _):
            if this_try.filter(state=SendState.UNKNOWN).update(**changes):
                ending = {} if proposal.next_turn_at else ending_of(proposal)
                record(proposal, [(send, result)], ending)
            else:
                item_id = Erasable(send.item_id)
                ledger.append(WORKER, "proposal.answered_late", proposal.subject, item_id=item_id)
    return False


def record(proposal: Proposal, tried: Sequence[tuple[Send, Result]], more: dict[str, str]) -> None:
    """One entry in the ledger for a batch, with each item's position on the receipt under how its
    try went.
    """
    kinds = {"arrived": Arrived, "not_sent": NotSent, "unknown": Unknown}
    went = {
        name: sorted(send.position for send, result in tried if isinstance(result, kind))
        for name, kind in kinds.items()
    }
    ledger.append(WORKER, "proposal.tried", proposal.subject, tries=len(tried), **went, **more)


def after(send: Send, action: Action, result: Result) -> dict[str, Any]:
    """What a try's result makes of the send."""
    changes: dict[str, Any] = {"note": result.note, "lease_until": None}
    may_repeat = send.attempts < MAX_ATTEMPTS
    if isinstance(result, Arrived):
        kept = {"reply": result.kept} if result.kept else {}
        return changes | kept | {"state": SendState.SENT, "sent_at": Now()}
    # A recheck clears one try. The next needs another.
    again = {"state": SendState.QUEUED, "looked_at": None}
    if isinstance(result, Unknown):
        changes |= {"maybe_arrived": True, "sent_at": Now()}
        repeats = result.retryable and may_repeat and action.settings.repeats_are_safe
        return changes | (again if repeats else {"state": SendState.UNKNOWN})
    assert isinstance(result, NotSent)
    if result.retryable and (may_repeat or result.retry_after):  # A pause is no fault of the item.
        return changes | again
    if send.maybe_arrived:
        return changes | {
            "state": SendState.UNKNOWN,
            "note": f"An earlier try may have arrived. {result.note}",
        }
    return changes | {"state": SendState.FAILED}
