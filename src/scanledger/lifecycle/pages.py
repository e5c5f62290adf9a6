"""The page that renames, archives, restores or deletes one thing, and the list of uploads."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render

from receipts.exports.lists import export_listing
from scanbase import consequences
from scanbase.actors import Actor
from scanbase.tables.table import table_of
from scanbase.web.forms import EditForm, Form, flashing_refusals, posted, show
from scanbase.web.paging import Listing
from scanbase.web.versions import chosen_version
from scanledger.lifecycle import changes
from scanledger.lifecycle.base import HasVersions, Managed
from scanledger.lifecycle.kinds import KINDS
from scanloop.errors import Refusal
from scans.models import Upload


class _NameForm(Form):
    name = forms.CharField(label="Name", required=False)


def _find(request: HttpRequest, kind: str, key: str) -> Managed[Any]:
    thing = KINDS[kind].find(request.user, key) if kind in KINDS else None
    if thing is None:
        raise Http404
    managed = KINDS[kind](Actor.of(request), thing)
    managed.require_rights()
    return managed


def manage(request: HttpRequest, kind: str, key: str) -> HttpResponse:
    managed = _find(request, kind, key)
    form = _NameForm(posted(request), initial={"name": managed.name})
    if form.is_valid():
        with form.showing_refusals():
            return _carry_out(request, managed, form.cleaned_data["name"])
        managed = _find(request, kind, key)
    return show(
        request,
        "lifecycle/manage.html",
        form,
        managed=managed,
        dependents=list(managed.dependents()),
        applied_from=getattr(managed.thing, "applied_from", ""),
    )


def _carry_out(request: HttpRequest, managed: Managed[Any], name: str) -> HttpResponse:
    noun = f"The {managed.noun}"
    match request.POST.get("do"):
        case "rename":
            changes.rename(managed, name)
            messages.success(request, f"{noun} is now called {managed.name}.")
        case "archive":
            changes.archive(managed)
            messages.success(request, f"{noun} is archived.")
        case "restore":
            changes.restore(managed)
            messages.success(request, f"{noun} is restored.")
        case "delete":
            changes.delete(managed)
            messages.success(request, f"{noun} is deleted.")
            return redirect(managed.list_url)
        case _:
            raise Refusal("Choose one of the buttons.")
    return redirect(managed.url)


def restore_version(request: HttpRequest, kind: str, key: str) -> HttpResponse:
    """It becomes a new version, so the history stays whole."""
    managed = _find(request, kind, key)
    if not isinstance(managed, HasVersions):
        raise Http404
    version = chosen_version(request, managed.thing.versions.all())
    form = EditForm(posted(request), initial={"based_on": managed.thing.current.number})
    with flashing_refusals(request):
        definition = managed.as_of_version(version.number)
        confirmed = form.confirms(consequences.of_edit(managed.actor, managed.thing, definition))
        if not (confirmed and form.is_valid()):
            return show(request, "lifecycle/version.html", form, managed=managed, version=version)
        managed.save(definition, form.cleaned_data["based_on"])
        newest = managed.thing.versions.latest("number").number
        messages.success(request, f"Version {version.number} is restored, as version {newest}.")
    return redirect(managed.url)


def uploads(request: HttpRequest) -> HttpResponseBase:
    listing = Listing(request)
    visible = Upload.objects.visible_to(request.user).filter(name__icontains=listing.search)
    found, shelves = listing.shelf(visible.select_related("uploaded_by").order_by("-uploaded_at"))
    if listing.exporting:
        columns = {key: key for key in ("id", "name", "size", "sha256", "uploaded_at")}
        columns["uploaded_by"] = "uploaded_by.username"
        return export_listing(listing, table_of("files", found, columns))
    context = {"paged": listing.page(found), "shelves": shelves}
    return render(request, "lifecycle/uploads.html", context)
