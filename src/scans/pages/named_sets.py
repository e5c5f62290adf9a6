"""ID sets: the list, one set, its groups, and the form with its preview."""

import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from receipts.exports.lists import export_listing
from receipts.proofs import sha256
from scanbase.actors import Actor
from scanbase.audiences import is_member
from scanbase.tables.table import table_of
from scanbase.web.forms import CODE, Form, go_to, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import Lines, choices, fields_for
from scanloop.contracts.id_files import as_plain_list, holds_one_line_of_ids, read_ids
from scanloop.errors import Fault, Refusal
from scanloop.files.guessing import about_header, first_look, likely_id_column, starts_with_data
from scanloop.files.layout import Layout
from scanloop.files.opening import Source
from scanloop.records.fields import Field
from scanloop.records.inference import propose_fields
from scans import id_sets, named_sets, set_groups, uploads
from scans.models import NamedSet, SavedContract
from scans.pages.tool_form import groups_field
from scans.pages.upload_field import take_upload, upload_field

SHOWN = 10
_ABOUT_GROUPS = (
    "Only their members and auditors can then see the set and what comes of it. "
    "With none, every user can."
)


def index(request: HttpRequest) -> HttpResponseBase:
    listing = Listing(request)
    found = (
        NamedSet.objects.visible_to(request.user)
        .with_groups()
        .filter(name__icontains=listing.search)
        .order_by("-created_at")
    )
    found, shelves = listing.shelf(found)
    if listing.exporting:
        columns = {
            "id": "pk",
            "name": "name",
            "count": "id_set.count",
            "made_by": "created_by.username",
            "made_at": "created_at",
        }
        return export_listing(listing, table_of("ID sets", found, columns))
    return render(request, "id_sets/index.html", {"paged": listing.page(found), "shelves": shelves})


def detail(request: HttpRequest, set_id: uuid.UUID) -> HttpResponse:
    named = get_object_or_404(NamedSet.objects.visible_to(request.user), pk=set_id)
    paged = Listing(request).page(range(named.id_set.count))
    entries = id_sets.entries(named.id_set, paged.page.start_index() - 1, paged.page.end_index())
    context = {
        "named": named,
        "paged": paged,
        "entries": entries,
        "may_use": request.user.has_perm("scans.operate") and is_member(request.user, named.origin),
        "may_change_groups": set_groups.may_change(request.user, named),
    }
    return render(request, "id_sets/detail.html", context)


def groups(request: HttpRequest, set_id: uuid.UUID) -> HttpResponse:
    actor = Actor.of(request)
    named = get_object_or_404(NamedSet.objects.visible_to(request.user), pk=set_id)
    set_groups.require_changer(actor, named)
    form = Form(posted(request), initial={"groups": named.groups})
    form.fields["groups"] = groups_field(_ABOUT_GROUPS)
    if form.is_valid():
        with form.showing_refusals():
            set_groups.change(actor, named, form.cleaned_data["groups"])
            messages.success(request, "The groups were saved.")
            return go_to(request, named.get_absolute_url())
    contracts = SavedContract.objects.filter(origins__contains=[named.origin]).count()
    return show(request, "id_sets/groups.html", form, named=named, contracts=contracts)


class Chosen(NamedTuple):
    """How a list is to be read."""

    layout: Layout
    column: str
    inputs: list[Field]


