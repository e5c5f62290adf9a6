"""The form that registers or edits a tool."""

from typing import Any

from django import forms

from receipts.frame.forms import CODE, Form, dotted, filled
from receipts.frame.schema_fields import Lines, fields_for, secret_rows
from scanloop.readers import reader_for
from scanloop.tool import Tool, ToolLimits
from scans.pages.field_rows import FieldRows


class ToolForm(Form):
    aliases = {"config": "config.url"}

    def __init__(self, data: Any, kind: str, current: Tool | None = None) -> None:
        super().__init__(data, initial=_initial(current) if current else {})
        self.kind, self.reader = kind, reader_for(kind)
        self.title, self.blurb = self.reader.title, self.reader.blurb
        self.fields |= {
            "name": forms.CharField(
                label="Name",
                help_text="Say what it reads, as in billing_get_account. It cannot be changed later.",
                widget=forms.TextInput(CODE),
                disabled=current is not None,
            ),
            "description": Lines(
                label="Description",
                help_text="What it returns, and an example of an ID.",
                required=False,
                widget=forms.Textarea({"rows": 2}),
            ),
            **fields_for(self.reader.config_model, "config"),
            "secrets": secret_rows(),
            "fields": FieldRows(
                "field",
                label="Fields",
                help_text="Nothing else in a record can ever be seen. For a list such as invoices, add a row of "
                "type list, then a row for each of its parts, such as invoices.due.",
            ),
            "label": forms.CharField(
                label="Label",
                help_text="The name of a text field to show beside each ID, such as the customer's name.",
                required=False,
                widget=forms.TextInput(CODE),
            ),
            **fields_for(ToolLimits, "limits"),
        }

    @property
    def config(self) -> list[forms.BoundField]:
        return self.under("config")

    @property
    def limits(self) -> list[forms.BoundField]:
        return self.under("limits")

    def tool(self) -> Tool:
        given = filled({key: self.cleaned_data[key] for key in ("name", "description", "label")})
        given |= {"secrets": filled(self.cleaned_data["secrets"]), "fields": self.cleaned_data["fields"]}
        config = self.values_under("config")
        config = self.reader.config_model.parse(config, "config").model_dump(exclude_defaults=True)
        return Tool.parse(given | {"kind": self.kind, "config": config, "limits": self.values_under("limits")})


def _initial(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "label": tool.label,
        "fields": tool.fields,
        "secrets": dict.fromkeys(tool.secret_names(), ""),
        **dotted("config", tool.settings.model_dump()),
        **dotted("limits", tool.limits.model_dump()),
    }


class TrialForm(Form):
    item_id = forms.CharField(label="ID to read", widget=forms.TextInput(CODE))
