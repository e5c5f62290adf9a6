"""The form in which an operator writes a proposal's reason and payload."""

from typing import Any

from django import forms

from approvals.action import Action
from scanbase.web.forms import EditForm, Form
from scanbase.web.schema_fields import Lines, WholeNumber


def _reason(help_text: str) -> forms.Field:
    return Lines(label="Reason", help_text=help_text, widget=forms.Textarea({"rows": 2}))


class ProposalForm(EditForm):
    def __init__(
        self, data: Any, action: Action, reason: str, template: dict[str, Any] | None
    ) -> None:
        super().__init__(data, initial={"reason": reason})
        self.fields["reason"] = _reason("Why this should be done. The reviewer reads it first.")
        self.payload_form = action.sender.payload_form(self)
        self.payload_form.add_fields(template)

    def template(self) -> dict[str, Any] | None:
        """None while its fields have errors."""
        if set(self.errors) - {"reason"}:
            return None
        return self.payload_form.template()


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
