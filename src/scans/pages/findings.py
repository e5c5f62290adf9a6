"""A contract's matches over its runs, and dismissing them."""

import uuid
from datetime import datetime, time, timedelta

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone

from receipts.exports.items import how_it_went
from receipts.exports.lists import export_listing
from scanbase.actors import Actor
from scanbase.tables.table import table_of
from scanbase.web.forms import Form, posted, show
from scanbase.web.paging import Listing
from scans import findings
from scans.models import Run
from scans.pages.contracts import find_contract

_COLUMNS = {key: key for key in ("item_id", "label", "state", "since", "doubt")} | {
    "receipt": "receipt.public_id",
    "dismissed": "is_dismissed",
    "dismissed_by": "dismissed_by.username",
    "dismissed_until": "dismissed_until",
    "dismissed_because": "dismissed_because",
}


class DismissForm(Form):
    reason = forms.CharField(label="Reason", required=False)
    until = forms.DateField(
        label="Through this day, if not for good",
        required=False,
        widget=forms.DateInput({"type": "date", "max": "9000-01-01"}),
    )


def page(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponseBase:
    saved = find_contract(request, contract_id)
    form = DismissForm(posted(request))
    listing = Listing(request)
    if form.is_valid():
        with form.showing_refusals():
            ids = [
                int(one)
                for one in request.POST.getlist("ticked")
                if one.isdecimal() and len(one) < 18
            ]
            if "restore" in request.POST:
                messages.success(
                    request, f"Restored {findings.restore(Actor.of(request), saved, ids):,}."
                )
            else:
                day = form.cleaned_data["until"]
                until = day and datetime.combine(
                    min(day, day.replace(9000, 1, 1)) + timedelta(1),
                    time(),
                    timezone.get_current_timezone(),
                )
                count = findings.dismiss(
                    Actor.of(request), saved, ids, form.cleaned_data["reason"], until
                )
                messages.success(request, f"Dismissed {count:,}. The receipts are unchanged.")
            return redirect(request.get_full_path())
    unresolved = saved.findings.open()
    current = unresolved.not_dismissed().exclude(doubt="left")
    views = {
        "": ("Open", current),
        "new": ("New", current.filter(state="new")),
        "still": ("Still matching", current.filter(state="still")),
        "unchecked": ("Not checked last time", current.exclude(doubt=None)),
        "dismissed": ("Dismissed", unresolved.dismissed()),
        "left": ("Left the set", unresolved.filter(doubt="left")),
        "resolved": ("Resolved", saved.findings.filter(state="resolved")),
        "dropped": ("No longer checked", saved.findings.filter(state="dropped")),
    }
    chosen = listing.parameter("state") if listing.parameter("state") in views else ""
    found = views[chosen][1].filter(
        Q(item_id__icontains=listing.search) | Q(label__icontains=listing.search)
    )
    found = found.select_related("receipt", "dismissed_by").defer(
        "receipt__tool_json", "receipt__contract_json"
    )
    found = found.order_by("-since", "position")
    if listing.exporting:
        last = (
            Run.objects.filter(contract_version__contract=saved)
            .exclude(finished_at=None)
            .newest_of_each()
            .first()
        )
        standing = (
            how_it_went(last.receipt)
            if last
            else {"scan": "incomplete", "scan_result": "It has not run."}
        )
        table = table_of(
            f"{saved.name[:40]} matches", found, _COLUMNS, f"contract:{saved.pk}", **standing
        )
        return export_listing(listing, table, state=views[chosen][0])
    filters = [
        (name, words, rows.count(), listing.url(state=name, page=None))
        for name, (words, rows) in views.items()
    ]
    context = {
        "saved": saved,
        "chosen": chosen,
        "are_open": chosen not in ("resolved", "dropped"),
        "filters": filters,
        "paged": listing.page(found),
    }
    return show(
        request, "contracts/findings.html", form, **context, ticked=request.POST.getlist("ticked")
    )
