"""Tools: the list, and one tool with its test."""

from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from receipts.exports.lists import export_listing
from scanbase.actors import Actor
from scanbase.background import asking
from scanbase.tables.table import table_of
from scanbase.web.forms import json_file, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import as_lines_by_key, described
from scanbase.web.versions import chosen_version
from scanloop.contracts.tool import Tool
from scanloop.records.fields import walk
from scans import drops, portable, trials, uploads
from scans.models import RegisteredTool, SavedContract
from scans.pages.tool_form import TrialForm


def find_tool(request: HttpRequest, name: str) -> RegisteredTool:
    return get_object_or_404(RegisteredTool.objects.visible_to(request.user), name=name)


def index(request: HttpRequest) -> HttpResponseBase:
    listing = Listing(request)
    found = (
        RegisteredTool.objects.visible_to(request.user)
        .filter(name__icontains=listing.search)
        .with_current()
        .annotate(
            uses=Count("contracts", filter=Q(contracts__listed=True, contracts__archived_at=None))
        )
        .order_by("name")
    )
    found, shelves = listing.shelf(found)
    if listing.exporting:
        columns = {
            "name": "name",
            "version": "current.number",
            "kind": "current.definition.kind",
            "contracts": "uses",
            "description": "current.definition.description",
        }
        return export_listing(listing, table_of("tools", found, columns))
    return render(request, "tools/index.html", {"paged": listing.page(found), "shelves": shelves})


def detail(request: HttpRequest, name: str) -> HttpResponse:
    registered = find_tool(request, name)
    form = TrialForm(posted(request))
    version = chosen_version(request, registered.versions.all())
    reads_it = Q(tool=registered) | Q(origins__contains=[registered.name])
    listed = SavedContract.objects.visible_to(request.user).in_use().filter(reads_it, listed=True)
    may_change = drops.may_change(request.user, registered)
    context: dict[str, Any] = {
        "registered": registered,
        "version": version,
        "paused": registered.gate.paused_until > timezone.now(),
        "tool": version.definition,
        **_source(version.definition),
        "may_change": may_change,
        "may_manage": may_change or request.user.has_perm("scans.register_tools"),
        "usable": RegisteredTool.objects.usable_by(request.user).filter(pk=registered.pk).exists(),
        "fields": list(walk(version.definition.fields)),
        "versions": registered.versions.select_related("created_by").order_by("-number")[:50],
        "contracts": listed.order_by("name")[:50],
    }
    if form.is_valid():
        with form.showing_refusals():
            context |= _trial(Actor.of(request), registered, form.cleaned_data["item_id"])
    return show(request, "tools/detail.html", form, **context)


def _trial(actor: Actor, registered: RegisteredTool, item_id: str) -> dict[str, Any]:
    if trials.is_slow(registered):
        return {"job": asking.start(actor, trials.Trial(registered.pk, item_id))}
    return trials.shown(registered, trials.try_tool(actor, registered, item_id), item_id)


def _source(tool: Tool) -> dict[str, Any]:
    if tool.obstacle:
        return {"settings": as_lines_by_key(tool.config)}
    return {
        "attested": tool.reader.attested,
        "settings": described(tool.settings, but=["upload", "uploads"]),
        "uploads": list(filter(None, map(uploads.find, tool.settings.upload_ids()))),
        "secret_names": tool.secret_titles(),
        "hosts": sorted(tool.settings.destinations()),
    }


def export(request: HttpRequest, name: str) -> HttpResponse:
    version = chosen_version(request, find_tool(request, name).versions.all())
    return json_file(portable.exported_tool(Actor.of(request), version), name)
