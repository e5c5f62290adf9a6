"""An operator's pages: choosing an action, writing a proposal, asking for a standing approval."""

import uuid
from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from approvals import proposals, standings
from approvals.drafts import (
    MAX_ITEMS,
    Choice,
    Composer,
    choose,
    kept_positions,
    last_proposal,
    matches_of,
    open_elsewhere,
    struck_before,
    went_before,
)
from approvals.models import Proposal, RegisteredAction, Request, Send
from approvals.pages.actions import find_action
from approvals.pages.picking import Picks
from approvals.pages.proposal_form import ProposalForm, StandingForm
from approvals.placeholders import names_for
from approvals.rights import require_own
from receipts.models import Receipt
from receipts.proofs import sha256
from receipts.results import Results
from receipts.views import find_receipt
from scanbase.actors import Actor
from scanbase.web.forms import go_to, posted, show, show_long_form
from scanloop.errors import Refusal
from scanloop.records.outcomes import Matched

PER_PAGE = 25


def _find(request: HttpRequest, proposal_id: uuid.UUID) -> Proposal:
    return get_object_or_404(Proposal.objects.visible_to(request.user), pk=proposal_id)


def choose_action(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponse:
    Actor.of(request).require("approvals.propose")
    context = {
        "receipt": find_receipt(request, receipt_id),
        "actions": RegisteredAction.objects.visible_to(request.user)
        .with_current()
        .order_by("name"),
    }
    return render(request, "approvals/choose_action.html", context)


def propose(request: HttpRequest, receipt_id: uuid.UUID, name: str) -> HttpResponse:
    Actor.of(request).require("approvals.propose")
    receipt = find_receipt(request, receipt_id)
    action = find_action(request, name)
    return _Editor(request, receipt, action, editing=None).respond()


def edit(request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
    proposal = _find(request, request_id)
    require_own(request.user, proposal)
    if not proposal.undecided:
        messages.error(request, "It has been decided, so it cannot be edited.")
        return go_to(request, proposal.get_absolute_url())
    return _Editor(request, proposal.receipt, proposal.action, proposal).respond()


class _Editor:
    """One form holds the payload, the ticks and the preview. Each of its buttons posts it whole."""

    def __init__(
        self,
        request: HttpRequest,
        receipt: Receipt,
        action: RegisteredAction,
        editing: Proposal | None,
    ):
        self.request = request
        self.receipt = receipt
        self.action = action
        self.editing = editing
        self.results = editing.results if editing else Results(receipt)
        contract = receipt.run.contract_version.contract_id
        model = editing or last_proposal(request.user, action.pk, contract)
        self.form = ProposalForm(
            posted(request),
            action.current.definition,
            editing.reason if editing else "",
            model.template if model else None,
        )
        self.form.initial["based_on"] = editing.revision if editing else None
        self.picks = self._picks()
        self.obstacle: str | None = None

    def _picks(self) -> Picks:
        if self.request.method == "POST":
            searched = self.request.POST.get("searched", "").replace("\0", "")
            found = (number for number, _ in self._matches(searched)) if searched else None
            return Picks.posted(self.request.POST, found)
        if self.editing:
            return Picks(every=False, others=set(kept_positions(self.editing)))
        return Picks()

    def respond(self) -> HttpResponse:
        form = self.form
        if not form.is_bound:
            return self._show(self._first_preview())
        submitting = "submit" in self.request.POST
        template = form.template()
        if not submitting:
            form.errors.pop("reason", None)
        composer = None
        if template is not None:
            with form.showing_refusals():
                composer = Composer(self.receipt, self.action.current, template)
                if submitting and not form.errors:
                    return self._submit(composer)
        return self._show(composer)

    def _show(self, composer: Composer | None) -> HttpResponse:
        context = {
            "receipt": self.receipt,
            "registered": self.action,
            "editing": self.editing,
            **self._rows(composer),
            **self._tally(composer),
            "obstacle": self.obstacle,
            "names": names_for(self.receipt.judge),
            "matched": self.results.counts.matched,
            "previewed": composer and _mark(composer),
        }
        return show_long_form(self.request, "approvals/propose.html", self.form, **context)

    def _first_preview(self) -> Composer | None:
        template = self.form.payload_form.initial_template()
        try:
            return Composer(self.receipt, self.action.current, template)
        except Refusal as refusal:
            about_the_action = (message for key, message in refusal.problems if key == "action")
            self.obstacle = next(about_the_action, None)
            return None

    def _matches(self, search: str = "") -> Iterator[tuple[int, str]]:
        yield from self.results.numbered_ids(self.results.select(outcome="matched", search=search))

    def _chosen(self) -> Choice:
        ticked = [item_id for number, item_id in self._matches() if number in self.picks]
        return choose(self.action.pk, ticked, self.editing)

    def _submit(self, composer: Composer) -> HttpResponse:
        previewed = self.request.POST.get("previewed")
        if previewed != _mark(composer):
            why = "have changed since you saw them" if previewed else "are now shown"
            raise Refusal(f"The payloads {why}. Check them below, then submit.")
        actor = Actor.of(self.request)
        given = self.form.cleaned_data
        details = (given["reason"], composer.template, self._chosen().free)
        if self.editing:
            proposal = proposals.edit(actor, self.editing, *details, based_on=given["based_on"])
        else:
            proposal = proposals.propose(actor, self.receipt, self.action, *details, chain=True)
        return go_to(self.request, proposal.get_absolute_url())

    def _rows(self, composer: Composer | None) -> dict[str, Any]:
        data = self.request.POST
        search = data.get("search", "").replace("\0", "").strip()
        number = data.get("go") or (data.get("page") if search == data.get("searched") else 1)
        found = self.results.select(outcome="matched", search=search)
        page: Any = Paginator(found, PER_PAGE).get_page(number)
        shown = [item for item in self.results.fetch(page.object_list) if isinstance(item, Matched)]
        blank = [
            Send(position=item.position, item_id=item.item_id, label=item.label) for item in shown
        ]
        sends = composer.draft(shown) if composer else blank
        ids = [item.item_id for item in shown]
        user = self.request.user
        taken = open_elsewhere(self.action.pk, ids, self.editing)
        went = went_before(user, self.action.pk, ids)
        struck = struck_before(user, self.action.pk, ids)
        visible = Request.objects.visible_to(user).filter(
            pk__in={send.proposal_id for send in taken.values()}
        )
        rows = [
            {
                "send": send,
                "evidence": item.evidence,
                "ticked": item.position in self.picks,
                "taken": taken.get(item.item_id),
                "went": went.get(item.item_id),
                "struck": struck.get(item.item_id),
            }
            for item, send in zip(shown, sends, strict=True)
        ]
        return {
            "rows": rows,
            "linked": set(visible.values_list("pk", flat=True)),
            "page": page,
            "search": search,
            "picks": self.picks,
        }

    def _tally(self, composer: Composer | None) -> dict[str, int]:
        chosen, left_out = self._chosen()
        counts = {
            "chosen": len(chosen),
            "left_out": len(left_out),
            "repeats": len(went_before(self.request.user, self.action.pk, chosen)),
        }
        if composer and 0 < len(chosen) <= MAX_ITEMS:
            counts["held"] = composer.count_held(matches_of(self.results, chosen))
        return counts


def _mark(composer: Composer) -> str:
    return sha256(f"{composer.version.pk} {composer.template_json}")


def ask_standing(request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("approvals.propose")
    example = _find(request, request_id)
    form = StandingForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            return redirect(standings.ask(actor, example, **form.cleaned_data))
    return show(request, "approvals/ask_standing.html", form, example=example)
