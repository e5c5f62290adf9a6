"""Contracts: the list, one contract with its runs, and the form."""

import uuid
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from receipts.actors import Actor
from receipts.frame.forms import go_to, posted, show_long_form
from receipts.frame.paging import Listing
from receipts.frame.schema_fields import described
from scanloop.errors import Refusal
from scanloop.rules import Rule, RuleError
from scans import contracts, runs
from scans.models import Run, SavedContract
from scans.pages.contract_form import MISSING_MEANS, ContractForm
from scans.pages.id_sources import named_set
from scans.pages.trend import trend
from scans.pages.versions import chosen_version


def find_contract(request: HttpRequest, contract_id: uuid.UUID) -> SavedContract:
    return get_object_or_404(SavedContract.objects.visible_to(request.user), pk=contract_id)


def index(request: HttpRequest) -> HttpResponse:
    listing = Listing(request)
    found = SavedContract.objects.visible_to(request.user).filter(listed=True).select_related("tool").order_by("name")
    paged = listing.page(found.filter(Q(name__icontains=listing.search) | Q(tool__name__icontains=listing.search)))
    newest = (
        Run.objects.visible_to(request.user).filter(contract_version__contract__in=list(paged.page)).newest_of_each()
    )
    last_runs = {run.contract_version.contract_id: run for run in newest.for_lists()}
    rows = [(saved, last_runs.get(saved.pk)) for saved in paged.page]
    return render(request, "contracts/index.html", {"paged": paged, "rows": rows})


def detail(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    saved = find_contract(request, contract_id)
    version = chosen_version(request, saved.versions.all())
    its_runs = Run.objects.visible_to(request.user).filter(contract_version__contract=saved).for_lists()
    context = {
        "saved": saved,
        "version": version,
        "contract": version.definition,
        "named_set": named_set(version.definition.ids.set),
        "missing_means": MISSING_MEANS[version.definition.not_found],
        "limits": described(version.definition.limits, defaults=True),
        "versions": saved.versions.select_related("created_by").order_by("-number")[:50],
        "paged": Listing(request, "runs").page(its_runs, per_page=10),
        "trend": trend(its_runs),
    }
    return render(request, "contracts/detail.html", context)


def write(request: HttpRequest, contract_id: uuid.UUID | None = None) -> HttpResponse:
    (actor := Actor.of(request)).require("scans.operate")
    saved = find_contract(request, contract_id) if contract_id else None
    initial = {"timezone": timezone.get_current_timezone_name()}
    initial |= {key: request.GET[key] for key in ("tool", "receipt", "set") if key in request.GET}
    for source in initial.keys() & {"receipt", "set"}:
        initial["source"] = source
    form = ContractForm(posted(request), request.user, initial, saved.current if saved else None)
    if "refresh" in request.POST:  # Another tool or input changes the choices. Nothing is wrong yet.
        form.errors.clear()
    elif form.is_valid():
        with form.showing_refusals():
            contract, based_on = form.contract(), form.cleaned_data["based_on"]
            done = contracts.edit(actor, saved, contract, based_on) if saved else contracts.create(actor, contract)
            if "run" in request.POST:
                return go_to(request, runs.start(actor, done).get_absolute_url())
            messages.success(request, f"Saved as version {done.current.number}.")
            return go_to(request, done.get_absolute_url())
    return show_long_form(request, "contracts/form.html", form, saved=saved)


@require_POST
def check_rule(request: HttpRequest) -> HttpResponse:
    Actor.of(request).require("scans.operate")
    form, text = ContractForm(request.POST, request.user, {}), request.POST.get("rule", "").replace("\r\n", "\n")
    context: dict[str, Any] = {}
    try:
        if form.tool_definition and text.strip():
            reads, ticked = (
                Rule(text, form.tool_definition.fields, form.declared_inputs()).reads,
                form["fields"].value(),
            )
            # Ticking a list allows its parts, and ticking a part allows its list.
            outside = [
                n for n in reads if not any(f"{n}.".startswith(f"{t}.") or t.startswith(f"{n}.") for t in ticked)
            ]
            context = {"sound": True, "reads": reads, "outside": outside if ticked else []}
    except Refusal as refusal:
        context = {"problem": refusal.problems[0].message}
        if isinstance(refusal, RuleError):
            line, at = text.split("\n")[refusal.line - 1], refusal.column - 1
            word = line[at:].partition(" ")[0]
            context["excerpt"] = (line[:at][-60:], word[:60] or " ", line[at + len(word) :][:60])
    return render(request, "contracts/rule_check.html", context)
