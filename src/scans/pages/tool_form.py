"""The form that registers or edits a tool."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group

from scanbase.web.endpoint_form import EndpointForm
from scanbase.web.forms import CODE, Form, dotted, filled
from scanbase.web.schema_fields import choices, fields_for, place
from scanloop.contracts.tool import KeepDays, Tool, ToolLimits
from scanloop.errors import Refusal
from scanloop.readers import reader_for
from scanloop.readers.directory import DirectoryConfig
from scanloop.readers.files import FileConfig
from scanloop.secrets import REFERENCE
from scans import advice
from scans.pages.field_rows import FieldRows
from scans.pages.upload_field import upload_field

_ABOUT_GROUPS = (
    "Only their members can then use it, or see its contracts, receipts and "
    "proposals. Auditors see every tool's history. Groups are kept under Admin."
)


def groups_field(help_text: str = _ABOUT_GROUPS) -> forms.Field:
    groups = Group.objects.order_by("name").values_list("name", flat=True)
    return forms.MultipleChoiceField(
        label="Limit it to these groups",
        help_text=help_text,
        choices=choices(groups),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


class _Unechoed(forms.Textarea):
    """What was pasted holds credentials, so only the browser keeps it."""

    def format_value(self, value: Any) -> str:
        return ""


def _curl_field() -> forms.Field:
    return forms.CharField(
        label="A curl command",
        help_text="From the API's docs, or a browser's “Copy as cURL”. It is read, and never run.",
        required=False,
        widget=_Unechoed(CODE | {"rows": "3", "hx-preserve": "true", "autocomplete": "off"}),
    )


class ToolForm(EndpointForm):
    name_help = "People and agents choose a tool by its name and description."
    description_help = "What it returns, when to use it, and an example of an ID."

    def __init__(self, data: Any, kind: str, current: Tool | None = None) -> None:
        reader = reader_for(kind)
        super().__init__(data, kind, reader.config_model, current)
        self.title = reader.title
        self.blurb = reader.blurb
        self.takes_secrets = not issubclass(reader.config_model, FileConfig | DirectoryConfig)
        self.offered: dict[str, list[str]] = {}
        self._takes_several = self.fields.pop("config.uploads", None) is not None
        plain = self.fields.get("config.upload")
        if plain:
            box = upload_field(plain.label, plain.help_text, several=self._takes_several)
            self.fields["config.upload"] = place(box, "")
            self.aliases["config.uploads"] = "config.upload"
        if current and plain:
            self.initial["config.upload"] = " ".join(current.settings.upload_ids())
        self.pasted_secrets: dict[str, str] = {}
        self._stays_private = bool(current and current.private)
        if reader.takes_curl:
            self.fields["curl"] = _curl_field()
        if reader.attested:
            self.fields["attested"] = forms.BooleanField(
                label="I attest that this tool only reads",
                help_text="Scanledger cannot check that. Your word is recorded in the ledger.",
                error_messages={
                    "required": (
                        "Tick the box once you have made sure that the tool changes nothing."
                    )
                },
            )
        if current:
            self.initial.update(dotted("limits", current.limits.model_dump()))
            self.initial.update(dotted("keep_days", current.keep_days.model_dump()))
            self.initial["fields"] = current.fields
        self.fields |= {
            "sample_id": forms.CharField(
                label="ID of a sample",
                help_text=(
                    "Leave it blank to take the first record that the source lists, "
                    "if it lists any."
                ),
                required=False,
                widget=forms.TextInput(CODE),
            ),
            "groups": groups_field(),
            "fields": FieldRows(
                "field",
                label="Fields",
                help_text=(
                    "Nothing else in a record can ever be seen. "
                    "A part of a list is named as in invoices.due."
                ),
            ),
            "label": forms.CharField(
                label="Label",
                help_text=(
                    "The name of a ticked text field to show beside each ID, "
                    "such as the customer's name."
                ),
                required=False,
                widget=forms.TextInput(CODE),
            ),
            "reviewers_see_reply": forms.BooleanField(
                label="Reviewers may see the whole reply",
                help_text=(
                    "A record that they fetch live then shows all that the source gave, "
                    "not just these fields."
                ),
                required=False,
            ),
            **fields_for(ToolLimits, "limits"),
            **fields_for(KeepDays, "keep_days"),
        }
        # As on the page, for the list of errors.
        self.order_fields(
            [
                *(one.name for part in self.parts.values() for one in part),
                "secrets",
                "sample_id",
                "fields",
            ]
        )

    @property
    def limits(self) -> list[forms.BoundField]:
        return self.under("limits")

    @property
    def periods(self) -> list[forms.BoundField]:
        return self.under("keep_days")

    @property
    def advice(self) -> list[advice.Point]:
        return advice.advise(self["name"].value() or "", self["description"].value() or "")

    @property
    def has_proposals(self) -> bool:
        return any("sample" in row for row in self["fields"].value().values())

    def given_config(self) -> dict[str, Any]:
        config = super().given_config()
        ids = config.get("upload", "").split()
        if self._takes_several and len(ids) > 1:
            del config["upload"]
            config["uploads"] = ids
        return config

    def take_secrets(self, pasted: dict[str, str]) -> None:
        self.pasted_secrets = pasted
        for name in pasted.keys() & self._config_model.named_secrets.keys():
            self[f"secrets.{name}"].help_text = "Leave it blank to use the command's."

    def given_secrets(self) -> dict[str, str]:
        """A pasted command gives those that the settings need, unless they were typed."""
        typed = super().given_secrets()
        config = repr(self.given_config())
        way = self.cleaned_data.get("config.auth")
        named = self._config_model.named_secrets
        needed = {name for name, secret in named.items() if way in secret.when}
        needed.update(REFERENCE.findall(config))
        return filled({name: self.pasted_secrets.get(name) for name in needed}) | typed

    def offer(self, values: dict[str, list[str]]) -> None:
        for key in values:
            self.fields[f"config.{key}"].widget.attrs["list"] = f"offered-{key}"
        self.offered = values

    def tool(self) -> Tool:
        if not self.cleaned_data["fields"] and self.has_proposals:
            raise Refusal("Tick at least one field.", "fields")
        more = {"fields": self.cleaned_data["fields"], "limits": self.values_under("limits")}
        more["keep_days"] = self.values_under("keep_days")
        more["private"] = self._stays_private and not self.cleaned_data["groups"]
        offered = {row["name"] for row in self["fields"].value().values() if "sample" in row}
        if self.cleaned_data["label"] in offered - {row["name"] for row in more["fields"]}:
            more["label"] = None  # It was suggested along with a field that was then left unticked.
        return Tool.parse(self.given("label", "reviewers_see_reply", "groups") | more)


class TrialForm(Form):
    item_id = forms.CharField(
        label="ID to read",
        required=False,
        widget=forms.TextInput(CODE | {"placeholder": "Blank for the first that is listed"}),
    )
