"""Actions: the list, one action, and the form."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render

from approvals import actions
from approvals.action import Action
from approvals.listing import with_status
from approvals.models import RegisteredAction, Request
from approvals.senders import SENDERS
from receipts.exports.lists import export_listing
from scanbase import consequences
from scanbase.actors import Actor
from scanbase.tables.table import table_of
from scanbase.web.endpoint_form import EndpointForm
from scanbase.web.forms import go_to, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import Quantity, WholeNumber, described
from scanbase.web.versions import chosen_version

_EFFECTS = [("reversible", "Reversible: it can be undone"), ("irreversible", "Irreversible")]


class ActionForm(EndpointForm):
    name_help = "Say what it does, as in suspend_account."
    description_help = "What happens to an item, and how it is undone. Reviewers decide by this."

    def __init__(self, data: Any, kind: str, current: Action | None = None) -> None:
        sender = SENDERS[kind]
        super().__init__(data, kind, sender.config_model, current)
        self.title = sender.title
        self.blurb = sender.blurb
        self.fields |= {
            "effect": forms.ChoiceField(label="Effect", choices=_EFFECTS, widget=forms.RadioSelect),
            "approvers": WholeNumber(
                label="Approvers",
                help_text="If blank: 1, or 2 for an irreversible action.",
                required=False,
                widget=forms.TextInput({"inputmode": "numeric"}),
            ),
            "expires_after_hours": Quantity(
                label="Hours until a proposal expires",
                initial=72,
                widget=forms.TextInput({"inputmode": "decimal"}),
            ),
        }

    def action(self) -> Action:
        return Action.parse(self.given("effect", "approvers", "expires_after_hours"))


def find_action(request: HttpRequest, name: str) -> RegisteredAction:
    return get_object_or_404(RegisteredAction.objects.visible_to(request.user), name=name)


def index(request: HttpRequest) -> HttpResponseBase:
    listing = Listing(request)
    found = (
        RegisteredAction.objects.visible_to(request.user)
        .with_current()
        .filter(name__icontains=listing.search)
        .order_by("name")
    )
    found, shelves = listing.shelf(found)
    if listing.exporting:
        columns = {
            key: f"current.definition.{key}" for key in ("name", "kind", "effect", "description")
        }
        return export_listing(
            listing, table_of("actions", found, columns | {"version": "current.number"})
        )
    return render(request, "actions/index.html", {"paged": listing.page(found), "shelves": shelves})


def detail(request: HttpRequest, name: str) -> HttpResponse:
    registered = find_action(request, name)
    version = chosen_version(request, registered.versions.all())
    requests = with_status(Request.objects.visible_to(request.user).filter(action=registered))
    context = {
        "version": version,
        "action": version.definition,
        "settings": described(version.definition.settings, defaults=True),
        "versions": registered.versions.select_related("created_by").order_by("-number")[:50],
        "paged": Listing(request, "requests").page(requests, per_page=10),
    }
    return render(request, "actions/detail.html", context)


def choose_kind(request: HttpRequest) -> HttpResponse:
    Actor.of(request).require("approvals.register_actions")
    kinds = [
        {"name": name, "title": sender.title, "blurb": sender.blurb}
        for name, sender in SENDERS.items()
    ]
    return render(request, "actions/kinds.html", {"kinds": kinds})


def register(request: HttpRequest, kind: str) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("approvals.register_actions")
    if kind not in SENDERS:
        raise Http404
    form = ActionForm(posted(request), kind)
    if form.is_valid():
        with form.showing_refusals():
            registered = actions.register(actor, form.action())
            messages.success(
                request,
                f"{registered.name} is registered. Operators can propose it from a receipt.",
            )
            return go_to(request, registered.get_absolute_url())
    return show(request, "actions/form.html", form)


def edit(request: HttpRequest, name: str) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("approvals.register_actions")
    registered = find_action(request, name)
    form = ActionForm(
        posted(request), registered.current.definition.kind, registered.current.definition
    )
    form.initial["based_on"] = registered.current.number
    if form.is_valid():
        with form.showing_refusals():
            if form.confirms(consequences.of_edit(actor, registered, form.action())):
                return _save_edit(request, registered, form)
    return show(request, "actions/form.html", form, registered=registered)


def _save_edit(
    request: HttpRequest, registered: RegisteredAction, form: ActionForm
) -> HttpResponse:
    given = form.cleaned_data
    edited = actions.edit(
        Actor.of(request),
        registered,
        form.action(),
        given["based_on"],
        shares_secrets=given["shares_secrets"],
    )
    messages.success(request, f"Saved as version {edited.current.number}.")
    return go_to(request, edited.get_absolute_url())
