"""Legal holds: the list, placing one and releasing one."""

import re

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from scanbase.actors import Actor
from scanbase.web.forms import CODE, Form, flashing_refusals, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import Lines
from scanledger.erasure import holds

_AN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class HoldForm(Form):
    on = forms.CharField(
        label="Contract, pack run or receipt",
        help_text="Its ID, or the address of its page.",
        widget=forms.TextInput(CODE),
    )
    reason = Lines(
        label="Reason",
        help_text="Everyone who can see what is held can read it.",
        widget=forms.Textarea({"rows": "2"}),
    )

    def clean_on(self) -> str:
        given: str = self.cleaned_data["on"]
        found = _AN_ID.search(given)
        return found[0] if found else given


def index(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("erasure.manage" if request.method == "POST" else "erasure.read")
    form = HoldForm(posted(request), initial={"on": request.GET.get("on", "")})
    if form.is_valid():
        with form.showing_refusals():
            hold = holds.place(actor, form.cleaned_data["on"], form.cleaned_data["reason"])
            messages.success(request, f"Nothing of the {hold.noun} is erased until it is released.")
            return redirect("holds")
    paged = Listing(request).page(holds.visible_to(request.user))
    rows = holds.described(request.user, list(paged.rows))
    return show(request, "erasure/holds.html", form, paged=paged, rows=rows)


@require_POST
def release(request: HttpRequest, hold_id: int) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("erasure.manage")
    with flashing_refusals(request):
        holds.release(actor, get_object_or_404(holds.visible_to(request.user), pk=hold_id))
        messages.success(request, "It is released. What it alone has kept will now be erased.")
    return redirect("holds")
