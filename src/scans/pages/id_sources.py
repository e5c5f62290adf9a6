"""The part of the contract form that says where the IDs come from."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django import forms
from django.utils import dateformat, timezone

from receipts.models import Receipt
from receipts.templatetags.display import OUTCOMES
from scanbase.web.forms import CODE
from scanbase.web.schema_fields import Lines, WholeNumber, choices
from scanloop.contracts.tool import Tool
from scanloop.records.fields import Field
from scans.id_sets import as_uuid
from scans.models import ContractVersion, NamedSet
from scans.pages.pasted_ids import as_pasted, read_pasted

RECENT = 100
# The field beside which a refusal of each source is shown.
FIELD_OF = {
    "list": "pasted",
    "range": "first",
    "query": "query",
    "receipt": "receipt",
    "set": "set",
}
_NEEDED = {
    "list": {"pasted": "The list of IDs is empty. Paste at least one."},
    "range": {
        "first": "Enter the first ID of the range.",
        "last": "Enter the last ID of the range.",
    },
    "set": {"set": "Choose an ID set."},
    "query": {"query": "Choose a saved query, or another source of IDs."},
    "receipt": {"receipt": "Choose a receipt.", "outcomes": "Choose at least one outcome."},
}


def initial_ids(version: ContractVersion) -> dict[str, Any]:
    ids = version.definition.ids
    if ids.range:
        return {"source": "range", "first": ids.range[0], "last": ids.range[1]}
    if ids.receipt:
        return {"source": "receipt", "receipt": ids.receipt, "outcomes": ids.outcomes}
    named = named_set(ids.set)
    if named:
        return {"source": "set", "set": str(named.pk)}
    if version.id_set:
        pasted = as_pasted(version.id_set, version.definition.inputs)
        return {
            "source": "list" if pasted else "set",
            "pasted": pasted,
            "set": str(version.id_set.pk),
            "same": version.id_set,
        }
    return {"source": "query", "query": ids.query}


def id_fields(user: Any, tool: Tool | None, initial: Mapping[str, Any]) -> dict[str, forms.Field]:
    sources = {
        "list": "Paste a list",
        "set": "An ID set",
        "range": "A range",
        "query": "A saved query",
        "receipt": "An earlier receipt",
    }
    queries = tool.query_names() if tool else []
    return {
        "source": forms.ChoiceField(
            label="Source of the IDs",
            choices=list(sources.items()),
            initial="list",
            widget=forms.RadioSelect,
        ),
        "pasted": Lines(
            label="IDs",
            help_text="One on each line. Repeats are dropped.",
            required=False,
            widget=forms.Textarea(CODE | {"rows": "6"}),
        ),
        "set": forms.CharField(
            label="ID set", required=False, widget=forms.Select(choices=_sets(user, initial))
        ),
        "first": WholeNumber(
            label="First ID", required=False, widget=forms.TextInput({"inputmode": "numeric"})
        ),
        "last": WholeNumber(
            label="Last ID", required=False, widget=forms.TextInput({"inputmode": "numeric"})
        ),
        "query": forms.CharField(
            label="Saved query",
            help_text="Each run asks the source for its list afresh."
            if queries
            else "This tool has no saved query.",
            required=False,
            widget=forms.Select(choices=choices(queries)),
        ),
        "allow_empty": forms.BooleanField(
            label="It is normal for there to be no IDs", required=False
        ),
        "receipt": forms.CharField(
            label="Receipt",
            required=False,
            widget=forms.Select(choices=_receipts(user, initial.get("receipt"))),
        ),
        "outcomes": forms.MultipleChoiceField(
            label="Its IDs with these outcomes",
            help_text=(
                "Leaving out IDs that failed or were not scanned marks the new scan as incomplete."
            ),
            choices=list(OUTCOMES.items()),
            initial=["matched"],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        ),
    }


def named_set(set_id: str | None) -> NamedSet | None:
    """That of a stored contract, which is seen only by those who may see its set."""
    return NamedSet.objects.filter(pk=as_uuid(set_id)).first() if set_id else None


def chosen_set(user: Any, set_id: str | None) -> NamedSet | None:
    """The one that a form or an address names, if the user may use it."""
    return NamedSet.objects.open_to(user).filter(pk=as_uuid(set_id)).first() if set_id else None


def named_sets(user: Any, chosen: str | None = None) -> dict[str, str]:
    """The recent ones, in words."""
    recent = NamedSet.objects.open_to(user).in_use().order_by("-created_at")
    listed = [*filter(None, [chosen_set(user, chosen)]), *recent[:RECENT]]
    return {
        str(one.pk): f"{one.name}, {_when(one.created_at)}: {one.id_set.count:,} IDs"
        for one in listed
    }


def _sets(user: Any, initial: Mapping[str, Any]) -> list[tuple[str, str]]:
    names = named_sets(user, initial.get("set"))
    first = (
        {initial["set"]: f"The same {initial['same'].count:,} IDs"}
        if "same" in initial
        else {"": "Choose a set"}
    )
    return list((first | names).items())


def _when(moment: datetime | None) -> str:
    return dateformat.format(timezone.localtime(moment), "j M Y, H:i e")


def _receipts(user: Any, chosen: str | None) -> list[tuple[str, str]]:
    recent = (
        Receipt.objects.visible_to(user)
        .defer("tool_json", "contract_json", "summary_json")
        .order_by("-sealed_at")
    )
    names = {
        str(receipt.public_id): f"{receipt.title}, {_when(receipt.sealed_at)}: {receipt.verdict}"
        for receipt in recent[:RECENT]
    }
    first = {chosen: "The same receipt as before"} if chosen else {"": "Choose a receipt"}
    return list((first | names).items())


def unanswered(given: dict[str, Any]) -> dict[str, str]:
    """The fields that the chosen source needs and lacks, each with its message."""
    needed = _NEEDED.get(given.get("source", ""), {})
    return {
        name: message for name, message in needed.items() if given.get(name, True) in (None, "", [])
    }


def ids_from(
    given: dict[str, Any], initial: Mapping[str, Any], inputs: Sequence[Field], same_inputs: bool
) -> dict[str, Any]:
    source = given["source"]
    if source == "list" and same_inputs and given["pasted"] == initial.get("pasted"):
        return {"set": initial["set"]}
    if source == "list":
        return {"list": read_pasted(given["pasted"], inputs)}
    if source == "range":
        return {"range": [given["first"], given["last"]]}
    return {name: given[name] for name in _NEEDED[source]}
