"""Writing a contract: the form with its trials, a clone, and an import."""

import uuid
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from receipts import sizes
from scanbase import consequences
from scanbase.actors import Actor
from scanbase.background import asking
from scanbase.background.pages import in_place
from scanbase.web.forms import Form, go_to, posted, show, show_long_form
from scanloop.contracts.contract import Contract
from scanloop.contracts.starters import STARTERS
from scanloop.errors import Refusal
from scanloop.records.jsondata import encode
from scanloop.rules.calls import USAGES
from scans import contracts, examples, impact, key_samples, previews, runs
from scans.models import SavedContract
from scans.pages.contract_form import ContractForm
from scans.pages.contracts import find_contract
from scans.pages.runs import preview_parts


def write(
    request: HttpRequest, contract_id: uuid.UUID | None = None, *, clone: bool = False
) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("scans.operate")
    model = find_contract(request, contract_id) if contract_id else None
    saved = None if clone else model
    obstacle = saved and (saved.why_unusable or saved.tool.why_unusable)
    if saved and obstacle:
        messages.error(request, obstacle)
        return go_to(request, saved.get_absolute_url())
    data = posted(request)
    if "try" in request.POST:
        data = data.copy()
        data["name"] = "Untitled"
    form = ContractForm(
        data, request.user, _initial(request, model, clone), model.current if model else None
    )
    if "sample" in request.POST:
        return _sample(request, form)
    if "try" in request.POST:
        return _try(request, form, saved)
    if "refresh" in request.POST:
        # Another tool, input or row changes the choices. Nothing is wrong yet.
        form.errors.clear()
    elif form.is_valid():
        with form.showing_refusals():
            done = _save(actor, form, saved)
            if done:
                remark = form.about_paste()
                if remark:
                    messages.info(request, remark)
                return go_to(request, _next_page(request, done))
    starters = [] if model else [(one.slug, one.title, one.blurb) for one in STARTERS.values()]
    return show_long_form(
        request, "contracts/form.html", form, saved=saved, usages=USAGES, starters=starters
    )


def _save(actor: Actor, form: ContractForm, saved: SavedContract | None) -> SavedContract | None:
    """None if it must first say what the edit will break."""
    contract = form.contract()
    if saved is None:
        return contracts.create(actor, contract)
    if not form.confirms(consequences.of_edit(actor, saved, contract)):
        return None
    return contracts.edit(actor, saved, contract, form.cleaned_data["based_on"])


def _initial(request: HttpRequest, model: SavedContract | None, clone: bool) -> dict[str, Any]:
    if model:
        return {"name": f"Copy of {model.name}"[:200]} if clone else {}
    initial = {"timezone": timezone.get_current_timezone_name()}
    initial |= {key: request.GET[key] for key in ("tool", "receipt", "set") if key in request.GET}
    for source in initial.keys() & {"receipt", "set"}:
        initial["source"] = source
    return initial


def _next_page(request: HttpRequest, saved: SavedContract) -> str:
    stalled = hasattr(saved, "schedule") and examples.unproven(saved)
    if stalled:
        messages.warning(
            request, "Its schedule will not run this version until you confirm the examples."
        )
    if "run" in request.POST:
        if not saved.has_run:
            return reverse("review_contract", args=[saved.pk])
        if saved.current.definition.parameters:
            return reverse("run_with_values", args=[saved.pk])
        return runs.start(Actor.of(request), saved).get_absolute_url()
    messages.success(request, f"Saved as version {saved.current.number}.")
    return reverse("examples", args=[saved.pk]) if stalled else saved.get_absolute_url()


def _try(request: HttpRequest, form: ContractForm, saved: SavedContract | None) -> HttpResponse:
    if form.is_valid():
        with form.showing_refusals():
            if saved and request.POST["try"] == "impact":
                return _replay(request, saved, form.contract())
            preview = previews.preview(
                Actor.of(request), form.contract(), parameters=form.trial_values()
            )
            return render(request, "contracts/preview.html", preview_parts(preview))
    return show(request, "forms/errors.html", form)


def _replay(request: HttpRequest, saved: SavedContract, contract: Contract) -> HttpResponse:
    actor = Actor.of(request)
    receipt = impact.receipt_to_replay(actor, saved, contract)
    if sizes.is_large(receipt.chain()):
        work = impact.Replay(receipt.public_id, encode(contract.definition()).decode())
        return in_place(request, asking.start(actor, work))
    return HttpResponse(impact.drawn(impact.of_edit(actor, saved, contract)))


def _sample(request: HttpRequest, form: ContractForm) -> HttpResponse:
    context: dict[str, Any] = {"card_key": request.POST["sample"]}
    try:
        contract = form.to_sample(context["card_key"])
        [name] = contract.related
        context["sample"] = key_samples.sample(
            Actor.of(request), contract, name, form.trial_values()
        )
    except Refusal as refusal:
        context["problem"] = refusal.problems[0].message
    return render(request, "contracts/key_sample.html", context)


@require_POST
def check_rule(request: HttpRequest) -> HttpResponse:
    Actor.of(request).require("scans.operate")
    return render(
        request, "contracts/rule_check.html", {"form": ContractForm(request.POST, request.user, {})}
    )


class ImportForm(Form):
    file = forms.FileField(
        label="File",
        help_text="A contract as JSON. Its tool must be registered here.",
        error_messages={"required": "Choose a file."},
    )
    name = forms.CharField(
        label="Name",
        help_text="Leave it blank to keep the one in the file.",
        max_length=200,
        required=False,
    )


def take_in(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("scans.operate")
    form = ImportForm(posted(request), request.FILES or None)
    if form.is_valid():
        with form.showing_refusals(naming_keys=True):
            contract = Contract.load(form.cleaned_data["file"].read())
            saved = contracts.create(
                actor,
                contract.model_copy(update={"name": form.cleaned_data["name"] or contract.name}),
            )
            messages.success(request, "It is imported, and has not run.")
            return redirect(saved)
    return show(request, "contracts/import.html", form)
