"""The parts of the contract form that ask for a summary, about warnings and about findings."""

from collections.abc import Sequence

from django import forms
from django.contrib.auth import get_user_model

from scanbase.web.schema_fields import Lines, Quantity, choices
from scanloop.records.fields import Field
from scanloop.records.warnings import TITLES
from scans.models.contracts import SEVERITIES

_ENDS = {
    "number": ("largest", "smallest"),
    "date": ("latest", "earliest"),
    "datetime": ("latest", "earliest"),
}


def summary_fields(fields: Sequence[Field], inputs: Sequence[Field]) -> dict[str, forms.Field]:
    types = {field.name: field.type for field in fields if field.type != "list"}
    types |= {f"input.{field.name}": field.type for field in inputs if field.type != "list"}
    orders = [("", "No top list")]
    for name, kind in types.items():
        high, low = _ENDS.get(kind, ("last", "first"))
        orders += [(f"-{name}", f"{name}, from the {high}"), (name, f"{name}, from the {low}")]
    return {
        "summary.totals": forms.MultipleChoiceField(
            label="Add up",
            choices=choices(name for name, kind in types.items() if kind == "number"),
            required=False,
            widget=forms.CheckboxSelectMultiple,
        ),
        "summary.group_by": forms.ChoiceField(
            label="Group by", choices=choices(types, "No groups"), required=False
        ),
        "summary.order_by": forms.ChoiceField(label="Top 20 by", choices=orders, required=False),
    }


def forgetting_field() -> forms.Field:
    return forms.BooleanField(
        label="Keep no values of non-matches",
        help_text=(
            "They are erased as the receipt is sealed. Nobody can then replay the rule on them, "
            "see near misses, or try an edit against them."
        ),
        required=False,
    )


def warning_fields() -> dict[str, forms.Field]:
    return {
        "max_data_age_days": Quantity(
            label="Warn when the data is older than this many days",
            help_text=(
                "It applies to the tool's file, and to a frozen list of IDs. "
                "Leave it blank for no warning."
            ),
            required=False,
            widget=forms.TextInput({"inputmode": "decimal"}),
        ),
        "expected_warnings": forms.MultipleChoiceField(
            label="Warnings that are normal for this contract",
            help_text="A receipt shows these as notes, and can be clean in spite of them.",
            choices=list(TITLES.items()),
            required=False,
            widget=forms.CheckboxSelectMultiple,
        ),
    }


def finding_fields(owner: str | None) -> dict[str, forms.Field]:
    """`owner` stays on offer even if they have since been switched off."""
    people = get_user_model().objects.filter(is_active=True).exclude(roles=[])
    names = sorted({*people.values_list("username", flat=True), *filter(None, [owner])})
    return {
        "severity": forms.ChoiceField(
            label="Severity",
            choices=[(name, name.capitalize()) for name in SEVERITIES],
            initial="medium",
            required=False,
        ),
        "owner": forms.ChoiceField(
            label="Owner",
            choices=choices(names, "Nobody"),
            required=False,
        ),
        "how_to_fix": Lines(
            label="How to fix a match",
            help_text="Each finding shows this.",
            required=False,
            widget=forms.Textarea({"rows": 2}),
        ),
        "accepting_needs_review": forms.BooleanField(
            label="Accepting a risk needs a second person",
            help_text="That is a reviewer. To turn it off again takes the admin role.",
            required=False,
        ),
    }
