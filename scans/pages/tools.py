"""Tools: the list, one tool with its test, and the form."""

from typing import Any

import msgspec
from django.contrib import messages
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from receipts.actors import Actor
from receipts.frame.forms import go_to, posted, show
from receipts.frame.paging import Listing
from receipts.frame.schema_fields import described
from receipts.tables import value_rows
from scanloop.fields import walk
from scanloop.readers import kinds, reader_for
from scanloop.values import stored
from scans import tools, trials
from scans.models import RegisteredTool
from scans.pages.tool_form import ToolForm, TrialForm
from scans.pages.versions import chosen_version


def _find(request: HttpRequest, name: str) -> RegisteredTool:
    return get_object_or_404(RegisteredTool.objects.visible_to(request.user), name=name)


def index(request: HttpRequest) -> HttpResponse:
    listing = Listing(request)
    found = RegisteredTool.objects.visible_to(request.user).filter(name__icontains=listing.search)
    found = found.annotate(uses=Count("contracts", filter=Q(contracts__listed=True))).order_by("name")
    return render(request, "tools/index.html", {"paged": listing.page(found)})


def detail(request: HttpRequest, name: str) -> HttpResponse:
    registered, form = _find(request, name), TrialForm(posted(request))
    version = chosen_version(request, registered.versions.all())
    context: dict[str, Any] = {
        "registered": registered,
        "version": version,
        "paused": registered.gate.paused_until > timezone.now(),
        "tool": version.definition,
        "settings": described(version.definition.settings),
        "fields": list(walk(version.definition.fields)),
        "versions": registered.versions.select_related("created_by").order_by("-number")[:50],
        "contracts": registered.contracts.visible_to(request.user).filter(listed=True).order_by("name")[:50],
    }
    if form.is_valid():
        with form.showing_refusals():
            context["trial"] = trial = trials.try_tool(Actor.of(request), registered, form.cleaned_data["item_id"])
            fields = registered.current.definition.fields
            context["values"] = value_rows(msgspec.json.decode(stored(trial.values)), fields)
    return show(request, "tools/detail.html", form, **context)


def choose_kind(request: HttpRequest) -> HttpResponse:
    Actor.of(request).require("scans.register_tools")
    return render(
        request,
        "tools/kinds.html",
        {"kinds": [(kind, reader_for(kind).title, reader_for(kind).blurb) for kind in kinds()]},
    )


def register(request: HttpRequest, kind: str) -> HttpResponse:
    (actor := Actor.of(request)).require("scans.register_tools")
    if kind not in kinds():
        raise Http404
    form = ToolForm(posted(request), kind)
    if form.is_valid():
        with form.showing_refusals():
            registered = tools.register(actor, form.tool())
            messages.success(request, f"{registered.name} is registered. Test it with one ID.")
            return go_to(request, registered.get_absolute_url())
    return show(request, "tools/form.html", form)


def edit(request: HttpRequest, name: str) -> HttpResponse:
    (actor := Actor.of(request)).require("scans.register_tools")
    registered = _find(request, name)
    form = ToolForm(posted(request), registered.current.definition.kind, registered.current.definition)
    form.initial["based_on"] = registered.current.number
    if form.is_valid():
        with form.showing_refusals():
            edited = tools.edit(actor, registered, form.tool(), form.cleaned_data["based_on"])
            same = edited.current.number == registered.current.number
            messages.success(request, f"Saved. It is {'still' if same else 'now'} version {edited.current.number}.")
            return go_to(request, edited.get_absolute_url())
    return show(request, "tools/form.html", form, registered=registered)
