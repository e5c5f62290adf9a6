"""A pack's run: starting it, its page, and cancelling, retrying and signing it off."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from receipts import sizes
from scanbase.actors import Actor
from scanbase.background.pages import prepared
from scanbase.background.work import Progress
from scanbase.web.downloads import download
from scanbase.web.forms import Form, flashing_refusals, posted, show
from scanbase.web.schema_fields import Lines
from scanledger.audit.bundles.pack_writing import PackBundle, receipts_of
from scanledger.packs.forms import RunForm, values_of
from scanledger.packs.pages import find_pack, values_in_words
from scanloop.contracts.shared_values import check_values
from scans.models import PackRun
from scans.packs import running, saving, sign_offs
from scans.packs.changes import since_the_last
from scans.packs.results import result_for


class SignOffForm(Form):
    comment = Lines(label="Comment", required=False, widget=forms.Textarea({"rows": 2}))


def _find(request: HttpRequest, run_id: uuid.UUID) -> PackRun:
    return get_object_or_404(PackRun.objects.visible_to(request.user), pk=run_id)


def start(request: HttpRequest, pack_id: uuid.UUID) -> HttpResponse:
    """A pack with no parameters starts at the first press."""
    actor = Actor.of(request)
    pack = find_pack(request, pack_id)
    saving.require_operator(actor, pack)
    form = RunForm(posted(request), pack)
    if form.shared and "given" not in request.POST:
        if request.method == "POST":
            return redirect("run_pack", pack.pk)
    elif form.is_valid():
        with form.showing_refusals():
            given = values_of(form, form.shared)
            definitions = [saved.current.definition for saved in pack.contracts]
            values = pack.current.definition.parameters | given
            check_values(definitions, values, timezone.now(), whole=True)
            return redirect(running.start(actor, pack, parameters=given))
    return show(request, "packs/start.html", form, pack=pack)


def detail(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    actor = Actor.of(request)
    pack_run = _find(request, run_id)
    result = result_for(request.user, pack_run)
    if "HX-Request" in request.headers:
        if pack_run.sealed_at:
            return HttpResponseClientRefresh()
        return render(request, "packs/progress.html", {"result": result})
    form = SignOffForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            sign_offs.sign_off(actor, pack_run, form.cleaned_data["comment"])
            messages.success(request, "You have signed this run off.")
            return redirect(pack_run)
    context = {
        "run": pack_run,
        "result": result,
        "values": values_in_words(pack_run.parameters),
        "comparison": since_the_last(request.user, result),
        "sign_offs": pack_run.sign_offs.select_related("person").order_by("pk"),
        "why_no_sign_off": sign_offs.why_not(actor, pack_run),
        "may_operate": not result.hidden and request.user.has_perm("scans.operate"),
    }
    return show(request, "packs/run.html", form, **context)


@require_POST
def cancel(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    pack_run = _find(request, run_id)
    running.cancel(Actor.of(request), pack_run)
    return redirect(pack_run)


@require_POST
def retry(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    pack_run = _find(request, run_id)
    with flashing_refusals(request):
        pack_run = running.retry(Actor.of(request), pack_run)
    return redirect(pack_run)


def bundle(request: HttpRequest, run_id: uuid.UUID) -> HttpResponseBase:
    pack_run = _find(request, run_id)
    actor = Actor.of(request)
    work = PackBundle(run_id)
    with flashing_refusals(request):
        if sizes.is_large(sizes.with_sides(receipts_of(actor, pack_run))):
            return prepared(request, work)
        return download(request, work.run(actor, Progress()))
    return redirect(pack_run)
