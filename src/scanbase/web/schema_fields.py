"""Form fields for a pydantic model, so that a new kind of tool needs no form of its own."""

import csv
import io
import re
from collections.abc import Container, Iterable, Sequence
from typing import Any

import msgspec
from django import forms
from pydantic import BaseModel

from scanbase.web.forms import CODE
from scanbase.web.rows import Row, Rows
from scanloop.records.jsondata import decode, encode

Schema = dict[str, Any]
_NESTED = "__"


class Lines(forms.CharField):
    """Browsers post every line break as CR LF."""

    def to_python(self, value: Any) -> str | None:
        return super().to_python(value.replace("\r\n", "\n") if isinstance(value, str) else value)


class WholeNumber(forms.IntegerField):
    def to_python(self, value: Any) -> int | None:
        grouped = isinstance(value, str) and re.fullmatch(r"\s*\d{1,3}([, ]\d{3})+\s*", value)
        return super().to_python(re.sub(r"[, ]", "", value) if grouped else value)


class Quantity(forms.FloatField):
    default_error_messages = {"invalid": "Enter a number such as 30 or 0.5."}

    def prepare_value(self, value: Any) -> Any:
        return str(value).removesuffix(".0") if isinstance(value, float) else value


class OneOrSeveral(forms.CharField):
    """One name, or a list of them with commas between."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        line = io.StringIO()
        csv.writer(line).writerow(value)
        return line.getvalue().strip()

    def clean(self, value: Any) -> Any:
        names = [
            name.strip()
            for name in next(csv.reader([super().clean(value)], skipinitialspace=True), [])
        ]
        return names[0] if len(names) == 1 else names


class PastedJson(Lines):
    def prepare_value(self, value: Any) -> Any:
        return (
            msgspec.json.format(encode(value)).decode() if isinstance(value, dict | list) else value
        )

    def clean(self, value: Any) -> Any:
        try:
            text = super().clean(value)
            return decode(text.encode()) if text else None
        except ValueError as error:
            raise forms.ValidationError(f"This is not JSON: {error}. Paste it whole.") from None


class AnyValue(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return value if value is None or isinstance(value, str) else encode(value).decode()


class NestedRows(Rows):
    """Rows in which a column such as paging__style stands for a key inside another."""

    def to_rows(self, value: Any) -> list[Row]:
        rows = super().to_rows(value)
        for row in rows:
            nested = [key for key in row if key not in self.columns and isinstance(row[key], dict)]
            for key in nested:
                row |= {f"{key}{_NESTED}{name}": inner for name, inner in row.pop(key).items()}
        return rows

    def from_rows(self, rows: list[Row]) -> Any:
        for row in rows:
            for column in [column for column in row if _NESTED in column]:
                key, _, name = column.partition(_NESTED)
                row.setdefault(key, {})[name] = row.pop(column)
        return super().from_rows(rows)

    def place(self, value: Any, steps: Sequence[str]) -> str:
        column = self.columns.get(_NESTED.join(steps[1:]))
        if column and len(steps) > 2:
            return f"{steps[0]}, {column.label}: "
        return super().place(value, steps)


def secret_box(label: str, **options: Any) -> forms.Field:
    # hx-preserve keeps a typed secret in the browser when the form comes back with errors. The
    # server never echoes it.
    hidden = forms.PasswordInput({"autocomplete": "new-password", "hx-preserve": "true"})
    return forms.CharField(label=label, required=False, widget=hidden, **options)


def secret_rows() -> Rows:
    return Rows(
        {"name": _name(), "value": secret_box("Value")},
        "secret",
        label="Secrets",
        help_text=(
            "Write {secret.NAME} above, and give its value here. "
            "It is stored encrypted and never shown again. "
            "Leave a value blank to keep the stored one."
        ),
    )


def fields_for(model: type[BaseModel], prefix: str) -> dict[str, Any]:
    schema = model.model_json_schema()
    fields = {}
    for key, part in schema["properties"].items():
        field = _field(part, schema.get("$defs", {}), key in schema.get("required", ()))
        fields[f"{prefix}.{key}"] = place(field, part.get("part", ""), part.get("when", ()))
    return fields


def place(field: Any, part: str, when: Iterable[str] = ()) -> Any:
    """Says in which part of its form a field goes, and for which ways of signing in it shows."""
    field.part = part
    field.when = " ".join(when)
    return field


def choices(values: Iterable[Any], blank: str | None = None) -> list[tuple[Any, Any]]:
    return ([("", blank)] if blank else []) + [(value, value) for value in values]


def _name() -> forms.Field:
    return forms.CharField(label="Name", required=False, widget=forms.TextInput(CODE))


def _columns(model: Schema, definitions: Schema) -> dict[str, forms.Field]:
    """One for each key. A key that holds an object has one for each of that object's keys."""
    columns: dict[str, forms.Field] = {}
    for key, part in model["properties"].items():
        inner = next((arm["$ref"] for arm in part.get("anyOf", ()) if "$ref" in arm), None)
        if inner:
            nested = _columns(definitions[inner.rpartition("/")[2]], definitions)
            columns |= {f"{key}{_NESTED}{name}": field for name, field in nested.items()}
        else:
            columns[key] = _field(part, definitions, False)
    return columns


