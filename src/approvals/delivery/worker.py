"""One turn of a delivery worker, and the sweeper that makes up for lost workers and messages.

A turn is a recheck of a batch, or the sending of one. It is a leased job, but the lease only keeps
other workers away. Each send moves only from the state in which it was found, and a turn records
what it sent even if its lease has run out.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Now

from approvals import gate, notices
from approvals.delivery import recheck, sending
from approvals.delivery.holds import hold_unsent, why_it_must_stop
from approvals.delivery.queueing import wake
from approvals.drafts import DID_NOT_GO
from approvals.evidence import ending_of
from approvals.models import Proposal, Send, SendState
from approvals.senders.base import Arrived, NotSent, Result, Unknown
from receipts import ledger
from scanbase.actors import WORKER
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import HOLD, JobQueue, Lease, LeaseLost, renewing
from scanloop.errors import Refusal
from scanloop.net.pacing import MAX_PAUSE_SECONDS
from scans import kept_files
from scans.work import waking

BATCH = 200
RETRY_BATCH = 20  # Each pause has them read again, and the source should not pay much for that.
FRESH = timedelta(seconds=30)  # An older recheck is made again.
MAX_BACKOFF_SECONDS = 300

DELIVERIES = JobQueue(Proposal.objects.all(), HOLD, due_field="next_turn_at")

Tried = Sequence[tuple[Send, Result]]


class _Batch(NamedTuple):
    proposal: Proposal
    unread: list[Send]  # Items that have had no recent recheck.
    cleared: list[Send]  # Messages whose every item has.


def take_turn() -> bool:
    """False if no proposal is due."""
    lease = DELIVERIES.claim()
    if lease is None:
        return False
    try:
        batch = _choose_batch(lease)
    except LeaseLost:
        return True
    tried: Tried = []
    trouble = None
    try:
        with renewing(lease.renew):
            if batch.cleared:
                tried = sending.send_batch(batch.proposal, batch.cleared)
            elif batch.unread:
                trouble = recheck.recheck(batch.proposal, batch.unread)
    except DATABASE_LOST:
        raise  # The turn will fall due again.
    except Refusal as refusal:
        trouble = refusal.problems[0].message
    except Exception as error:
        trouble = log_unforeseen(batch.proposal.subject, error)
    _end_turn(batch.proposal, tried, trouble)
    return True


def _choose_batch(lease: Lease[Proposal]) -> _Batch:
    with gate.locked(lease.job) as (proposal, now):
        cause = why_it_must_stop(proposal, now)
        if cause:
            hold_unsent(proposal, cause)
        # Those that have had the fewest tries go first, so that one bad item holds up no other.
        queued = proposal.sends.filter(state=SendState.QUEUED).order_by("attempts", "position")
        found = list(queued.messages().filter(attempts=0)[:BATCH])
        room_for_retries = min(RETRY_BATCH, BATCH - len(found))
        found += queued.messages().filter(attempts__gt=0)[:room_for_retries]
        messages = _within_a_batch(found)
        groups = [key for key, message in messages.items() if message.group_size > 1]
        items = [*messages.values(), *queued.filter(lead__in=groups)]
        per_item = _time_to_read_one(proposal) if groups else timedelta(0)
        unread = [
            one for one in items if not _is_fresh(one, messages[one.message_key], per_item, now)
        ]
        lease.renew()
    waiting = {one.message_key for one in unread}
    cleared = [message for key, message in messages.items() if key not in waiting]
    return _Batch(proposal, unread, cleared)


def _within_a_batch(messages: list[Send]) -> dict[UUID, Send]:
    """By key. The first is taken however many items it has."""
    sizes = accumulate(message.group_size for message in messages)
    return {
        message.pk: message
        for message, size in zip(messages, sizes, strict=True)
        if size <= BATCH or message is messages[0]
    }


def _time_to_read_one(proposal: Proposal) -> timedelta:
    """At the slowest that the tool's limits allow."""
    limits = proposal.tool.gate
    by_rate = 2 / limits.calls_per_second if limits.calls_per_second else 0
    by_timeout = proposal.receipt.contract.limits.call_timeout_seconds / limits.concurrency
    return timedelta(seconds=max(2, by_rate, by_timeout))


