"""The live record of one ID, beside what the scan saw."""

import uuid

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from approvals import records
from receipts.views import find_item, find_receipt
from scanbase.actors import Actor
from scanbase.web.forms import flashing_refusals


def live(request: HttpRequest, receipt_id: uuid.UUID, position: int) -> HttpResponse:
    receipt = find_receipt(request, receipt_id)
    item = find_item(receipt, position)
    if request.method == "POST":  # A link must not be able to cause a read.
        with flashing_refusals(request):
            look = records.fetch(Actor.of(request), receipt, item)
            return render(
                request, "approvals/live.html", {"receipt": receipt, "item": item, "look": look}
            )
    return redirect("item", receipt_id, position)
