"""The pages of findings: everyone's, a contract's, those of some matches, and one."""

import uuid

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from receipts.browsing.addresses import selection_in
from receipts.exports.items import how_it_went
from receipts.results import Results
from receipts.tables import value_rows
from receipts.views import find_item, find_receipt
from scanbase.actors import Actor
from scanbase.web.forms import flashing_refusals, posted, show
from scanbase.web.paging import Listing
from scanloop.records.outcomes import item_document
from scans.findings import lists
from scans.findings.words import phrase
from scans.models import Finding
from scans.pages.contracts import find_contract
from scans.pages.finding_lists import FindingList
from scans.pages.triage_form import TriageForm

_NO_VALUES = "none"  # For the runs from before the contract had parameters.
_NEVER_RUN = {"scan": "incomplete", "scan_result": "It has not run."}


def index(request: HttpRequest) -> HttpResponseBase:
    found = FindingList(request, lists.in_use_by(request.user))
    return found.respond("findings/index.html", "findings", "", {}, of_many=True)


def of_contract(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponseBase:
    saved = find_contract(request, contract_id)
    listing = Listing(request)
    last_receipts = lists.last_receipts(saved)
    values = listing.parameter("values") or None
    if values == _NO_VALUES:
        values = ""
    if values not in last_receipts:
        values = next(iter(last_receipts), "")
    last = last_receipts.get(values)
    other_values = [
        (receipt, listing.url(values=key or _NO_VALUES, page=None))
        for key, receipt in last_receipts.items()
        if key != values
    ]
    return FindingList(request, saved.findings.filter(parameters_key=values)).respond(
        "contracts/findings.html",
        f"{saved.name[:40]} matches",
        saved.subject,
        how_it_went(last) if last else _NEVER_RUN,
        saved=saved,
        last=last,
        other_values=other_values,
    )


def of_matches(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponseBase:
    """Those of the matches that the receipt's table showed, or that were ticked there."""
    receipt = find_receipt(request, receipt_id)
    saved = find_contract(request, receipt.run.contract_version.contract_id)
    with flashing_refusals(request):
        selection = selection_in(Listing(request, "matched"), Results(receipt))
        ids = selection.items.order_by().values("item_id")
        among = lists.of_receipt(receipt).filter(item_id__in=ids)
        return FindingList(request, among, are_chosen=True).respond(
            "findings/of_matches.html",
            f"{saved.name[:40]} matches",
            saved.subject,
            how_it_went(receipt),
            saved=saved,
            receipt=receipt,
            selection=selection,
            all_ticked=True,
        )
    return redirect(receipt)


def detail(request: HttpRequest, finding_id: int) -> HttpResponse:
    found = Finding.objects.visible_to(request.user).filter(pk=finding_id)
    finding = get_object_or_404(found)
    form = TriageForm(posted(request), finding)
    form.initial["seen"] = finding.acceptance_id
    if form.is_valid():
        with form.showing_refusals():
            messages.success(request, form.carry_out(Actor.of(request), found))
            return redirect(finding)
    receipt = finding.receipt
    item = item_document(receipt.tool_name, find_item(receipt, finding.position))
    history = Listing(request, "history").page(finding.history())
    is_theirs = finding.assignee_id == request.user.pk
    context = {
        "finding": finding,
        "work": form if request.POST.get("do") == "apply" else TriageForm(None, finding),
        "saved": finding.contract,
        "receipt": receipt,
        "item": item,
        "values": value_rows(item["values"] or {}, receipt.judge.fields),
        "history": history,
        "changes": [(one, phrase(one.kind, one.detail, "this")) for one in history.rows],
        "may_work": is_theirs or request.user.has_perm("scans.operate"),
    }
    return show(request, "findings/detail.html", form, **context)
