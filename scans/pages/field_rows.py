"""Fields as the rows of a form. One that is inside a list is written with the list's name, as in invoices.due."""

from collections.abc import Sequence
from typing import Any, get_args

from django import forms

from receipts.frame.forms import CODE
from receipts.frame.rows import Row, Rows
from receipts.frame.schema_fields import choices
from scanloop.fields import Field, FieldType, walk

_PRESENCE = [("", "Always there"), ("nullable", "May be null"), ("optional", "May be absent")]
_MARKS = [("", "As written"), (".", "Point: 1,234.50"), (",", "Comma: 1.234,50")]


def _text(label: str, placeholder: str = "", **attrs: str) -> forms.Field:
    return forms.CharField(label=label, required=False, widget=forms.TextInput({"placeholder": placeholder, **attrs}))


class FieldRows(Rows):
    def __init__(self, noun: str, **options: Any) -> None:
        columns = {
            "name": _text("Name", **CODE),
            "type": forms.ChoiceField(label="Type", required=False, choices=choices(get_args(FieldType))),
            "path": _text("Path or column", "Same as the name", **CODE),
            "presence": forms.ChoiceField(label="Presence", required=False, choices=_PRESENCE),
            "description": _text("Description", "Meaning and unit"),
            "format": _text("Date format", "%d/%m/%Y or epoch", **CODE),
            "timezone": _text("Zone, if unstated", "Europe/London"),
            "decimal_mark": forms.ChoiceField(label="Decimal mark", required=False, choices=_MARKS),
        }
        super().__init__(columns, noun, tucked=("description", "format", "timezone", "decimal_mark"), **options)

    def to_rows(self, value: Sequence[Field]) -> list[Row]:
        return [
            field.model_dump()
            | {"name": name, "presence": "optional" if field.optional else "nullable" if field.nullable else ""}
            for name, field in walk(value)
        ]

    def from_rows(self, rows: list[Row]) -> list[Row]:
        by_name, top = {row["name"]: row for row in rows}, []
        for name, row in by_name.items():
            holder, _, row["name"] = name.rpartition(".")
            if presence := row.pop("presence", None):
                row[presence] = True
            if not holder:
                top.append(row)
            elif by_name.get(holder, {}).get("type") == "list":
                by_name[holder].setdefault("fields", []).append(row)
            else:
                raise forms.ValidationError(
                    f"{name} would be inside a list called {holder}, and there is none. Add that list or, for a part "
                    f"of an object, call it {name.replace('.', '_')} and give {name} as its path."
                )
        return top

    def place(self, value: list[Row], steps: Sequence[str]) -> str:
        names = []
        for step in filter(str.isdecimal, steps):
            names.append(value[int(step)]["name"])
            value = value[int(step)].get("fields", [])
        return f"{'.'.join(names)}: "
