"""All that has happened to one ID."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, compress
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Count, F, Max, Q, QuerySet

from approvals.models import Decision, DecisionKind, Proposal, Request, Send, SendState
from approvals.models.sends import REPLACED, key_of
from receipts import items
from receipts.models import Item as StoredItem
from receipts.models import Receipt
from scanbase.audiences import readable
from scanloop.contracts.contract import OWN
from scanloop.records.outcomes import item_document, record_document

_DELIVERY = (
    SendState.QUEUED,
    SendState.SENDING,
    SendState.SENT,
    SendState.UNKNOWN,
    SendState.FAILED,
    SendState.HELD,
)
_RELEASING = (
    DecisionKind.PROPOSED,
    DecisionKind.EDITED,
    DecisionKind.APPROVED,
    DecisionKind.COVERED,
    DecisionKind.STOPPED,
    DecisionKind.RESENT,
)
_APPROVING = (DecisionKind.APPROVED, DecisionKind.COVERED)


class Moment(NamedTuple):
    """Enough to sort and count by. A page reads the rest only for the moments that it shows."""

    at: datetime
    order: int  # Among those of the same time.
    kind: str  # An outcome, or `gap`, `related`, `decision` or `send`.
    tool: str
    key: Any


@dataclass(frozen=True)
class Event:
    moment: Moment
    receipt: Receipt | None = None
    item: dict[str, Any] | None = None
    list_name: str = ""  # If the receipt read it as a related record, and did not judge it.
    proposal: Proposal | None = None
    decision: Decision | None = None
    # With a decision, how the item last stood in that proposal. None if an edit removed it.
    send: Send | None = None
    # The names of those whose approval still counts, by request.
    approvers_of: Mapping[UUID, list[str]] = field(default_factory=dict)

    @property
    def standing(self) -> Request | None:
        """The standing approval that a decision applied, or that released a send."""
        if self.proposal is None:
            return None
        if self.decision:
            applied_one = self.decision.kind == DecisionKind.COVERED
            return self.proposal.covered_by if applied_one else None
        return self.proposal.covered_by if self._was_released else None

    @property
    def approvers(self) -> list[str]:
        """Who approved that standing approval, or else the proposal that released a send."""
        request = self.standing
        if request is None and self.decision is None and self._was_released:
            request = self.proposal
        if request is None:
            return []
        return self.approvers_of.get(request.pk, [])

    @property
    def _was_released(self) -> bool:
        if self.send is None or self.proposal is None or self.proposal.undecided:
            return False
        return self.send.was_put_forward(self.proposal)

    @property
    def aside(self) -> str:
        """Why an approval is not one of this item."""
        if not (self.decision and self.proposal and self.decision.kind in _APPROVING):
            return ""
        if self.decision.hash != self.proposal.hash:
            return "Voided by a later edit"
        if self.send is None:
            return "Not for this item, which an edit had removed"
        if self.send.state == SendState.STRUCK:
            return "Not for this item, which was struck"
        return (
            ""
            if self.send.was_put_forward(self.proposal)
            else "Not for this item, which was held back"
        )


class Timeline:
    """Newest first, and sliced like a list.

    An ID can be on every receipt, so scans are counted in the database.
    """

    def __init__(
        self, user: Any, item_id: str, tool: str, period: tuple[datetime, datetime]
    ) -> None:
        receipts = Receipt.objects.visible_to(user).filter(Q(tool_name=tool) if tool else Q())
        holdings = items.holders(item_id)
        sealed = Q(receipt__sealed_at__isnull=False, receipt__side_of=None)
        if tool:
            sealed &= Q(receipt__tool_name=tool)
        scans = [
            readable(holding.filter(sealed), user, "receipt__tool_name", "receipt__origins")
            for holding in holdings
        ]
        inside = Q(receipt__sealed_at__gte=period[0], receipt__sealed_at__lt=period[1])
        counts = {"all": Count("*"), "some": Count("receipt", filter=inside)}
        counted = [
            list(some.values_list("receipt__tool_name", "outcome").annotate(**counts))
            for some in scans
        ]
        groups = list(chain.from_iterable(counted))
        # A list that was cut short may have been meant to hold it. A retry only inherits that.
        gaps = receipts.filter(
            tool_name__in={tool, *(group[0] for group in groups)}, retry_of=None
        ).exclude(gaps=[])
        for holding in holdings:
            gaps = gaps.exclude(pk__in=holding.values("receipt"))
        rows = gaps.values_list("sealed_at", "tool_name", "pk")
        others = [Moment(at, 0, "gap", name, key) for at, name, key in rows if at]
        as_related = list(_as_related(user, item_id))
        anywhere = [*as_related, *_of_proposals(user, item_id)]
        others += [one for one in anywhere if tool in ("", one.tool)]

        self.was_ever_listed = bool(groups or as_related)
        self._scans = [_newest_first(some.filter(inside)) for some in compress(scans, counted)]
        self._others = [one for one in others if period[0] <= one.at < period[1]]
        self.counts = Counter(one.kind for one in self._others)
        for _, outcome, _, count in groups:
            self.counts[outcome] += count
        self.tools = sorted(
            {group[0] for group in groups if group[3]} | {one.tool for one in self._others}
        )
        self.elsewhen = sum(group[2] for group in groups) + len(others) - len(self)

    def __len__(self) -> int:
        return self.counts.total()

    def __getitem__(self, part: slice) -> list[Moment]:
        newest = (row for some in self._scans for row in some[: part.stop])
        found = [*(Moment(at, 0, *rest) for *rest, at in newest), *self._others]
        return sorted(found, key=lambda one: one[:2], reverse=True)[part]


def _newest_first(scans: QuerySet[Any]) -> Any:
    """Sorting by an aggregate makes the planner start from the ID.

    By the column itself, it walks the newest receipts whole, however large they are.
    """
    rows = scans.values_list("outcome", "receipt__tool_name", "receipt_id")
    return rows.annotate(at=Max("receipt__sealed_at")).order_by("-at")


def _as_related(user: Any, item_id: str) -> Iterator[Moment]:
    """Its key is that of the side that holds the record."""
    records = (
        StoredItem.objects.with_id(item_id)
        .filter(receipt__side_of__in=Receipt.objects.visible_to(user))
        .exclude(receipt__side_name=OWN)
    )
    columns = ("receipt__side_of__sealed_at", "receipt__tool_name", "receipt_id")
    for at, tool, side in records.values_list(*columns):
        yield Moment(at, 0, "related", tool, side)


def _sends(item_id: str) -> Any:
    return Send.objects.filter(item_key=key_of(item_id), item_id=item_id)


def _of_proposals(user: Any, item_id: str) -> Iterator[Moment]:
    requests = Request.objects.visible_to(user).filter(pk__in=_sends(item_id).values("proposal"))
    decisions = Decision.objects.filter(
        Q(item_id=None) | Q(item_id=item_id), request__in=requests
    ).order_by("pk")
    released = {}
    for at, key, kind, request, tool in decisions.values_list(
        "at", "pk", "kind", "request", "request__tool__name"
    ):
        if kind in _RELEASING:
            released[request] = (at, key, tool)
        yield Moment(at, 2 * key, "decision", tool, key)
    sends = _sends(item_id).filter(proposal__in=list(released), state__in=_DELIVERY)
    for key, request, sent_at, looked_at in sends.values_list(
        "pk", "proposal", "sent_at", "looked_at"
    ):
        at, decision, tool = released[request]
        yield Moment(sent_at or looked_at or at, 2 * decision + 1, "send", tool, key)


def _approvers_of(proposals: Iterable[Proposal]) -> dict[UUID, list[str]]:
    """For these proposals, and for the standing approvals that covered them."""
    keys = {key for one in proposals for key in (one.pk, one.covered_by_id) if key}
    approvals = Decision.objects.filter(
        request__in=keys, kind=DecisionKind.APPROVED, hash=F("request__hash")
    )
    names: dict[UUID, list[str]] = {}
    for request, name in approvals.order_by("pk").values_list("request", "person__username"):
        names.setdefault(request, []).append(name)
    return names


def events(item_id: str, shown: Sequence[Moment]) -> list[Event]:
    def keys(*kinds: str) -> list[Any]:
        return [one.key for one in shown if one.kind in kinds]

    scanned = [one for one in shown if one.kind not in ("decision", "send")]
    receipts = (
        Receipt.with_sides.select_related("started_by", "side_of")
        .defer("tool_json")
        .in_bulk([one.key for one in scanned])
    )
    found = items.with_id(item_id, [one.key for one in scanned if one.kind != "gap"])
    decisions = Decision.objects.select_related("person").in_bulk(keys("decision"))
    related = Q(pk__in=keys("send")) | Q(
        proposal__in=[one.request_id for one in decisions.values()]
    )
    sends = _sends(item_id).filter(related).exclude(state=REPLACED).in_bulk()
    send_of = {send.proposal_id: send for send in sends.values()}
    wanted = {*send_of, *(one.request_id for one in decisions.values())}
    proposals = Proposal.objects.select_related("action", "receipt", "covered_by").in_bulk(wanted)
    approvers_of = _approvers_of(proposals.values())

    def event(moment: Moment) -> Event:
        if moment.kind == "send":
            send = sends[moment.key]
            proposal = proposals[send.proposal_id]
            return Event(moment, proposal=proposal, send=send, approvers_of=approvers_of)
        if moment.kind == "decision":
            decision = decisions[moment.key]
            request = decision.request_id
            return Event(
                moment,
                proposal=proposals[request],
                decision=decision,
                send=send_of.get(request),
                approvers_of=approvers_of,
            )
        if moment.kind == "related":
            side = receipts[moment.key]
            record = record_document(moment.tool, found[moment.key])
            return Event(moment, side.side_of, record, list_name=side.side_name)
        if moment.key not in found:
            return Event(moment, receipts[moment.key])
        stored = found[moment.key]
        item = item_document(moment.tool, stored) | {"position": stored.position}
        return Event(moment, receipts[moment.key], item)

    return list(map(event, shown))