def _is_fresh(item: Send, message: Send, per_item: timedelta, now: datetime) -> bool:
    """A group's items are read in turn, so the first must stay good until the last is read."""
    allowed = FRESH + per_item * (message.group_size - 1)
    return item.looked_at is not None and item.looked_at > now - allowed


def _end_turn(proposal: Proposal, tried: Tried, trouble: str | None) -> None:
    results = [result for _, result in tried]
    trouble = trouble or next(
        (result.note for result in results if sending.is_trouble(result)), None
    )
    with gate.locked(proposal) as (proposal, now):
        if any(isinstance(result, Arrived) for result in results):
            proposal.troubles = 0
        proposal.troubles += bool(trouble)
        proposal.waiting_because = trouble or ""
        pause = _pause_after(results, failed_turns=proposal.troubles if trouble else 0)
        _plan_next_turn(proposal, now, pause, tried)


def _pause_after(results: Sequence[Result], failed_turns: int) -> float:
    """It doubles with each turn that fails in a row, unless the receiver asks for longer."""
    backoff = 0
    if failed_turns:
        backoff = min(2 ** min(failed_turns - 1, 10), MAX_BACKOFF_SECONDS)
    asked = [result.retry_after or 0 for result in results if isinstance(result, NotSent | Unknown)]
    return min(max([backoff, *asked]), MAX_PAUSE_SECONDS)


def _plan_next_turn(proposal: Proposal, now: datetime, pause: float, tried: Tried) -> None:
    """Call it under the action's lock."""
    counts = proposal.counts()
    was_open = proposal.next_turn_at is not None
    if counts[SendState.QUEUED] or counts[SendState.SENDING]:
        seconds = pause if counts[SendState.QUEUED] else 1
        proposal.next_turn_at = now + timedelta(seconds=seconds)
    else:
        proposal.next_turn_at = None
        proposal.waiting_because = ""
    proposal.save(update_fields=["next_turn_at", "troubles", "waiting_because"])
    if pause:  # A retry is read after its wait, even if it was another item that caused the wait.
        retries = proposal.sends.filter(state=SendState.QUEUED, attempts__gt=0)
        retries.exclude(looked_at=None).update(looked_at=None)
    if proposal.next_turn_at == now:
        wake()
    finished = was_open and proposal.next_turn_at is None
    ending = ending_of(proposal) if proposal.next_turn_at is None and (tried or finished) else {}
    if tried:
        sending.record(proposal, tried, {} if finished else ending)
    if finished:
        ledger.append(WORKER, "proposal.delivered", proposal.subject, **counts, **ending)
    unknown = counts[SendState.UNKNOWN]
    unknown_this_turn = sum(
        send.group_size for send, result in tried if isinstance(result, Unknown)
    )
    first_unknown = 0 < unknown <= unknown_this_turn
    if first_unknown or (finished and unknown):
        notices.tell_reviewers(proposal)
    if finished and proposal.sends.filter(DID_NOT_GO).exists():
        notices.tell_proposer(proposal)


def _settle_lapsed() -> None:
    """A worker died, or froze, between a send and its record."""
    lapsed = Q(state=SendState.SENDING, lease_until__lt=Now())
    for found in Proposal.objects.filter(pk__in=Send.objects.filter(lapsed).values("proposal")):
        with gate.locked(found) as (proposal, now):
            lost = Unknown("The worker stopped before it could record an answer.")
            tried = [(send, lost) for send in proposal.sends.filter(lapsed).select_for_update()]
            for send, result in tried:
                changes = sending.after(send, proposal.action_version.definition, result)
                Send.objects.filter(pk=send.pk).update(**changes)
            _plan_next_turn(proposal, now, 0, tried)


def sweep() -> None:
    kept_files.drop_old()
    gate.expire_overdue()
    _settle_lapsed()
    if DELIVERIES.due().exists():
        wake()
    if any(outbox.queue.due().exists() for outbox in notices.OUTBOXES):
        waking.wake("approvals.notify")
