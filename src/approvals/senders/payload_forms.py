"""The fields in which an operator writes a payload. Each kind of action picks its own."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from django import forms

from scanbase.web.forms import CODE, Form, dotted
from scanbase.web.rows import Rows
from scanbase.web.schema_fields import PastedJson


class PayloadForm(ABC):
    """A part of `form`. It adds its fields to that form, and reads the template out of them."""

    html: ClassVar[str]  # The Django template that draws the fields.

    def __init__(self, form: Form) -> None:
        self.form = form

    @abstractmethod
    def add_fields(self, template: dict[str, Any] | None) -> None:
        """`template` is what the fields start with, if there is an earlier proposal."""

    @abstractmethod
    def initial_template(self) -> dict[str, Any]:
        """What the fields hold before anything is typed."""

    @abstractmethod
    def template(self) -> dict[str, Any]:
        """What was typed, leaving out any field that has an error."""


class FixedKeysForm(PayloadForm):
    """One field for each key of the template. A subclass gives only `fields`."""

    html = "approvals/payload_forms/fixed_keys.html"

    @abstractmethod
    def fields(self) -> dict[str, forms.Field]:
        """By the key that each fills."""

    def add_fields(self, template: dict[str, Any] | None) -> None:
        self.form.initial.update(dotted("payload", template))
        self.form.fields |= dotted("payload", self.fields())

    def bound_fields(self) -> list[forms.BoundField]:
        return self.form.under("payload")

    def initial_template(self) -> dict[str, Any]:
        return {key: self.form.initial.get(f"payload.{key}", "") for key in self.fields()}

    def template(self) -> dict[str, Any]:
        return self.form.values_under("payload")


class JsonBodyForm(PayloadForm):
    """Any JSON object, as rows of names and values, or else pasted whole."""

    html = "approvals/payload_forms/json_body.html"

    def add_fields(self, template: dict[str, Any] | None) -> None:
        if template is None:
            template = {"id": "{id}"}
        fits_in_rows = all(_fits_a_row(name, value) for name, value in template.items())
        self.form.initial["payload" if fits_in_rows else "json"] = template
        columns: dict[str, forms.Field] = {
            "name": _cell("Name", strip=True),
            "value": _cell("Value", strip=False),
        }
        self.form.fields["payload"] = Rows(
            columns, "value", label="Body", help_text="Each row becomes text in a JSON object."
        )
        self.form.fields["json"] = _PastedObject(
            label="JSON body",
            help_text="For a body that nests, or holds numbers. It is used in place of the rows.",
            required=False,
            widget=forms.Textarea(CODE | {"rows": "6"}),
        )
        if self.form["json"].value():
            self.form.aliases = {"payload": "json"}

    def initial_template(self) -> dict[str, Any]:
        initial = self.form.initial
        return dict(initial["payload"] if "payload" in initial else initial["json"])

    def template(self) -> dict[str, Any]:
        given = self.form.cleaned_data
        return dict(given.get("json") or given.get("payload") or {})


class _PastedObject(PastedJson):
    def clean(self, value: Any) -> Any:
        body = super().clean(value)
        if not isinstance(body, dict | None):
            raise forms.ValidationError("The body must be an object, between { and }.")
        return body


def _cell(label: str, *, strip: bool) -> forms.Field:
    return forms.CharField(label=label, required=False, strip=strip, widget=forms.TextInput(CODE))


def _fits_a_row(name: str, value: Any) -> bool:
    if not name or name != name.strip():
        return False
    return isinstance(value, str) and "\n" not in value
