"""Proposals and standing approvals: their payloads, replies, comments and templates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals import erasing, gate
from approvals.models import Decision, Proposal, Request, RequestState, Send, Standing
from approvals.models.requests import UNDECIDED
from approvals.models.sends import key_of
from receipts.erasing.paths import text_at, texts_in
from receipts.erasing.steps import Step
from receipts.models import Receipt
from receipts.proofs.erasures import REQUEST, Path, Place, packed, unpacked
from scanbase.actors import WORKER
from scanledger.erasure.copies.base import Copy, Found, Kept, held_by
from scanledger.erasure.known import Record
from scanledger.erasure.search import Search
from scanloop.records.jsondata import encode
from scans.models import Hold

_IN_SENDS = ("item_id", "label", "payload", "group_value", "note", "reply")
_IN_REQUESTS = (
    "template_json",
    "grouping_json",
    "proposal__waiting_because",
    "proposal__stopped_because",
)


def receipt_of(request: Request) -> Receipt:
    specific = request.specific
    return (specific if isinstance(specific, Proposal) else specific.example).receipt


class RequestCopy(Copy):
    kind = REQUEST
    title = "Payloads, replies and comments of a proposal"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.request = Request.objects.get(pk=self.key)

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        sends = _sends_holding(search)
        commented = Decision.objects.filter(search.texts.may_be_in("comment")).values("request")
        near = Q(pk__in=list(sends)) | Q(pk__in=commented) | search.texts.may_be_in(*_IN_REQUESTS)
        for request in Request.objects.filter(near).select_related("tool").order_by("created_at"):
            tool = request.tool.name
            theirs = sends.get(request.pk, [])
            ids = {one.position for one in theirs if search.erases_id(tool, one.item_id)}
            # A message lists each item of its group.
            whole = {(one.lead or one).position for one in theirs if not one.erased_at}
            whole |= {one.position for one in theirs if not one.erased_at} | ids
            paths = list(_paths(request, search))
            if whole or paths:
                place = Place(cls.kind, request.subject, "", packed(whole), packed(ids), paths)
                yield Found(place, request.tool_names)

    @classmethod
    def whole(cls, request: Request) -> Found:
        """Every payload and comment. A template is no record's, and stays."""
        sends = Send.objects.filter(proposal=request.pk, erased_at=None)
        numbers = range(request.decisions.count())
        paths: list[Path] = [["decisions", number, "comment"] for number in numbers]
        members = packed(sends.values_list("position", flat=True))
        return Found(Place(cls.kind, request.subject, members=members, paths=paths))

    def lock(self) -> None:
        gate.lock_action(self.request.action_id)
        self.request = Request.objects.get(pk=self.key)

    def claims(self) -> Iterator[Kept]:
        yield from held_by(Hold.objects.over_receipt(receipt_of(self.request)))
        if erasing.open_requests().filter(pk=self.key).exists():
            yield Kept("It is still open.")

    def end_claims(self) -> None:
        if self.request.state in UNDECIDED:
            why = "It had ended before its values were erased."
            gate.close(WORKER, self.request, RequestState.EXPIRED, why)

    def erase(self, step: Step) -> None:
        erasing.erase(self.request, step)

    def contents(self) -> Iterator[str]:
        sends = Send.objects.filter(proposal=self.key, position__in=unpacked(self.place.members))
        yield from (encode(one).decode() for one in sends.values(*_IN_SENDS, "state"))
        document = erasing.document_of(self.request)
        yield from filter(None, (text_at(document, path) for path in self.place.paths))


def _sends_holding(search: Search) -> dict[UUID, list[Send]]:
    keys = [key_of(one.item_id) for one in search.records]
    near = Q(item_key__in=keys) | search.texts.may_be_in(*_IN_SENDS)
    found = defaultdict(list)
    for send in Send.objects.filter(near).select_related("proposal__tool", "lead").iterator(200):
        proposal = send.proposal
        texts = (
            send.label,
            send.payload,
            send.group_value,
            send.note,
            *(send.reply or {}).values(),
        )
        if (
            Record(proposal.tool.name, send.item_id) in search.records
            or search.terms_for(proposal.tool_names).are_in(*texts)
            or search.values.are_in(send.item_id)
        ):
            found[proposal.pk].append(send)
    return found


def _paths(request: Request, search: Search) -> Iterator[Path]:
    document = erasing.document_of(request)
    tool = request.tool.name
    terms = search.terms_for(request.tool_names)
    wanted: list[Path] = [
        path
        for path, text in texts_in(document)
        if path[-1] != "item_id" and path != ["grouping", "by"] and terms.are_in(text)
    ]
    decisions: list[dict[str, Any]] = document["decisions"]
    for number, decision in enumerate(decisions):
        item_id = decision["item_id"]
        if item_id and Record(tool, item_id) in search.records:
            wanted.append(["decisions", number, "comment"])
        if item_id and search.erases_id(tool, item_id):
            wanted.append(["decisions", number, "item_id"])
    unique = map(list, dict.fromkeys(map(tuple, wanted)))
    return (path for path in unique if text_at(document, path))


@contextmanager
def following(standings: QuerySet[Standing], step: Step) -> Iterator[list[Step]]:
    """A standing approval's hash covers its contract and its parameters.

    It gives a step for each whose hash the change inside has moved.
    """
    steps: list[Step] = []
    pairs = [(one, Step(Place(RequestCopy.kind, one.subject), step.authority)) for one in standings]
    with ExitStack() as stack:
        for standing, its_step in pairs:
            stack.enter_context(erasing.noting_hashes(standing, its_step))
        yield steps
    steps += _begun(its_step for _, its_step in pairs if its_step.changes)


def _begun(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        step.begin(0)
        yield step
