"""The pages that give a report. `?download` saves it, and without that the browser shows it."""

import uuid
from datetime import timedelta

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from receipts.views import find_receipt
from scanbase.actors import Actor
from scanbase.web.forms import Form, flashing_refusals, show
from scanledger.reports import writing
from scans.models import PackRun
from scans.pages.contracts import find_contract


def of_receipt(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponse:
    report = writing.of_receipt(Actor.of(request), find_receipt(request, receipt_id))
    return report.response(download="download" in request.GET)


def of_pack_run(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    pack_run = get_object_or_404(PackRun.objects.visible_to(request.user), pk=run_id)
    with flashing_refusals(request):
        report = writing.of_pack_run(Actor.of(request), pack_run)
        return report.response(download="download" in request.GET)
    return redirect(pack_run)


def _day(label: str) -> forms.DateField:
    return forms.DateField(label=label, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))


class PeriodForm(Form):
    first = _day("First day")
    last = _day("Last day")


def of_period(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    saved = find_contract(request, contract_id)
    today = timezone.localdate()
    form = PeriodForm(request.GET or None, initial={"first": today - timedelta(30), "last": today})
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            zone = timezone.get_current_timezone_name()
            report = writing.of_period(
                Actor.of(request), saved, given["first"], given["last"], zone
            )
            return report.response(download="download" in request.GET)
    return show(request, "contracts/report.html", form, saved=saved)
