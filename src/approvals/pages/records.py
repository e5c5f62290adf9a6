"""The live record of one ID, beside what the scan saw."""

import uuid

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from approvals import records
from receipts.views import find_item, find_receipt
from scanbase.actors import Actor
from scanbase.web.forms import flashing_refusals, local_path


def live(request: HttpRequest, receipt_id: uuid.UUID, position: int) -> HttpResponse:
    receipt = find_receipt(request, receipt_id)
    item = find_item(receipt, position)
    if request.method == "POST":  # A link must not be able to cause a read.
        with flashing_refusals(request):
            look = records.fetch(Actor.of(request), receipt, item)
            back = local_path(request.POST.get("back", ""))
            back = back or reverse("item", args=[receipt_id, position])
            context = {"receipt": receipt, "item": item, "look": look, "back": back}
            return render(request, "approvals/live.html", context)
    return redirect("item", receipt_id, position)
