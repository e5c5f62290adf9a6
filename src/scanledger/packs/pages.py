"""Packs: the list, one pack with its grid of runs, and writing one."""

import uuid
from typing import Any, NamedTuple

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from receipts.exports.lists import export_listing
from scanbase import consequences
from scanbase.actors import Actor
from scanbase.tables.table import table_of
from scanbase.web.forms import go_to, posted, show
from scanbase.web.paging import Listing
from scanbase.web.versions import chosen_version
from scanledger.followups.packs import PACK_EVENTS, save_pack
from scanledger.followups.status import status_of_pack
from scanledger.packs.forms import PackForm
from scanloop.contracts.relative_dates import words_of
from scanloop.contracts.starters.packs import STARTER_PACKS
from scans import contracts
from scans.models import PackRun, PackVersion, SavedContract, SavedPack
from scans.packs import saving
from scans.packs.changes import since_the_last
from scans.packs.results import PackResult, Part, results_for
from scans.pages.starters import StarterForm

GRID_RUNS = 12


class GridRow(NamedTuple):
    saved: SavedContract
    cells: list[tuple[PackResult, Part | None]]  # None for a run that did not have it.


def find_pack(request: HttpRequest, pack_id: uuid.UUID) -> SavedPack:
    return get_object_or_404(SavedPack.objects.visible_to(request.user), pk=pack_id)


def frame_of(request: HttpRequest, pack: SavedPack) -> dict[str, Any]:
    """What `packs/page.html` shows."""
    visible = SavedContract.objects.visible_to(request.user).filter(pk__in=pack.contract_ids)
    sees_all = visible.count() == len(pack.contract_ids)
    schedule = getattr(pack, "schedule", None)
    return {
        "pack": pack,
        "sees_all": sees_all,
        "may_operate": sees_all and request.user.has_perm("scans.operate"),
        "schedule": schedule,
        "status": status_of_pack(schedule) if schedule and sees_all else None,
    }


def index(request: HttpRequest) -> HttpResponseBase:
    listing = Listing(request)
    visible = SavedPack.objects.visible_to(request.user).filter(name__icontains=listing.search)
    found, shelves = listing.shelf(
        visible.select_related("schedule").with_current().order_by("name")
    )
    if listing.exporting:
        columns = {"id": "id", "name": "name", "version": "current.number"}
        return export_listing(listing, table_of("packs", found, columns))
    paged = listing.page(found)
    shown = list(paged.page)
    theirs = PackRun.objects.visible_to(request.user).filter(pack__in=shown).for_lists()
    newest = list(theirs.order_by("pack", "-chain_began_at", "-created_at").distinct("pack"))
    last = {result.run.pack_id: result for result in results_for(request.user, newest)}
    context = {
        "paged": paged,
        "rows": [(pack, last.get(pack.pk)) for pack in shown],
        "shelves": shelves,
        "starters": [
            {"slug": one.slug, "title": one.title, "blurb": one.blurb}
            for one in STARTER_PACKS.values()
        ],
    }
    return render(request, "packs/index.html", context)


def detail(request: HttpRequest, pack_id: uuid.UUID) -> HttpResponse:
    pack = find_pack(request, pack_id)
    version = chosen_version(request, pack.versions.all())
    frame = frame_of(request, pack)
    # A retry stands for the runs before it.
    runs = PackRun.objects.visible_to(request.user).filter(pack=pack, retry=None).for_lists()
    paged = Listing(request, "runs").page(runs.order_by("-chain_began_at"), per_page=GRID_RUNS)
    results = results_for(request.user, list(paged.page))
    rows = _grid(request, version, results)
    is_newest = paged.page.number == 1 and results
    notify = version.definition.notify
    context = {
        "version": version,
        "versions": pack.versions.select_related("created_by").order_by("-number")[:50],
        "paged": paged,
        "results": results,
        "rows": rows,
        "hidden": len(version.definition.contracts) - len(rows),
        "last": results[0] if is_newest else None,
        "last_values": _other_values(results[0], version) if is_newest else None,
        "comparison": since_the_last(request.user, results[0]) if is_newest else None,
        "values": values_in_words(version.definition.parameters),
        "notify": notify,
        "events": [PACK_EVENTS[one] for one in notify.events] if notify else [],
    }
    return render(request, "packs/detail.html", frame | context)


def values_in_words(values: dict[str, Any]) -> list[str]:
    return [f"{name} = {words_of(value) or value}" for name, value in values.items()]


def _other_values(result: PackResult, version: PackVersion) -> list[str]:
    """Those that a run had, and the pack does not."""
    own = version.definition.parameters
    given = {} if result.hidden else result.run.parameters
    return values_in_words({name: one for name, one in given.items() if own.get(name) != one})


def _grid(request: HttpRequest, version: PackVersion, results: list[PackResult]) -> list[GridRow]:
    keys = list(map(uuid.UUID, version.definition.contracts))
    seen = SavedContract.objects.visible_to(request.user).in_bulk(keys)
    columns = [(one, {part.contract_id: part for part in one.parts}) for one in results]
    return [
        GridRow(seen[key], [(one, parts.get(key)) for one, parts in columns])
        for key in keys
        if key in seen
    ]


def write(request: HttpRequest, pack_id: uuid.UUID | None = None) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("scans.operate")
    saved = find_pack(request, pack_id) if pack_id else None
    if saved:
        saving.require_operator(actor, saved)
    form = PackForm(posted(request), request.user, saved)
    if "refresh" in request.POST:
        form.errors.clear()  # Other contracts have other parameters. Nothing is wrong yet.
    elif form.is_valid():
        with form.showing_refusals():
            pack = form.pack()
            effects = []
            if saved:
                stored = saving.as_stored(actor, pack, saved.contract_ids)
                effects = consequences.of_edit(actor, saved, stored)
            if form.confirms(effects):
                return redirect(save_pack(actor, pack, saved, form.cleaned_data["based_on"]))
    return show(request, "packs/form.html", form, pack=saved)


def install(request: HttpRequest, slug: str) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("scans.operate")
    if slug not in STARTER_PACKS:
        raise Http404
    starter = STARTER_PACKS[slug]
    form = StarterForm(posted(request), request.user, starter)
    if "refresh" in request.POST:
        form.errors.clear()
    elif form.is_valid():
        with form.showing_refusals(), transaction.atomic():
            assert form.tool
            answered = starter(form.tool, form.other, form.cleaned_data)
            pack, members = answered.definitions(*form.records())
            for contract in members:
                contracts.create(actor, contract)
            saved = save_pack(actor, pack)
            messages.success(request, f"The pack and its {len(members)} contracts are saved.")
            return go_to(request, saved.get_absolute_url())
    return show(request, "packs/starter.html", form, title=starter.title, lead=starter.blurb)
