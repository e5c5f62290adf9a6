"""What a proposal of some matches would come to, before it is made."""

from typing import Any

from approvals.composing import Composer
from approvals.drafts import Choice, matches_at, numbers_of_matches, went_before
from approvals.models import SendState
from receipts.results import Results
from scanbase.background.work import Progress

MESSAGES_SHOWN = 10


def counts_of(user: Any, action_id: int, choice: Choice) -> dict[str, Any]:
    return {
        "chosen": len(choice.free),
        "left_out": len(choice.taken),
        "repeats": len(went_before(user, action_id, choice.free)),
    }


def messages_of(
    composer: Composer, results: Results, item_ids: list[str], progress: Progress
) -> dict[str, Any]:
    """Raises Refusal if the payloads are too large."""
    if not item_ids:
        return {}
    progress.total = len(item_ids)
    matches = matches_at(results, numbers_of_matches(results, item_ids))
    sends = composer.draft(progress.counting(matches))
    held = [send for send in sends if send.state == SendState.HELD]
    messages = [send for send in sends if send.payload and not send.lead_id]
    return {
        "held": len(held),
        "first_held": held[:MESSAGES_SHOWN],
        "message_count": len(messages),
        "first_messages": messages[:MESSAGES_SHOWN],
    }
