"""The look before sending: is each item still a match, with the very payload that was approved?"""

from collections.abc import Sequence

from django.db.models import Case, F, Value, When

from approvals import gate
from approvals.delivery.holds import hold
from approvals.drafts import Composer
from approvals.models import Proposal, Send, SendState
from approvals.placeholders import HeldBack
from scanloop.contracts.judge import Judged
from scanloop.errors import Fault, Refusal
from scanloop.records.outcomes import Entry, Failed, NotMatched
from scans import live


def look(proposal: Proposal, batch: Sequence[Send]) -> str | None:
    """Clears or holds the items that it gets to. Gives the reason if it could get to none."""
    receipt = proposal.receipt
    sends = proposal.sends.filter(state=SendState.QUEUED)
    stored = proposal.results.at(send.position for send in batch)
    entries = [Entry(send.item_id, stored[send.position].inputs) for send in batch]
    tries = "".join(str(send.look_tries) for send in batch).encode()
    try:
        plan = live.plan_as_of_now(proposal.tool, receipt)
        judged, marks = live.judge_again(proposal.tool_id, plan, entries, tries)
    except Refusal as refusal:
        cause = refusal.problems[0].message
        with gate.locked(proposal):
            hold(sends, f"It could not be read again, since the tool has changed. {cause}")
        return None
    except Fault as fault:
        return fault.reason

    composer = Composer(receipt, proposal.action_version, proposal.template)
    reasons = {
        batch[item.position].pk: _why_hold(composer, batch[item.position], item) for item in judged
    }
    read_at = []
    for item in judged:
        send = batch[item.position]
        # If another worker has tried it meanwhile, this look came too early to clear the next try.
        read_at.append(When(pk=send.pk, attempts=send.attempts, then=Value(item.read_at)))
    with gate.locked(proposal):
        for why in set(reasons.values()):
            alike = sends.filter(pk__in=[pk for pk, reason in reasons.items() if reason == why])
            if why:
                hold(alike, why)
            else:
                alike.update(looked_at=Case(*read_at), look_tries=0)
        for send, before, after in zip(batch, tries, marks, strict=True):
            if chr(after).isdecimal() and after > before:
                sends.filter(pk=send.pk).update(look_tries=F("look_tries") + after - before)
    return None if marks != tries else "The tool is paused, or its rate limit is used up."


def _why_hold(composer: Composer, send: Send, item: Judged) -> str | None:
    if isinstance(item, Failed):
        return f"It could not be read again. {item.reason}"
    if isinstance(item, NotMatched):
        return "It no longer matches the rule."
    try:
        same = composer.payload(item) == send.payload
    except HeldBack as cause:
        return f"Its payload would now differ: {cause}"
    return None if same else "Its payload would now differ from the one that was approved."
