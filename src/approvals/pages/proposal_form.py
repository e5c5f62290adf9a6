"""The form in which an operator writes a proposal's reason and payload."""

from typing import Any

from django import forms

from approvals.action import Action
from scanbase.web.forms import CODE, EditForm, Form, dotted
from scanbase.web.rows import Rows
from scanbase.web.schema_fields import Lines, PastedJson, WholeNumber


def _reason(help_text: str) -> forms.Field:
    return Lines(label="Reason", help_text=help_text, widget=forms.Textarea({"rows": 2}))


class ProposalForm(EditForm):
    def __init__(
        self, data: Any, action: Action, reason: str, template: dict[str, Any] | None
    ) -> None:
        super().__init__(data, initial={"reason": reason})
        self.is_mail = action.kind == "email"
        self.fields["reason"] = _reason("Why this should be done. The reviewer reads it first.")
        if self.is_mail:
            self._add_mail_fields(template)
        else:
            self._add_body_fields({"id": "{id}"} if template is None else template)

    def _add_mail_fields(self, template: dict[str, Any] | None) -> None:
        self.initial.update(dotted("payload", template))
        self.fields |= {
            "payload.to": forms.CharField(label="Recipient", widget=forms.TextInput(CODE)),
            "payload.subject": forms.CharField(label="Subject"),
            "payload.body": Lines(label="Text", widget=forms.Textarea({"rows": 6})),
        }

    def _add_body_fields(self, template: dict[str, Any]) -> None:
        flat = all(
            key == key.strip() != "" and isinstance(v, str) and "\n" not in v
            for key, v in template.items()
        )
        self.initial["payload" if flat else "json"] = template
        columns: dict[str, forms.Field] = {
            name: forms.CharField(
                label=name.capitalize(),
                required=False,
                strip=name == "name",
                widget=forms.TextInput(CODE),
            )
            for name in ("name", "value")
        }
        self.fields |= {
            "payload": Rows(
                columns, "value", label="Body", help_text="Each row becomes text in a JSON object."
            ),
            "json": PastedJson(
                label="JSON body",
                help_text="For a body that nests, or holds numbers. It is used in place of the rows.",
                required=False,
                widget=forms.Textarea(CODE | {"rows": "6"}),
            ),
        }
        if self["json"].value():
            self.aliases = {"payload": "json"}

    @property
    def mail_fields(self) -> list[forms.BoundField]:
        return self.under("payload")

    def clean_json(self) -> Any:
        if not isinstance(body := self.cleaned_data["json"], dict | None):
            raise forms.ValidationError("The body must be an object, between { and }.")
        return body

    def template(self) -> dict[str, Any] | None:
        """None while its fields have errors."""
        if set(self.errors) - {"reason"}:
            return None
        if self.is_mail:
            return self.values_under("payload")
        return dict(self.cleaned_data["json"] or self.cleaned_data["payload"])


class StandingForm(Form):
    reason = _reason("Why these proposals should not need a review each.")
    cap = WholeNumber(
        label="Most items",
        help_text="In all, over its whole life.",
        widget=forms.TextInput({"inputmode": "numeric"}),
    )
    days = WholeNumber(
        label="Days until it expires",
        help_text="Counted from now.",
        initial=30,
        widget=forms.TextInput({"inputmode": "numeric"}),
    )
