"""Erasing what a request that has ended holds: payloads, replies, comments and its template."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Case, Exists, F, Func, OuterRef, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Concat, Now

from approvals.evidence import request_record, send_records
from approvals.models import Decision, DecisionKind, Proposal, Request, RequestState, Send
from approvals.models.requests import UNDECIDED
from approvals.models.sends import OPEN
from approvals.proofs import hashes_of
from receipts.erasing.paths import blank, text_at
from receipts.erasing.steps import Step
from receipts.proofs import new_salt
from receipts.proofs.erasures import unpacked
from scanloop.records.erased import erased_id
from scanloop.records.jsondata import decode_stored, encode

_GIVING_A_REASON = (DecisionKind.PROPOSED, DecisionKind.EDITED)


def open_requests() -> QuerySet[Request]:
    """Those that someone may still decide, send, settle or apply."""
    unsettled = Send.objects.filter(proposal=OuterRef("pk"), state__in=OPEN)
    shown_as_an_example = Request.objects.filter(
        standing__example=OuterRef("pk"), state__in=UNDECIDED
    )
    return Request.objects.filter(
        Q(state__in=UNDECIDED)
        | Q(proposal__next_turn_at__isnull=False)
        | Q(state=RequestState.APPROVED, standing__valid_until__gt=Now())
        | Exists(unsettled)
        | Exists(shown_as_an_example)
    )


def document_of(request: Request) -> dict[str, Any]:
    """All that can be erased of it but its sends. A place's paths lead into this."""
    proposal = Proposal.objects.filter(pk=request.pk)
    return {
        "template": request.template,
        "grouping": decode_stored(request.grouping_json or "null"),
        "decisions": list(request.decisions.order_by("pk").values("comment", "item_id")),
        "delivery": proposal.values("waiting_because", "stopped_because").first(),
    }


@contextmanager
def noting_hashes(request: Request, step: Step) -> Iterator[None]:
    """For a change to anything that its hashes cover."""

    def hashes() -> dict[str, str]:
        now = Request.objects.get(pk=request.pk)
        return hashes_of(request_record(now), list(send_records(now)))

    before = hashes()
    yield
    for name, after in hashes().items():
        step.changed(name, before[name], after)


def erase(request: Request, step: Step) -> None:
    """Call it under the action's lock."""
    place = step.place
    sends = Send.objects.filter(proposal=request.pk)
    whole = sends.filter(position__in=unpacked(place.members), erased_at=None)
    named = sends.filter(position__in=unpacked(place.ids)).exclude(item_id=_erased_id())
    document = document_of(request)
    paths = [path for path in place.paths if text_at(document, path) is not None]
    count = (whole | named).count() + len(paths)
    if not count:
        return
    with noting_hashes(request, step):
        step.begin(count)
        _erase_sends(whole, step)
        named.update(item_id=_erased_id(), item_key=Func(function="gen_random_uuid"))
        blank(document, paths, step.words)
        _store(request, document)


def _erased_id() -> Concat:
    before, _, after = erased_id(0).partition("0")
    return Concat(Value(before), F("position") + 1, Value(after), output_field=TextField())


def _erase_sends(sends: QuerySet[Send], step: Step) -> None:
    def unless(blank: Q, column: str, words: str = step.words) -> Case:
        return Case(When(blank, then=F(column)), default=Value(words), output_field=TextField())

    sends.update(
        payload=unless(Q(payload=None), "payload", encode({"erased": step.words}).decode()),
        group_value=unless(Q(group_value=None), "group_value"),
        note=unless(Q(note=""), "note"),
        label=None,
        reply=None,
        erased_at=step.at,
    )


def _store(request: Request, document: dict[str, Any]) -> None:
    reason = request.reason
    decisions = request.decisions.order_by("pk")
    for decision, texts in zip(decisions, document["decisions"], strict=True):
        if texts != {"comment": decision.comment, "item_id": decision.item_id}:
            Decision.objects.filter(pk=decision.pk).update(**texts, salt=new_salt())
        if decision.kind in _GIVING_A_REASON:
            reason = texts["comment"]
    Request.objects.filter(pk=request.pk).update(
        template_json=encode(document["template"]).decode(),
        grouping_json=encode(document["grouping"]).decode() if document["grouping"] else "",
        reason=reason,
        salt=new_salt(),
    )
    if document["delivery"]:
        Proposal.objects.filter(pk=request.pk).update(**document["delivery"])