class SetForm(Form):
    aliases = {"ids": "upload", "input_columns": "inputs"}

    name = forms.CharField(label="Name", max_length=200)
    upload = upload_field("File", "CSV, Excel, ODS, JSON or Parquet, up to 200 MB.")
    pasted = Lines(
        label="Or paste the list",
        help_text="One ID on each line, one line with commas, or cells copied from a spreadsheet.",
        strip=False,  # A tab at either end stands for an empty cell.
        required=False,
        widget=forms.Textarea(CODE | {"rows": "6"}),
    )
    no_header = forms.BooleanField(label="The first row is data, and not headings", required=False)
    column = forms.CharField(label="ID column", required=False, widget=forms.Select)
    inputs = forms.Field(
        label="Input columns",
        help_text="Values that come with each ID, which a rule reads as input.NAME.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, data: QueryDict | None, user: Any) -> None:
        super().__init__(data)
        self._user = user
        self.fields |= fields_for(Layout, "layout")
        self.fields["groups"] = groups_field(_ABOUT_GROUPS)
        if data and data.get("pasted", "").strip():
            self.aliases = self.aliases | {"ids": "pasted"}

    def clean_groups(self) -> list[str]:
        """Here, so that the preview and its button outlast the error."""
        names: list[str] = self.cleaned_data["groups"]
        try:
            set_groups.check(self._user, names)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.problems[0].message) from None
        return names

    @property
    def layout(self) -> list[forms.BoundField]:
        return self.under("layout")

    @property
    def is_pasted(self) -> bool:
        return bool((self.cleaned_data.get("pasted") or "").strip())

    @contextmanager
    def source(self) -> Iterator[Source]:
        try:
            if self.is_pasted:
                # A paste seldom ends with a line break, and is not cut short for that.
                yield Source(io.BytesIO(f"{self.cleaned_data['pasted']}\n".encode()), "")
            elif self.cleaned_data.get("upload"):
                with uploads.opened(self.cleaned_data["upload"]) as source:
                    yield source
            else:
                raise Refusal("Choose a file, or paste a list.", "ids")
        except Fault as fault:
            raise Refusal(fault.reason, "ids") from None

    def look(self, source: Source) -> Chosen:
        """Offers the columns, and gives what was chosen.

        A choice that the list does not have is guessed afresh.
        """
        given = self.cleaned_data
        data = self.data
        stated = Layout.parse(
            {
                name.removeprefix("layout."): value
                for name, value in given.items()
                if name.startswith("layout.") and value not in ("", None)
            },
            "layout",
        )
        # Pasted IDs may hold commas, as those of several columns do. Cells from a spreadsheet come
        # with tabs.
        if self.is_pasted or holds_one_line_of_ids(source, stated):
            headless = as_plain_list(stated)
        else:
            headless = stated.model_copy(update={"header_row": 0})
        layout = headless if given["no_header"] else stated
        seen = first_look(source, layout)
        column = given.get("column", "")
        if "looked" not in data and layout.header_row is None and starts_with_data(seen):
            data["no_header"] = "on"  # type: ignore[index]
            layout = headless
            seen = first_look(source, layout)
        if column not in seen.names:
            first = next(iter(seen.names), "")
            column = data["column"] = likely_id_column(seen) or first  # type: ignore[index]
        self.about_header = about_header(seen)
        found = propose_fields(seen.rows, flat=True, zone=timezone.get_current_timezone_name())
        offered = [
            Field.parse({**keys, "name": name})
            for name, keys, _ in found
            if "." not in name and keys["type"] != "list"
        ]
        offered = [field for field in offered if field.location != column]
        self.fields["column"].widget.choices = choices(seen.names)
        self.fields["inputs"].widget.choices = list(map(_as_choice, offered))
        layout = layout.model_copy(update={"sheet": layout.sheet or seen.sheet})
        inputs = [field for field in offered if field.location in (given["inputs"] or ())]
        return Chosen(layout, column, inputs)


def _as_choice(field: Field) -> tuple[str, str]:
    nulls = "".join(f", {word} is null" for word in field.null_values)
    return field.location, f"{field.location} ({field.type}{nulls})"


def write(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("scans.operate")
    data = request.POST.copy() if request.method == "POST" else None
    form = SetForm(data, request.user)
    preview = None
    if data is not None:
        uploads.require_own(request.user, data.get("upload", "").strip())
        try:
            _take_list(request, data)
            refusal = None
        except Refusal as error:
            refusal = error
        form = SetForm(data, request.user)
        form.is_valid()
        saving = "save" in data and "looked" in data
        if not saving:
            form.errors.pop("name", None)
        with form.showing_refusals():
            if refusal:
                raise refusal
            with form.source() as source:
                layout, column, inputs = form.look(source)
                if saving and not form.errors:
                    return _save(request, form, source, Chosen(layout, column, inputs))
                preview = _preview(source, column, layout, inputs)
    return show(request, "id_sets/form.html", form, preview=preview)


def _save(request: HttpRequest, form: SetForm, source: Source, chosen: Chosen) -> HttpResponse:
    actor = Actor.of(request)
    given = form.cleaned_data
    layout, column, inputs = chosen
    named = named_sets.create(
        actor, given["name"], source, column, layout, inputs, groups=given["groups"]
    )
    named_sets.discard_upload(actor, given["upload"])
    messages.success(request, "The set is saved, and can no longer change.")
    return go_to(request, named.get_absolute_url())


def _take_list(request: HttpRequest, data: QueryDict) -> None:
    """A new file or paste is looked at afresh."""
    earlier = data.get("upload", "").strip()
    upload = take_upload(request, "upload")
    if upload:
        data["upload"] = upload
        data["pasted"] = ""
        file_name = request.FILES["upload-file"].name or ""  # type: ignore[union-attr]
        data["name"] = data.get("name") or file_name[:200]
    elif data.get("pasted", "").strip():
        data["upload"] = ""
    if data.get("upload", "").strip() != earlier:
        named_sets.discard_upload(Actor.of(request), earlier)
    first_line = data.get("pasted", "").strip().partition("\n")[0].strip()
    mark = sha256(data.get("upload", "") + first_line)
    if data.get("looked") != mark:
        for key in ("looked", "no_header", "column"):
            data.pop(key, None)
    data["mark"] = mark


def _preview(source: Source, column: str, layout: Layout, inputs: list[Field]) -> dict[str, Any]:
    found = read_ids(source, column, layout, inputs)
    first = [
        (entry.item_id, msgspec.json.decode(entry.inputs or "{}"))
        for entry in islice(found.ids, SHOWN)
    ]
    rows = [(item_id, [values[field.name] for field in inputs]) for item_id, values in first]
    return {
        "count": len(found.ids),
        "duplicates": found.ids.duplicates,
        "notes": found.notes,
        "warnings": found.warnings,
        "inputs": inputs,
        "rows": rows,
    }
