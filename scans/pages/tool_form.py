"""The form that registers or edits a tool."""

from typing import Any

from django import forms

from receipts.frame.forms import CODE, Form, dotted
from receipts.frame.schema_fields import fields_for
from scanloop.readers import reader_for
from scanloop.tool import Tool, ToolLimits
from scans.pages.endpoint_form import EndpointForm
from scans.pages.field_rows import FieldRows


class ToolForm(EndpointForm):
    name_help = "Say what it reads, as in billing_get_account."
    description_help = "What it returns, and an example of an ID."

    def __init__(self, data: Any, kind: str, current: Tool | None = None) -> None:
        reader = reader_for(kind)
        super().__init__(data, kind, reader.config_model, current)
        self.title, self.blurb = reader.title, reader.blurb
        if current:
            self.initial.update(dotted("limits", current.limits.model_dump()), fields=current.fields)
        self.fields |= {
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
            "reviewers_see_reply": forms.BooleanField(
                label="Reviewers may see the whole reply",
                help_text="A record that they fetch live then shows all that the source gave, not just these fields.",
                required=False,
            ),
            **fields_for(ToolLimits, "limits"),
        }

    @property
    def limits(self) -> list[forms.BoundField]:
        return self.under("limits")

    def tool(self) -> Tool:
        more = {"fields": self.cleaned_data["fields"], "limits": self.values_under("limits")}
        return Tool.parse(self.given("label", "reviewers_see_reply") | more)


class TrialForm(Form):
    item_id = forms.CharField(label="ID to read", widget=forms.TextInput(CODE))
