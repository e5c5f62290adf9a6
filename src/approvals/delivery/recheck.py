"""The recheck before sending: is each item still a match, with the payload that was approved?"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple, cast
from uuid import UUID

from django.db.models import Case, F, Value, When
from django.utils import timezone

from approvals import gate
from approvals.composing import Composer
from approvals.delivery.holds import hold
from approvals.models import Proposal, Send, SendState
from approvals.placeholders import HeldBack
from scanloop.contracts.judge import Judged
from scanloop.errors import Fault, Refusal
from scanloop.records.outcomes import Entry, Failed, Item, Matched, NotMatched
from scanloop.records.values import quote
from scans import kept_files, live
from scans.kept_files import LivePlan
from scans.rechecks import Recheck

_UNLISTED = "The contract's saved query no longer lists it."


WhyHold = Callable[[Send, Judged], str | None]


class _Verdicts(NamedTuple):
    """By each send's key."""

    reasons: dict[UUID, str | None]  # Why to hold it, for each that the recheck got to.
    read_at: dict[UUID, datetime]
    tries: dict[UUID, int]  # How many more failed reads it has had.


def recheck(proposal: Proposal, batch: Sequence[Send]) -> str | None:
    """Clears or holds the items that it gets to. Gives the reason if it could get to none."""
    sends = proposal.sends.filter(state=SendState.QUEUED)
    stored = proposal.results.at(send.position for send in batch)
    matches = [stored[send.position] for send in batch]
    why_hold = partial(_why_hold, Composer.of(proposal, proposal.receipt), stored)
    try:
        plan = live.plan_as_of_now(proposal.tool, proposal.receipt)
        if plan.relations:
            seen = _with_related(batch, Recheck(proposal.results, plan, matches), why_hold)
        else:
            seen = _alone(proposal, batch, plan, matches, why_hold)
    except Refusal as refusal:
        with gate.locked(proposal):
            cause = refusal.problems[0].message
            hold(sends, f"It could not be read again, since the tool has changed. {cause}")
        return None
    except Fault as fault:
        return fault.reason

    # If another worker has tried it meanwhile, this recheck came too early to clear the next try.
    read_at = [
        When(pk=send.pk, attempts=send.attempts, then=Value(seen.read_at[send.pk]))
        for send in batch
        if send.pk in seen.read_at
    ]
    with gate.locked(proposal):
        for why, keys in _messages_to_hold(batch, seen.reasons).items():
            hold(sends.filter(pk__in=keys), why)
        cleared = [pk for pk, why in seen.reasons.items() if not why]
        sends.filter(pk__in=cleared).update(looked_at=Case(*read_at), look_tries=0)
        for pk, more in seen.tries.items():
            sends.filter(pk=pk).update(look_tries=F("look_tries") + more)
    if seen.reasons or seen.tries:
        return None
    return "The tool is paused, or its rate limit is used up."


def _messages_to_hold(
    batch: Sequence[Send], reasons: dict[UUID, str | None]
) -> dict[str, list[UUID]]:
    """Their keys, by the reason. One item that fails holds the whole of its group's message."""
    held = defaultdict(list)
    for send in batch:
        why = reasons.get(send.pk)
        if why and (send.lead_id or send.group_size > 1):
            why = f"The whole message is held because of {quote(send.item_id)}. {why}"
        if why:
            held[why].append(send.message_key)
    return held


def _alone(
    proposal: Proposal,
    batch: Sequence[Send],
    plan: LivePlan,
    matches: Sequence[Item],
    why_hold: WhyHold,
) -> _Verdicts:
    entries = [Entry(item.item_id, item.inputs) for item in matches]
    tries = "".join(str(send.look_tries) for send in batch).encode()
    seconds = plan.contract.limits.deadline_seconds
    queued = proposal.sends.filter(state=SendState.QUEUED).values_list("item_id", flat=True)
    lend = partial(kept_files.lend, plan, [item.item_id for item in matches], queued.iterator)
    judged, marks = live.judge_again(proposal.tool_id, plan, entries, tries, seconds, lend)
    pairs = [(batch[item.position], item) for item in judged]
    return _Verdicts(
        reasons={send.pk: why_hold(send, item) for send, item in pairs},
        read_at={send.pk: item.read_at for send, item in pairs},
        tries={
            send.pk: after - before
            for send, before, after in zip(batch, tries, marks, strict=True)
            if chr(after).isdecimal() and after > before
        },
    )


def _with_related(batch: Sequence[Send], reading: Recheck, why_hold: WhyHold) -> _Verdicts:
    reasons: dict[UUID, str | None] = {}
    for judged in reading.passes():
        reasons = {
            send.pk: why_hold(send, judged[send.item_id])
            for send in batch
            if send.item_id in judged
        }
        if not any(reasons.values()):
            break
    reasons |= {send.pk: _UNLISTED for send in batch if send.item_id in reading.unlisted}
    # The reading can take longer than a recheck is good for, so that time starts only now.
    return _Verdicts(reasons, read_at=dict.fromkeys(reasons, timezone.now()), tries={})


def _why_hold(
    composer: Composer, approved: dict[int, Item], send: Send, item: Judged
) -> str | None:
    if isinstance(item, Failed):
        return f"It could not be read again. {item.reason}"
    if isinstance(item, NotMatched):
        return "It no longer matches the rule."
    try:
        same = composer.would_send_the_same(send, cast(Matched, approved[send.position]), item)
    except HeldBack as cause:
        return f"Its payload would now differ: {cause}"
    return None if same else "Its payload would now differ from the one that was approved."