def _field(part: Schema, definitions: Schema, required: bool) -> forms.Field:
    arms = {arm.get("type"): arm for arm in part.get("anyOf", [part]) if arm.get("type") != "null"}
    words = {"label": part.get("title", "Value"), "help_text": part.get("description", "")}
    options = {**words, "required": required, "initial": part.get("default")}
    attrs = CODE | ({"placeholder": part["examples"][0]} if "examples" in part else {})
    box = forms.Textarea(attrs | {"rows": "4"})
    member = arms.get("object", {}).get("additionalProperties")
    if isinstance(member, dict) and member:
        model = definitions.get(
            member.get("$ref", "").rpartition("/")[2], {"properties": {"value": member}}
        )
        columns = _columns(model, definitions)
        rare = [
            key
            for key in columns
            if _NESTED in key or model["properties"][key].get("part") == "more"
        ]
        return NestedRows({"name": _name(), **columns}, part.get("noun", "row"), rare, **words)
    if part.get("rows"):
        return Rows(
            {
                "name": _name(),
                "value": AnyValue(label="Value", required=False, widget=forms.TextInput(CODE)),
            },
            part["noun"],
            **words,
        )
    if "object" in arms:
        return PastedJson(widget=box, **options)
    if "boolean" in arms:
        return forms.BooleanField(required=False, initial=part.get("default"), **words)
    if "integer" in arms:
        return WholeNumber(widget=forms.TextInput({"inputmode": "numeric"}), **options)
    if "number" in arms:
        return Quantity(widget=forms.TextInput({"inputmode": "decimal"}), **options)
    values = arms.get("string", {}).get("enum")
    if values:
        named = list(part.get("labels", {}).items())
        return forms.ChoiceField(
            choices=named or choices(values, None if required or part["default"] else "Not set"),
            **options,
        )
    if "array" in arms:
        return OneOrSeveral(widget=forms.TextInput(attrs), **options)
    return Lines(widget=box if part.get("multiline") else forms.TextInput(attrs), **options)


def described(
    settings: BaseModel, defaults: bool = False, but: Container[str] = ()
) -> list[tuple[str, list[str]]]:
    """The title of each setting that was given, and its value as lines of text."""
    titles = type(settings).model_fields
    given = settings.model_dump(exclude_defaults=not defaults, exclude_none=True)
    return [
        (titles[key].title or key, _as_lines(getattr(settings, key)))
        for key in given
        if key not in but
    ]


def as_lines_by_key(config: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """As `described`, where there is no model to give the titles."""
    return [(key, _as_lines(value)) for key, value in config.items()]


def _as_lines(value: Any) -> list[str]:
    if isinstance(value, BaseModel):
        return [f"{title}: {', '.join(lines)}" for title, lines in described(value)]
    if isinstance(value, dict):
        return [f"{key}: {', '.join(_as_lines(inner))}" for key, inner in value.items()]
    if isinstance(value, list):
        return [", ".join(line for inner in value for line in _as_lines(inner))]
    if isinstance(value, bool):
        return ["Yes" if value else "No"]
    return [f"{value:.12g}" if isinstance(value, int | float) else str(value)]
