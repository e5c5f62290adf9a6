"""Contracts: the list, one contract with its runs, and its versions."""

import uuid
from collections.abc import Callable
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils.text import slugify

from receipts.exports.lists import export_listing
from scanbase.actors import Actor
from scanbase.tables.table import table_of
from scanbase.web.forms import json_file
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import described
from scanbase.web.versions import chosen_version
from scanloop.contracts.related.relation import vocabulary_of
from scanloop.records.warnings import TITLES
from scans import portable, tools
from scans.models import ContractVersion, RegisteredTool, Run, SavedContract
from scans.pages.contract_form import MISSING_MEANS
from scans.pages.differences import differences
from scans.pages.id_sources import named_set
from scans.pages.rule_editor import RuleEditor
from scans.pages.trend import CHARTED, trend


def find_contract(request: HttpRequest, contract_id: uuid.UUID) -> SavedContract:
    return get_object_or_404(SavedContract.objects.visible_to(request.user), pk=contract_id)


def index(
    request: HttpRequest, prefetch: Callable[[list[SavedContract]], None]
) -> HttpResponseBase:
    """`prefetch` loads what a row shows of its schedule, part of which belongs to the site."""
    listing = Listing(request)
    found = (
        SavedContract.objects.visible_to(request.user)
        .filter(listed=True)
        .select_related("tool", "schedule")
        .with_current()
        .order_by("name")
    )
    found = found.filter(
        Q(name__icontains=listing.search) | Q(tool__name__icontains=listing.search)
    )
    found, shelves = listing.shelf(found)
    if listing.exporting:
        columns = {
            "id": "id",
            "name": "name",
            "tool": "tool.name",
            "version": "current.number",
            "rule": "current.definition.rule",
        }
        return export_listing(listing, table_of("contracts", found, columns))
    paged = listing.page(found)
    shown = list(paged.page)
    prefetch(shown)
    newest = (
        Run.objects.visible_to(request.user)
        .filter(contract_version__contract__in=shown)
        .newest_of_each()
    )
    last_runs = {run.contract_version.contract_id: run for run in newest.for_lists()}
    rows = [(saved, last_runs.get(saved.pk)) for saved in shown]
    return render(
        request, "contracts/index.html", {"paged": paged, "rows": rows, "shelves": shelves}
    )


def boundary(version: ContractVersion) -> dict[str, Any]:
    """What `contracts/boundary.html` shows."""
    contract = version.definition
    tool = RegisteredTool.objects.get(name=version.definition.tool).current.definition
    others = tools.definitions_named(contract.related_tools)
    editor = RuleEditor(None, contract.rule, vocabulary_of(contract, tool, others))
    return {
        "contract": contract,
        "sentence": editor.sentence,
        "reads": editor.reads,
        "named_set": named_set(contract.ids.set),
        "missing_means": MISSING_MEANS[contract.not_found],
        "expected_warnings": [TITLES.get(code, code) for code in contract.expected_warnings],
        "limits": described(contract.limits, defaults=True),
    }


def detail(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    saved = find_contract(request, contract_id)
    version = chosen_version(request, saved.versions.all())
    its_runs = (
        Run.objects.visible_to(request.user).filter(contract_version__contract=saved).for_lists()
    )
    context = {
        "saved": saved,
        "version": version,
        **boundary(version),
        "versions": saved.versions.select_related("created_by").order_by("-number")[:50],
        "paged": Listing(request, "runs").page(its_runs, per_page=10),
        "trend": trend(its_runs),
        "charted": CHARTED,
    }
    return render(request, "contracts/detail.html", context)


def compare(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    saved = find_contract(request, contract_id)
    after = chosen_version(request, saved.versions.all())
    if "with" in request.GET:
        before = chosen_version(request, saved.versions.all(), "with")
    else:
        before = saved.versions.get(number=max(1, after.number - 1))
    numbers = saved.versions.order_by("-number").values_list("number", flat=True)
    context = {
        "saved": saved,
        "before": before,
        "after": after,
        "numbers": numbers,
        "rows": differences(before, after),
    }
    return render(request, "contracts/compare.html", context)


def export(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    version = chosen_version(request, find_contract(request, contract_id).versions.all())
    return json_file(
        portable.exported(Actor.of(request), version),
        slugify(version.definition.name) or "contract",
    )
