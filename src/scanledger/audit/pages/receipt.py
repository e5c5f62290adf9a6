"""A receipt's samples and its bundle."""

import uuid

from django import forms
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from receipts import items, sampling, sizes
from receipts.browsing.selections import Selection
from receipts.exports.items import item_table
from receipts.exports.lists import export_listing
from receipts.models import LedgerEntry
from receipts.results import Results
from receipts.tables import value_rows
from receipts.templatetags.display import OUTCOMES
from receipts.views import find_receipt
from scanbase.actors import Actor
from scanbase.background.pages import prepared
from scanbase.background.work import Progress
from scanbase.web.downloads import download
from scanbase.web.forms import CODE, Form, posted, show
from scanbase.web.paging import Listing
from scanledger.audit.bundles.writing import Bundle
from scanledger.audit.pages.filters import choice
from scanloop.records.outcomes import item_document


class SampleForm(Form):
    size = forms.IntegerField(label="Size", initial=25)
    outcome = choice("Outcome", "Any", OUTCOMES.items())
    seed = forms.CharField(
        label="Seed, or blank for a random one", required=False, widget=forms.TextInput(CODE)
    )


def samples(
    request: HttpRequest, receipt_id: uuid.UUID, number: int | None = None
) -> HttpResponseBase:
    receipt = find_receipt(request, receipt_id)
    form = SampleForm(posted(request))
    listing = Listing(request)
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            made = sampling.draw(
                Actor.of(request), receipt, given["size"], given["outcome"] or None, given["seed"]
            )
            return redirect("sample", receipt_id, made.number)
    drawn = LedgerEntry.objects.filter(subject=receipt.subject, action="receipt.sampled").order_by(
        "-number"
    )
    context = {"receipt": receipt, "samples": Listing(request, "samples").page(drawn, per_page=10)}
    if number is None:
        return show(request, "audit/sample.html", form, **context)
    sample = get_object_or_404(drawn, number=number)
    form.initial.update(size=sample.detail["size"], outcome=sample.detail["outcome"])
    found = sampling.drawn(receipt, sample)
    if listing.exporting:
        table = item_table(Selection(Results(receipt, chain=False), rows=found), "sample")
        return export_listing(
            listing,
            table,
            **{key: sample.detail[key] for key in ("seed", "seed_given", "size", "outcome")},
        )
    paged = listing.page(found)
    rows = []
    for item in items.at(receipt.pk, paged.rows):
        document = item_document(receipt.tool_name, item)
        document["position"] = item.position
        rows.append(
            {"item": document, "values": value_rows(document["values"] or {}, receipt.judge.fields)}
        )
    return show(
        request, "audit/sample.html", form, **context, sample=sample, paged=paged, rows=rows
    )


def bundle(request: HttpRequest, receipt_id: uuid.UUID) -> HttpResponseBase:
    receipt = find_receipt(request, receipt_id)
    work = Bundle(receipt_id)
    if sizes.is_large(sizes.with_sides([receipt])):
        return prepared(request, work)
    return download(request, work.run(Actor.of(request), Progress()))
