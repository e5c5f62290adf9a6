"""All that has happened to one ID."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q

from approvals.models import Decision, Proposal, Request, Send
from approvals.models.sends import REPLACED, key_of
from receipts import items
from receipts.models import Item as StoredItem
from receipts.models import Receipt
from scanloop.outcomes import item_document

_DELIVERY = ("queued", "sending", "sent", "unknown", "failed", "held")


class Moment(NamedTuple):
    """Enough to sort and count by. A page reads the rest only for the moments that it shows."""

    at: datetime
    order: int  # Among those of the same time.
    kind: str  # An outcome, or `gap`, `decision` or `send`.
    tool: str
    key: Any
    position: int = 0


@dataclass(frozen=True)
class Event:
    moment: Moment
    receipt: Receipt | None = None
    item: dict[str, Any] | None = None
    proposal: Proposal | None = None
    decision: Decision | None = None
    send: Send | None = None  # With a decision, how the item last stood in that proposal. None if an edit removed it.

    @property
    def aside(self) -> str:
        """Why an approval is not one of this item."""
        if not (self.decision and self.proposal and self.decision.kind in ("approved", "covered")):
            return ""
        if self.decision.hash != self.proposal.hash:
            return "Voided by a later edit"
        if self.send is None:
            return "Not for this item, which an edit had removed"
        if self.send.state == "struck":
            return "Not for this item, which was struck"
        return "" if self.send.was_put_forward(self.proposal) else "Not for this item, which was held back"


def moments(user: Any, item_id: str, tool: str = "") -> list[Moment]:
    """Newest first."""
    receipts = Receipt.objects.visible_to(user)
    holding = StoredItem.objects.with_id(item_id)
    scans: Any = holding.filter(receipt__in=receipts).values_list(
        "receipt__sealed_at", "outcome", "receipt__tool_name", "receipt_id", "position"
    )
    found = [Moment(at, 0, *rest) for at, *rest in scans]
    # A list that was cut short may have been meant to hold it. A retry only inherits that.
    gaps = receipts.filter(tool_name__in={tool, *(one.tool for one in found)}, retry_of=None).exclude(gaps=[])
    held_it = {one.key for one in found}
    rows = gaps.values_list("sealed_at", "tool_name", "pk")
    found += [Moment(at, 0, "gap", name, key) for at, name, key in rows if at and key not in held_it]
    found += _of_proposals(user, item_id)
    return sorted((one for one in found if one.tool == tool or not tool), key=lambda one: one[:2], reverse=True)


def _sends(item_id: str) -> Any:
    return Send.objects.filter(item_key=key_of(item_id), item_id=item_id)


def _of_proposals(user: Any, item_id: str) -> Iterator[Moment]:
    requests = Request.objects.visible_to(user).filter(pk__in=_sends(item_id).values("proposal"))
    decisions = Decision.objects.filter(Q(item_id=None) | Q(item_id=item_id), request__in=requests).order_by("pk")
    released = {}
    for at, key, kind, request, tool in decisions.values_list("at", "pk", "kind", "request", "request__tool__name"):
        if kind in ("proposed", "edited", "approved", "covered", "stopped", "resent"):
            released[request] = (at, key, tool)
        yield Moment(at, 2 * key, "decision", tool, key)
    sends = _sends(item_id).filter(proposal__in=list(released), state__in=_DELIVERY)
    for key, request, sent_at, looked_at in sends.values_list("pk", "proposal", "sent_at", "looked_at"):
        at, decision, tool = released[request]
        yield Moment(sent_at or looked_at or at, 2 * decision + 1, "send", tool, key)


def tallied(found: Sequence[Moment]) -> Counter[str]:
    return Counter(one.kind for one in found)


def events(item_id: str, shown: Sequence[Moment]) -> list[Event]:
    def keys(*kinds: str) -> list[Any]:
        return [one.key for one in shown if one.kind in kinds]

    scanned = [one for one in shown if one.kind not in ("decision", "send")]
    receipts = Receipt.objects.select_related("started_by").defer("tool_json").in_bulk([one.key for one in scanned])
    places = Q(pk__in=[(one.key, one.position) for one in scanned if one.kind != "gap"])
    stored = StoredItem.objects.filter(places).order_by("receipt_id")
    found = dict(zip(stored.values_list("receipt_id", flat=True), items.fetch(stored), strict=True))
    decisions = Decision.objects.select_related("person").in_bulk(keys("decision"))
    related = Q(pk__in=keys("send")) | Q(proposal__in=[one.request_id for one in decisions.values()])
    sends = _sends(item_id).filter(related).exclude(state=REPLACED).in_bulk()
    send_of = {send.proposal_id: send for send in sends.values()}
    wanted = {*send_of, *(one.request_id for one in decisions.values())}
    proposals = Proposal.objects.select_related("action", "receipt").in_bulk(wanted)

    def event(moment: Moment) -> Event:
        if moment.kind == "send":
            return Event(moment, proposal=proposals[sends[moment.key].proposal_id], send=sends[moment.key])
        if moment.kind == "decision":
            request = (decision := decisions[moment.key]).request_id
            return Event(moment, proposal=proposals[request], decision=decision, send=send_of.get(request))
        item = item_document(moment.tool, found[moment.key]) if moment.kind != "gap" else None
        return Event(moment, receipts[moment.key], item)

    return list(map(event, shown))
