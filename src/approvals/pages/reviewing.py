"""The page of a proposal or standing approval: what is asked, the verdict, and the delivery."""

import uuid
from collections import Counter
from typing import Any, NamedTuple

from django import forms
from django.db.models import Q
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from approvals import interventions, proposals, reviews, standings
from approvals.drafts import count_repeats, left_undone
from approvals.listing import with_status
from approvals.models import Proposal, Request, SendState, Standing
from approvals.models.sends import STATES, SendQuerySet
from approvals.pages.message_rows import message_rows
from approvals.pages.wording import NOT_GONE
from approvals.rights import is_reviewer_for
from receipts.exports.items import how_it_went
from receipts.exports.lists import export_listing
from scanbase.actors import Actor
from scanbase.tables.table import Columns, table_of
from scanbase.web.forms import Form, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import Lines
from scanloop.errors import Refusal
from scanloop.records.jsondata import encode, readable

_MORE_COLUMNS: Columns = {
    "key": "message_key",
    "group": "group_value",
    "reply": lambda send: encode(send.reply).decode() if send.reply else None,
}


class VerdictForm(Form):
    """Every button of the page posts this. The services say which fields their step needs."""

    comment = Lines(
        label="Comment",
        help_text="It stays in the history as your reason.",
        required=False,
        widget=forms.Textarea({"rows": 2, "hx-preserve": "true"}),
    )
    acknowledged = forms.BooleanField(
        label="I have seen that the scan is incomplete", required=False
    )


class _Tab(NamedTuple):
    state: str
    title: str
    items: int
    url: str


def review(request: HttpRequest, request_id: uuid.UUID) -> HttpResponseBase:
    def load() -> Proposal | Standing:
        return get_object_or_404(Request.objects.visible_to(request.user), pk=request_id).specific

    asked = load()
    form = VerdictForm(posted(request))
    if isinstance(asked, Proposal):
        listing = Listing(request, "items")
        if listing.exporting:
            return _exported(listing, asked)
    if form.is_valid():
        with form.showing_refusals():
            _carry_out(Actor.of(request), asked, request.POST, form.cleaned_data)
            if "do" in request.POST:
                return redirect(asked)
        # After a strike or a refusal, the page comes back with the comment as it was typed.
        asked = load()
    mine = asked.proposer_id == request.user.pk
    approvals = list(asked.approvals())
    reviewer = is_reviewer_for(request.user, asked)
    context = {
        "asked": asked,
        "action": asked.action_version.definition,
        "mine": mine,
        "reviews": reviewer and not mine,
        "may_stop": reviewer or mine,
        "approvals": approvals,
        "has_approved": any(approval.person_id == request.user.pk for approval in approvals),
        "history": Listing(request, "history").page(asked.history().reverse()),
    }
    if isinstance(asked, Standing):
        return show(
            request, "approvals/standing.html", form, **context, **_standing_parts(request, asked)
        )
    parts = _proposal_parts(request, asked)
    watching = request.headers.get("X-Watching")
    # A poll names how many unknown outcomes its page shows.
    # More than the progress changes with those, and at the end.
    only_progress = asked.next_turn_at and watching == str(parts["counts"][SendState.UNKNOWN])
    response = show(
        request, "approvals/proposal.html", form, **context, **parts, only_progress=only_progress
    )
    if watching and not only_progress:
        response["HX-Retarget"] = response["HX-Reselect"] = "#review"
    return response


def _carry_out(actor: Actor, asked: Proposal | Standing, data: Any, given: dict[str, Any]) -> None:
    seen = data.get("seen", "")
    comment = given["comment"]
    match asked, data.get("do"):
        case _, "approve":
            reviews.approve(actor, asked, seen, comment, gaps_acknowledged=given["acknowledged"])
        case _, "reject":
            reviews.reject(actor, asked, seen, comment)
        case _, "withdraw":
            proposals.withdraw(actor, asked, comment)
        case Standing() as standing, "revoke":
            standings.revoke(actor, standing, comment)
        case Proposal() as proposal, "send_back":
            reviews.send_back(actor, proposal, seen, comment)
        case Proposal() as proposal, "stop":
            interventions.stop(actor, proposal, comment)
        case Proposal() as proposal, ("arrived" | "not_arrived" | "resent") as finding:
            interventions.settle(
                actor, proposal, _send_ids(data.getlist("unknown")), finding, comment
            )
        case Proposal() as proposal, None if "strike" in data or "restore" in data:
            [send_id] = _send_ids([data.get("strike", data.get("restore"))])
            reviews.strike(actor, proposal, seen, send_id, undo="strike" not in data)
        case _:
            raise Refusal("Choose one of the buttons.")


