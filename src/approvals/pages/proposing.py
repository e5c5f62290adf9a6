"""An operator's pages: choosing an action, writing a proposal, asking for a standing approval."""

import uuid

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from approvals import standings
from approvals.drafts import (
    last_proposal,
    left_undone,
)
from approvals.models import Proposal, RegisteredAction
from approvals.pages.actions import find_action
from approvals.pages.editor import Editor
from approvals.pages.proposal_form import StandingForm
from approvals.pages.wording import NOT_GONE
from approvals.rights import require_own
from receipts.browsing.addresses import selection_in
from receipts.browsing.selections import Selection
from receipts.results import Results
from receipts.views import find_receipt
from scanbase.actors import Actor
from scanbase.web.forms import flashing_refusals, go_to, posted, show
from scanbase.web.paging import Listing
from scanloop.errors import Refusal
from scans.findings.lists import last_receipts


def _find(request: HttpRequest, proposal_id: uuid.UUID) -> Proposal:
    return get_object_or_404(Proposal.objects.visible_to(request.user), pk=proposal_id)


def choose_action(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponse:
    Actor.of(request).require("approvals.propose")
    receipt = find_receipt(request, receipt_id)
    actions = RegisteredAction.objects.visible_to(request.user).in_use()
    with flashing_refusals(request):
        receipt.run.require_in_use()
        context = {
            "receipt": receipt,
            "selection": _in_address(request, Results(receipt)),
            "actions": actions.with_current().order_by("name"),
        }
        return render(request, "approvals/choose_action.html", context)
    return redirect(receipt)


def _in_address(request: HttpRequest, results: Results) -> Selection:
    return selection_in(Listing(request, "matched"), results)


def propose(request: HttpRequest, receipt_id: uuid.UUID, name: str) -> HttpResponse:
    """For the matches that the receipt's table showed, which may be all."""
    Actor.of(request).require("approvals.propose")
    receipt = find_receipt(request, receipt_id)
    action = find_action(request, name)
    model = last_proposal(request.user, action.pk, receipt.run.contract_version.contract_id)
    with flashing_refusals(request):
        action.require_in_use()
        return Editor(request, _in_address(request, Results(receipt)), action, model).respond()
    return go_to(request, receipt.get_absolute_url())


def again(request: HttpRequest, request_id: uuid.UUID, state: str) -> HttpResponse:
    """For only those items of an earlier proposal that ended in this state."""
    Actor.of(request).require("approvals.propose")
    earlier = _find(request, request_id)
    if state not in NOT_GONE:
        raise Http404
    undone = left_undone(earlier.sends.filter(state=state))
    results = _newest_results(earlier)
    still = results.select(outcome="matched").filter(item_id__in=undone.values("item_id"))
    selection = Selection(
        results, "matched", rows=[number for number, _ in results.numbered_ids(still)]
    )
    with flashing_refusals(request):
        earlier.action.require_in_use()
        if not selection.rows:
            raise Refusal(
                "None of those is left. Each no longer matches, or is in a later proposal."
            )
        return Editor(request, selection, earlier.action, earlier, again=NOT_GONE[state]).respond()
    return go_to(request, earlier.get_absolute_url())


def _newest_results(earlier: Proposal) -> Results:
    """An item that has changed would only be held again, with the values of the earlier scan."""
    receipt = earlier.receipt
    newest = last_receipts(receipt.run.contract_version.contract).get(receipt.parameters_key)
    is_newer = newest and newest.pk > receipt.pk and not newest.as_of_given
    if newest and is_newer and newest.tool_name == receipt.tool_name:
        return Results(newest)
    return earlier.results


def edit(request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
    proposal = _find(request, request_id)
    require_own(request.user, proposal)
    if not proposal.undecided:
        messages.error(request, "It has been decided, so it cannot be edited.")
        return go_to(request, proposal.get_absolute_url())
    with flashing_refusals(request):
        proposal.action.require_in_use()
        matches = Selection(proposal.results, "matched")
        return Editor(request, matches, proposal.action, proposal, editing=True).respond()
    return go_to(request, proposal.get_absolute_url())


def ask_standing(request: HttpRequest, request_id: uuid.UUID) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("approvals.propose")
    example = _find(request, request_id)
    form = StandingForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            return redirect(standings.ask(actor, example, **form.cleaned_data))
    return show(request, "approvals/ask_standing.html", form, example=example)
