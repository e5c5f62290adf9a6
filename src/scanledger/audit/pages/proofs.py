"""Integrity checks, checkpoints and signing keys."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from receipts import signing
from receipts.models import SigningKey
from receipts.proofs.chain import Checkpoint, checkpoint_in
from scanbase.actors import Actor
from scanbase.web.forms import Form, flashing_refusals, json_file, posted, show
from scanbase.web.paging import Listing
from scanledger.audit import checkpoints, integrity
from scanledger.audit.models import Check, KeptCheckpoint, Subscription

_MAX_CHECKPOINT_BYTES = 2**20


class CheckForm(Form):
    checkpoint = forms.FileField(
        label="A checkpoint that you kept (optional)",
        help_text=(
            "Without one, a check cannot tell that the newest entries were removed, with all "
            "that they speak of."
        ),
        required=False,
    )

    def clean_checkpoint(self) -> bytes | None:
        file = self.cleaned_data["checkpoint"]
        if file and file.size > _MAX_CHECKPOINT_BYTES:
            raise forms.ValidationError(
                "This is not a checkpoint. It is larger than the limit of 1 MB."
            )
        return bytes(file.read()) if file else None


def checks(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("audit.inspect")
    form = CheckForm(posted(request), request.FILES or None)
    if form.is_valid():
        with form.showing_refusals():
            return redirect("check", integrity.start(actor, form.cleaned_data["checkpoint"]).pk)
    found = Check.objects.select_related("started_by").order_by("-pk")
    return show(request, "audit/checks.html", form, paged=Listing(request).page(found, per_page=10))


def check(request: HttpRequest, check_id: int) -> HttpResponse:
    Actor.of(request).require("audit.inspect")
    found = get_object_or_404(Check, pk=check_id)
    if request.method == "POST":
        integrity.cancel(Actor.of(request), found)
        return redirect("check", check_id)
    if "HX-Request" not in request.headers:
        given = found.checkpoint and checkpoint_in(found.checkpoint.encode()).unchecked(
            Checkpoint, "It"
        )
        return render(request, "audit/check.html", {"check": found, "given": given})
    return (
        HttpResponseClientRefresh()
        if found.finished_at
        else render(request, "audit/checking.html", {"check": found})
    )


def keys(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("receipts.read")
    if request.method == "POST":
        with flashing_refusals(request):
            messages.success(request, _carry_out(actor, request.POST.get("do")))
        return redirect("keys")
    signing.current()
    kept = KeptCheckpoint.objects.select_related("made_for").order_by("-number")
    context = {
        "keys": SigningKey.objects.order_by("-pk"),
        "vouched_for": signing.vouched_for(),
        "subscription": Subscription.objects.filter(person=actor.person).first(),
        "paged": Listing(request).page(kept, per_page=10),
    }
    return render(request, "audit/keys.html", context)


def _carry_out(actor: Actor, step: str | None) -> str:
    if step == "rotate":
        signing.rotate(actor)
        return "A new key signs from now on. What the old one signed still verifies."
    if step == "subscribe":
        checkpoints.subscribe(actor)
        return f"A checkpoint goes to {actor.person.email} now, and another each day."
    checkpoints.unsubscribe(actor)
    return "No checkpoints are mailed to you."


def public_keys(request: HttpRequest) -> HttpResponse:
    Actor.of(request).require("receipts.read")
    headers = {"Content-Disposition": 'attachment; filename="scanledger-keys.pem"'}
    return HttpResponse(
        signing.public_keys(), content_type="application/x-pem-file", headers=headers
    )


@require_POST
def checkpoint(request: HttpRequest) -> HttpResponse:
    kept = checkpoints.make(Actor.of(request))
    return json_file(kept.envelope.encode(), checkpoints.file_name(kept))
