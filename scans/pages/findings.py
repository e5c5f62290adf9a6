"""A contract's matches over its runs, and dismissing them."""

import uuid
from datetime import datetime, time, timedelta

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from receipts.actors import Actor
from receipts.frame.forms import Form, posted, show
from receipts.frame.paging import Listing
from scans import memory
from scans.pages.contracts import find_contract


class DismissForm(Form):
    reason = forms.CharField(label="Reason", required=False)
    until = forms.DateField(
        label="Through this day, if not for good",
        required=False,
        widget=forms.DateInput({"type": "date", "max": "9000-01-01"}),
    )


def page(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    saved, form, listing = find_contract(request, contract_id), DismissForm(posted(request)), Listing(request)
    if form.is_valid():
        with form.showing_refusals():
            ids = [int(one) for one in request.POST.getlist("ticked") if one.isdecimal() and len(one) < 18]
            if "restore" in request.POST:
                messages.success(request, f"Restored {memory.restore(Actor.of(request), saved, ids):,}.")
            else:
                day = form.cleaned_data["until"]
                until = day and datetime.combine(
                    min(day, day.replace(9000, 1, 1)) + timedelta(1), time(), timezone.get_current_timezone()
                )
                count = memory.dismiss(Actor.of(request), saved, ids, form.cleaned_data["reason"], until)
                messages.success(request, f"Dismissed {count:,}. The receipts are unchanged.")
            return redirect(request.get_full_path())
    unresolved = saved.findings.exclude(state="resolved")
    current = unresolved.not_dismissed().exclude(doubt="left")
    views = {
        "": ("Open", current),
        "new": ("New", current.filter(state="new")),
        "still": ("Still matching", current.filter(state="still")),
        "unchecked": ("Not checked last time", current.exclude(doubt=None)),
        "dismissed": ("Dismissed", unresolved.dismissed()),
        "left": ("Left the set", unresolved.filter(doubt="left")),
        "resolved": ("Resolved", saved.findings.filter(state="resolved")),
    }
    chosen = listing.parameter("state") if listing.parameter("state") in views else ""
    found = views[chosen][1].filter(Q(item_id__icontains=listing.search) | Q(label__icontains=listing.search))
    found = found.select_related("receipt", "dismissed_by").defer("receipt__tool_json", "receipt__contract_json")
    filters = [(name, words, rows.count(), listing.url(state=name, page=None)) for name, (words, rows) in views.items()]
    context = {
        "saved": saved,
        "chosen": chosen,
        "filters": filters,
        "paged": listing.page(found.order_by("-since", "position")),
    }
    return show(request, "contracts/findings.html", form, **context, ticked=request.POST.getlist("ticked"))
