"""The messages on one page of a review, each with the items that it is for."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from approvals.drafts import struck_before, went_before
from approvals.models import Proposal, Send, SendState

ITEMS_SHOWN = 25  # Of a group. Its payload lists them all.


def message_rows(user: Any, proposal: Proposal, messages: list[Send]) -> list[dict[str, Any]]:
    groups = [message.pk for message in messages if message.group_size > 1]
    sends = [*messages, *proposal.sends.filter(lead__in=groups).order_by("position")]
    waiting = [send.item_id for send in sends if send.state == SendState.PROPOSED]
    went = went_before(user, proposal.action_id, waiting)
    struck = struck_before(user, proposal.action_id, waiting)

    # Those that a reviewer should be warned of are never among the ones left out.
    listed: dict[UUID, list[Send]] = defaultdict(list)
    for send in sends:
        is_of_note = send.item_id in went or send.item_id in struck
        if is_of_note or len(listed[send.message_key]) < ITEMS_SHOWN:
            listed[send.message_key].append(send)

    results = proposal.results
    matches = results.at(send.position for some in listed.values() for send in some)

    def row(send: Send) -> dict[str, Any]:
        return {
            "send": send,
            "evidence": getattr(matches[send.position], "evidence", None),
            "url": results.url_of(send.position),
            "live_url": results.url_of(send.position, "live_record"),
            "went": went.get(send.item_id),
            "struck": struck.get(send.item_id),
        }

    def with_members(message: Send) -> dict[str, Any]:
        members = [row(send) for send in listed[message.pk]]
        has_warning = any(one["went"] or one["struck"] for one in members)
        return members[0] | {"members": members, "has_warning": has_warning}

    return list(map(with_members, messages))
