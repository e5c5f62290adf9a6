"""The administrator's form."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from approvals.models import RegisteredAction
from scanbase.actors import Actor
from scanbase.web.forms import CODE, Form, dotted, go_to, posted, show
from scanbase.web.schema_fields import choices, fields_for, secret_box
from scanledger.assistant import configuring
from scanledger.assistant.setup import Budget, Prices, Setup
from scans.models import RegisteredTool


class SetupForm(Form):
    def __init__(self, data: Any, current: Setup | None) -> None:
        super().__init__(data)
        shown = (current or Setup(model="-")).model_dump()
        self.initial = shown | dotted("budget", shown["budget"]) | dotted("prices", shown["prices"])
        self.initial["model"] = current and current.model

        def ticks(label: str, model: Any) -> forms.Field:
            names = choices(model.objects.order_by("name").values_list("name", flat=True))
            return forms.MultipleChoiceField(
                label=label, required=False, choices=names, widget=forms.CheckboxSelectMultiple
            )

        kept = " Leave it blank to keep the stored one." if current else ""
        self.fields = {
            "key": secret_box(
                "API key", help_text=f"It is stored encrypted, and never shown again.{kept}"
            ),
            "model": forms.CharField(
                label="Model", help_text="Its name in the API.", widget=forms.TextInput(CODE)
            ),
            "strict": forms.BooleanField(
                label="Have the API enforce every tool's schema",
                help_text="Untick this if the model answers that its grammar is too large. "
                "Scanledger checks each call anyway.",
                required=False,
            ),
            "tools": ticks("Read tools", RegisteredTool),
            "actions": ticks("Actions that it may propose", RegisteredAction),
            **fields_for(Budget, "budget"),
            **fields_for(Prices, "prices"),
        }

    def setup(self) -> Setup:
        given = {key: self.cleaned_data[key] for key in ("model", "strict", "tools", "actions")}
        return Setup.parse(given | {key: self.values_under(key) for key in ("budget", "prices")})


def page(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("assistant.configure")
    if "off" in request.POST:
        configuring.turn_off(actor)
        messages.success(request, "The assistant is off, and its key is erased.")
        return redirect("assistant_settings")
    current = configuring.current()
    form = SetupForm(posted(request), current.setup if current else None)
    if form.is_valid():
        with form.showing_refusals():
            configuring.configure(actor, form.setup(), form.cleaned_data["key"])
            messages.success(request, "The assistant is on.")
            return go_to(request, reverse("assistant"))
    parts = {name: form.under(name) for name in ("budget", "prices")}
    return show(
        request,
        "assistant/settings.html",
        form,
        **parts,
        on=bool(current),
        address=settings.ASSISTANT_URL,
    )
