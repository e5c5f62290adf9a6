"""Requests for erasure: the list, and one with its places and its verdict."""

from uuid import UUID

from django import forms
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from receipts.exports.lists import export_listing
from scanbase.actors import Actor
from scanbase.tables.table import table_of
from scanbase.web.downloads import File, download
from scanbase.web.forms import Form, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import Lines
from scanledger.erasure import listing, requesting, restoring
from scanledger.erasure.models import Erasure, ErasureState, TaskState

_COLUMNS = ("id", "state", "asked_by", "asked_at", "decided_by", "done_at", "records", "reason")
_STATES = {
    TaskState.FOUND: "To erase",
    TaskState.ERASED: "Erased",
    TaskState.WAITING: "Kept for now",
    TaskState.LASTING: "Cannot be erased",
}


class VerdictForm(Form):
    comment = Lines(
        label="Comment",
        help_text="You need one to reject it.",
        required=False,
        widget=forms.Textarea({"rows": "2"}),
    )


def index(request: HttpRequest) -> HttpResponseBase:
    Actor.of(request).require("erasure.read")
    shown = Listing(request)
    found = Erasure.objects.order_by("-asked_at")
    if shown.exporting:
        return export_listing(shown, table_of("erasures", found, {one: one for one in _COLUMNS}))
    return render(request, "erasure/index.html", {"paged": shown.page(found)})


def detail(request: HttpRequest, erasure_id: UUID) -> HttpResponseBase:
    actor = Actor.of(request)
    actor.require("erasure.read")
    erasure = get_object_or_404(Erasure, pk=erasure_id)
    is_polled = request.headers.get("HX-Target") == "progress"
    if is_polled and erasure.state != ErasureState.APPROVED:
        return HttpResponseClientRefresh()
    form = VerdictForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            _decide(actor, erasure, request.POST.get("do"), form.cleaned_data["comment"] or "")
            return redirect(erasure)
    shown = Listing(request)
    tasks = erasure.tasks.order_by("pk")
    if shown.exporting:
        return download(
            request, listing.export(actor, list(tasks), shown.exporting, erasure.subject)
        )
    return _shown(request, erasure, form)


def _decide(actor: Actor, erasure: Erasure, step: str | None, comment: str) -> None:
    if step == "approve":
        requesting.approve(actor, erasure, comment)
    elif step == "reject":
        requesting.reject(actor, erasure, comment)
    elif step == "withdraw":
        requesting.withdraw(actor, erasure)


def _shown(request: HttpRequest, erasure: Erasure, form: VerdictForm) -> HttpResponse:
    shown = Listing(request)
    counts = dict(erasure.tasks.values_list("state").annotate(Count("pk")))
    tasks = erasure.tasks.order_by("-state", "pk")
    state = shown.parameter("state")
    paged = shown.page(tasks.filter(state=state) if state in counts else tasks)
    sizes = {str(key): (title, counts.get(key, 0)) for key, title in _STATES.items()}
    return show(
        request,
        "erasure/detail.html",
        form,
        erasure=erasure,
        counts=counts,
        kept=counts.get(TaskState.WAITING, 0) + counts.get(TaskState.LASTING, 0),
        known=listing.readable(request.user, erasure.known),
        chips=shown.chips("state", "All", sizes) if len(counts) > 1 else [],
        paged=paged,
        rows=listing.rows_of(request.user, list(paged.rows)),
        reviews=Erasure.objects.waiting_for(request.user).filter(pk=erasure.pk).exists(),
    )


@require_POST
def journal(request: HttpRequest) -> HttpResponseBase:
    lines = restoring.export(Actor.of(request))
    return download(request, File("erasures.jsonl", "application/jsonl", lines))