def _send_ids(texts: list[str]) -> list[uuid.UUID]:
    try:
        found = list(map(uuid.UUID, texts))
        if found:
            return found
    except ValueError:
        pass
    raise Refusal("Tick at least one item.")


def _chosen(listing: Listing, proposal: Proposal) -> tuple[SendQuerySet, str | None]:
    """Its items as the list has them, and the state that they are narrowed to."""
    state = listing.parameter("state") if listing.parameter("state") in STATES else None
    sends = proposal.sends.filter(state=state) if state else proposal.sends.current()
    return sends.order_by("position"), state


def _holding(search: str) -> Q:
    if not search:
        return Q()
    return Q(item_id__icontains=search) | Q(label__icontains=search) | Q(payload__icontains=search)


def _exported(listing: Listing, proposal: Proposal) -> HttpResponseBase:
    sends, state = _chosen(listing, proposal)
    sends = sends.filter(_holding(listing.search))
    columns = {
        key: key for key in ("item_id", "label", "state", "note", "attempts", "sent_at", "payload")
    }
    name = f"{proposal.action.name} sends"
    standing = how_it_went(proposal.receipt)
    return export_listing(
        listing,
        table_of(name, sends, {**columns, **_MORE_COLUMNS}, proposal.subject, **standing),
        state=state,
    )


def _proposal_parts(request: HttpRequest, proposal: Proposal) -> dict[str, Any]:
    listing = Listing(request, "items")
    counts = proposal.counts()
    sends, state = _chosen(listing, proposal)
    messages = sends.messages()
    if listing.search:
        found = sends.filter(_holding(listing.search))
        messages = messages.filter(Q(pk__in=found.values("pk")) | Q(pk__in=found.values("lead")))
    paged = listing.page(messages)
    under_way = counts[SendState.QUEUED] + counts[SendState.SENDING]
    unknown = proposal.sends.messages().filter(state=SendState.UNKNOWN).order_by("position")
    return {
        "receipt": proposal.receipt,
        "earlier_matches": proposal.receipt.combined.matched - proposal.results.counts.matched,
        "counts": {name: counts[name] for name in STATES},
        "progress": round(100 * (1 - under_way / max(1, counts.total()))),
        "repeats": count_repeats(request.user, proposal) if proposal.undecided else 0,
        "paged": paged,
        "rows": message_rows(request.user, proposal, list(paged.page)),
        "message_count": _message_count(proposal),
        "undone": _undone(proposal, counts),
        "state": state,
        "every_state": listing.url(state=None, page=None),
        "states": [
            _Tab(name, STATES[name], counts[name], listing.url(state=name, page=None))
            for name in STATES
            if counts[name]
        ],
        "unknown": unknown[:100] if counts[SendState.UNKNOWN] else [],
    }


def _message_count(proposal: Proposal) -> int | None:
    if not proposal.grouping_json:
        return None
    messages = proposal.sends.current().messages().exclude(payload=None)
    return messages.exclude(state=SendState.STRUCK).count()


def _undone(proposal: Proposal, counts: Counter[str]) -> list[tuple[str, str, int]]:
    """For each state from which some could be proposed again: its name, words and count."""
    if proposal.undecided or proposal.next_turn_at:
        return []
    return [
        (state, words, left_undone(proposal.sends.filter(state=state)).count())
        for state, words in NOT_GONE.items()
        if counts[state]
    ]


def _standing_parts(request: HttpRequest, standing: Standing) -> dict[str, Any]:
    example = standing.example
    unchanged = (
        example.template_json == standing.template_json
        and example.grouping_json == standing.grouping_json
        and example.action_version_id == standing.action_version_id
    )
    samples = example.sends.current().messages().exclude(payload=None).order_by("position")
    covered = with_status(Request.objects.filter(covered_by=standing))
    return {
        "contract": standing.contract_version.definition,
        "template_text": readable(standing.template_json.encode()),
        "samples": samples[:3] if unchanged else [],
        "paged": Listing(request, "covered").page(covered, per_page=10),
    }
