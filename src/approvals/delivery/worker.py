"""One turn of a delivery worker, and the sweeper that makes up for lost workers and lost messages.

A turn is a recheck at a batch, or the sending of one. Putting off `next_turn_at` keeps other workers away meanwhile,
but nothing depends on that: each send moves only from the state in which it was found.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.db.models.functions import Now

from approvals import gate, notices
from approvals.delivery import recheck, sending
from approvals.delivery.holds import hold_unsent, why_it_must_stop
from approvals.delivery.queueing import wake
from approvals.evidence import ending_of
from approvals.models import Notice, Proposal, Send
from approvals.senders.base import Arrived, NotSent, Result, Unknown
from receipts import ledger
from scanbase.actors import WORKER
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanloop.errors import Refusal
from scanloop.net.pacing import MAX_PAUSE_SECONDS
from scans.work import waking
from scans.work.reservations import PATIENCE_SECONDS

BATCH = 200
RETRY_BATCH = 20  # Each pause has them read again, and the source should not pay much for that.
FRESH = timedelta(seconds=30)  # An older look is made again.
MAX_BACKOFF_SECONDS = 300

Tried = Sequence[tuple[Send, Result]]


def take_turn() -> bool:
    """False if no proposal is due."""
    for due in Proposal.objects.filter(next_turn_at__lte=Now()).order_by("next_turn_at"):
        if claimed := _claim(due):
            proposal, cleared, unread = claimed
            tried: Tried = []
            trouble = None
            try:
                if cleared:
                    tried = sending.send_batch(proposal, cleared)
                elif unread:
                    trouble = recheck.look(proposal, unread)
            except DATABASE_LOST:
                raise  # The turn will fall due again.
            except Refusal as refusal:
                trouble = refusal.problems[0].message
            except Exception as error:
                trouble = log_unforeseen(proposal.subject, error)
            _end_turn(proposal, tried, trouble)
            return True
    return False


def _claim(due: Proposal) -> tuple[Proposal, list[Send], list[Send]] | None:
    with gate.locked(due) as (proposal, now):
        if proposal.next_turn_at is None or proposal.next_turn_at > now:
            return None
        if cause := why_it_must_stop(proposal, now):
            hold_unsent(proposal, cause)
        # Those that have had the fewest tries go first, so that one bad item holds up no other.
        queued = proposal.sends.filter(state="queued").order_by("attempts", "position")
        batch = list(queued.filter(attempts=0)[:BATCH])
        batch += queued.filter(attempts__gt=0)[: min(RETRY_BATCH, BATCH - len(batch))]
        cleared = [send for send in batch if send.looked_at and send.looked_at > now - FRESH]
        if cleared:
            seconds = proposal.action_version.definition.settings.timeout_seconds
        else:
            seconds = proposal.receipt.contract.limits.call_timeout_seconds + PATIENCE_SECONDS
        proposal.next_turn_at = now + timedelta(seconds=seconds + sending.TURN_SECONDS + 1)
        proposal.save(update_fields=["next_turn_at"])
    return proposal, cleared, batch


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
        unsent = [result for result in results if isinstance(result, NotSent | Unknown)]
        asked = [result.retry_after or 0 for result in unsent]
        backoff = min(2 ** min(proposal.troubles - 1, 10), MAX_BACKOFF_SECONDS) if trouble else 0
        _plan_next_turn(proposal, now, min(max([backoff, *asked]), MAX_PAUSE_SECONDS), tried)


def _plan_next_turn(proposal: Proposal, now: datetime, pause: float, tried: Tried) -> None:
    """Call it under the action's lock."""
    counts, was_open = proposal.counts(), proposal.next_turn_at is not None
    if counts["queued"] or counts["sending"]:
        proposal.next_turn_at = now + timedelta(seconds=pause if counts["queued"] else 1)
    else:
        proposal.next_turn_at, proposal.waiting_because = None, ""
    proposal.save(update_fields=["next_turn_at", "troubles", "waiting_because"])
    if pause:  # A retry is read after its wait, even if it was another item that caused the wait.
        retries = proposal.sends.filter(state="queued", attempts__gt=0)
        retries.exclude(looked_at=None).update(looked_at=None)
    if proposal.next_turn_at == now:
        wake()
    finished = was_open and proposal.next_turn_at is None
    ending = ending_of(proposal) if proposal.next_turn_at is None and (tried or finished) else {}
    if tried:
        sending.record(proposal, tried, {} if finished else ending)
    if finished:
        ledger.append(WORKER, "proposal.delivered", proposal.subject, **counts, **ending)
    first_unknown = 0 < counts["unknown"] <= sum(isinstance(result, Unknown) for _, result in tried)
    if first_unknown or (finished and counts["unknown"]):
        notices.tell_reviewers(proposal)


def _settle_lapsed() -> None:
    """A worker died, or froze, between a send and its record."""
    lapsed = Q(state="sending", lease_until__lt=Now())
    for found in Proposal.objects.filter(pk__in=Send.objects.filter(lapsed).values("proposal")):
        with gate.locked(found) as (proposal, now):
            lost = Unknown("The worker stopped before it could record an answer.")
            tried = [(send, lost) for send in proposal.sends.filter(lapsed).select_for_update()]
            for send, result in tried:
                changes = sending.after(send, proposal.action_version.definition, result)
                Send.objects.filter(pk=send.pk).update(**changes)
            _plan_next_turn(proposal, now, 0, tried)


def sweep() -> None:
    gate.expire_overdue()
    _settle_lapsed()
    if Proposal.objects.filter(next_turn_at__lte=Now()).exists():
        wake()
    if Notice.objects.filter(due_at__lte=Now()).exists():
        waking.wake("approvals.notify")
