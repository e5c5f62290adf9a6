"""From a source, by way of a sample, to a tool."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict

from scanbase import consequences
from scanbase.actors import Actor
from scanbase.web.forms import filled, go_to, show
from scanbase.web.rows import Rows
from scanbase.web.schema_fields import OneOrSeveral
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal, under
from scanloop.net.curl import Pasted, read_curl
from scanloop.readers import reader_for
from scanloop.records.inference import Proposed
from scans import advice, samples, tools, uploads
from scans.models import RegisteredTool
from scans.pages.tool_form import ToolForm
from scans.pages.upload_field import take_upload

_BEFORE_A_SAMPLE = ("config.", "secrets", "sample_id", "curl")


class Guide:
    """Fetching a sample fills in more of what was posted, and the form is then drawn from that."""

    template = "tools/form.html"
    form_class = ToolForm

    def __init__(self, request: HttpRequest, kind: str, registered: RegisteredTool | None) -> None:
        self.request = request
        self.actor = Actor.of(request)
        self.kind = kind
        self.registered = registered
        self.data: QueryDict | None = request.POST.copy() if request.method == "POST" else None
        self.fetched: samples.Fetched | None = None
        self.offered: dict[str, list[str]] = {}
        self.pasted = Pasted()

    def _form(self) -> ToolForm:
        current = self.registered and self.registered.current
        form = self.form_class(self.data, self.kind, current.definition if current else None)
        form.initial["based_on"] = current and current.number
        form.offer(self.offered)
        form.take_secrets(filled(self.pasted.secrets))
        return form

    def respond(self) -> HttpResponse:
        sampling = "fetch" in self.request.POST or "paste" in self.request.POST
        refusal = None
        try:
            if self.data is not None:
                self._take_file(self.data)
                self._take_command(self.data)
                if sampling:
                    self._sample(self.data)
        except Refusal as error:
            refusal = error
        form = self._form()
        valid = form.is_valid()
        for name in list(form.errors) if sampling else ():
            if not name.startswith(_BEFORE_A_SAMPLE):
                del form.errors[name]
        with form.showing_refusals():
            if refusal:
                raise Refusal.of(
                    [one for one in refusal.problems if one.key not in form.errors]
                    or refusal.problems
                )
            if valid and not sampling:
                saved = self._save(form)
                if saved:
                    return saved
        return show(
            self.request, self.template, form, registered=self.registered, fetched=self.fetched
        )

    def _save(self, form: ToolForm) -> HttpResponse | None:
        """None if it must first say what the edit will break."""
        if self.registered is None:
            saved = tools.register(self.actor, form.tool())
            messages.success(self.request, f"{saved.name} is registered. Test it with one ID.")
        elif not form.confirms(consequences.of_edit(self.actor, self.registered, form.tool())):
            return None
        else:
            based_on = form.cleaned_data["based_on"]
            shares = form.cleaned_data["shares_secrets"]
            saved = tools.edit(
                self.actor, self.registered, form.tool(), based_on, shares_secrets=shares
            )
            same = saved.current.number == self.registered.current.number
            messages.success(
                self.request,
                f"Saved. It is {'still' if same else 'now'} version {saved.current.number}.",
            )
        return go_to(self.request, saved.get_absolute_url())

    def _take_file(self, data: QueryDict) -> None:
        """A file that has just been chosen replaces a path or an address, and they replace it."""
        upload = take_upload(self.request, "config.upload")
        if "config.upload" not in self._form().fields:
            return
        if upload:
            data["config.upload"] = upload
            data["config.path"] = data["config.url"] = ""
        elif data.get("config.path", "").strip() or data.get("config.url", "").strip():
            data["config.upload"] = ""

    def _take_command(self, data: QueryDict) -> None:
        """It is posted again each time, since its secrets are never sent back to the browser."""
        if not ("paste" in data or data.get("curl", "").strip()):
            return
        with under("curl"):
            self.pasted = read_curl(data.get("curl", ""))
        if "paste" not in data:
            return
        form = self._form()
        form.is_valid()
        config = dict(self.pasted.config)
        if "queries" in config:
            config["queries"] = form.given_config().get("queries", {}) | config["queries"]
        _set_config(data, form, config)
        data["sample_id"] = self.pasted.sample_id
        named = reader_for(self.kind).config_model.named_secrets
        blank = [
            name for name, value in self.pasted.secrets.items() if not (value or name in named)
        ]
        rows = form.fields["secrets"]
        if blank and isinstance(rows, Rows):
            _set_rows(data, "secrets", rows, [{"name": name} for name in blank])

    def _sample(self, data: QueryDict) -> None:
        form = self._form()
        form.is_valid()
        config = form.given_config()
        secrets = form.given_secrets()
        shares = form.cleaned_data["shares_secrets"]
        guess = samples.guess(
            self.actor, self.kind, config, secrets, self.registered, shares_secrets=shares
        )
        self.offered = guess.choices
        # Once a choice has been on the page, a blank is a choice too.
        settled = guess.choices if self.registered or form.has_proposals else ()
        fresh = {key: value for key, value in guess.settings.items() if key not in settled}
        _set_config(data, form, fresh)
        form = self._form()
        form.is_valid()
        if any(name.startswith(_BEFORE_A_SAMPLE) for name in form.errors):
            return
        tool = samples.draft(
            self.kind, form.given_config(), secrets, self.registered, shares_secrets=shares
        )
        self.fetched = samples.fetch(
            self.actor, tool, form.cleaned_data["sample_id"], self.registered
        )
        if not self.fetched.fault:
            self._propose(data, form, self.fetched.fields)
            self._suggest_words(data, tool, self.fetched.item_id)

    def _propose(self, data: QueryDict, form: ToolForm, proposed: list[Proposed]) -> None:
        """Rows that were typed or ticked stay as they are. Those of an earlier sample make way."""
        rows = form.fields["fields"]
        assert isinstance(rows, Rows)
        kept = [row for _, row in rows.chosen(form["fields"].value()) if row.get("name")]
        known: set[object] = {row["name"] for row in kept}
        known |= {_place(row["name"], row.get("path")) for row in kept}
        new = [
            {
                **keys,
                "name": name,
                "sample": example,
                "presence": next((k for k in ("optional", "nullable") if k in keys), ""),
            }
            for name, keys, example in proposed
            if name not in known and _place(name, keys.get("path")) not in known
        ]
        _set_rows(data, "fields", rows, kept + new)
        if not (self.registered or data.get("label")):
            data["label"] = advice.suggested_label(
                row["name"] for row in new if row.get("type") == "text"
            )

    def _suggest_words(self, data: QueryDict, tool: Tool, item_id: str) -> None:
        source, thing = tool.settings.suggested_name()
        upload = uploads.find(next(iter(tool.settings.upload_ids()), None))
        if upload:
            source = upload.name.partition(".")[0]
        if not (self.registered or data.get("name")):
            data["name"] = advice.suggested_name(source, thing)
        if not data.get("description"):
            data["description"] = advice.suggested_description(source, thing, item_id)


def _set_config(data: QueryDict, form: ToolForm, settings: dict[str, Any]) -> None:
    for key, value in settings.items():
        field = form.fields[f"config.{key}"]
        if isinstance(field, Rows):
            _set_rows(data, f"config.{key}", field, field.to_rows(value))
        else:
            given = [value] if value and isinstance(field, OneOrSeveral) else value
            data[f"config.{key}"] = field.prepare_value(given) or ""


def _place(name: str, path: str | None) -> tuple[str, str]:
    holder, _, own = name.rpartition(".")
    return holder, (path or own).casefold()


def _set_rows(data: QueryDict, name: str, field: Rows, rows: list[dict[str, Any]]) -> None:
    for key in [key for key in data if key.startswith(f"{name}-")]:
        del data[key]
    for number, row in enumerate(rows):
        for column, value in row.items():
            typed = field.columns[column].prepare_value(value) if column in field.columns else value
            data[f"{name}-{number}-{column}"] = str(typed)
