"""The form in which an operator writes a contract."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from django import forms

from scanbase.web.forms import CODE, EditForm, dotted, filled
from scanbase.web.schema_fields import Lines, Quantity, choices, fields_for
from scanloop.contracts.contract import Contract, Limits
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scanloop.records.documents import Document, zone_names
from scanloop.records.fields import Field, Fields, walk
from scanloop.records.warnings import TITLES
from scanloop.rules import RuleError
from scans import examples
from scans.models import ContractVersion, RegisteredTool
from scans.pages import id_sources
from scans.pages.field_rows import FieldRows
from scans.pages.pasted_ids import about_pasted
from scans.pages.rule_editor import RuleEditor

MISSING_MEANS = {
    "fail": "A failure: it should be there",
    "no_match": "A non-match",
    "match": "A match",
}
_ENDS = {
    "number": ("largest", "smallest"),
    "date": ("latest", "earliest"),
    "datetime": ("latest", "earliest"),
}
# Each has one field of the same name.
_PLAIN_KEYS = (
    *("name", "goal", "tool", "allow_empty", "fields", "rule", "not_found", "timezone"),
    *("expected_warnings", "max_data_age_days"),
)


class _Inputs(Document):
    inputs: Fields


class Excerpt(NamedTuple):
    before: str
    word: str
    after: str


class ContractForm(EditForm):
    def __init__(
        self, data: Any, user: Any, initial: dict[str, Any], current: ContractVersion | None = None
    ) -> None:
        if current:
            initial = _initial(current) | initial
        super().__init__(data and data.copy(), initial=initial)
        self._current = current.definition if current else None
        self._tools = RegisteredTool.objects.usable_by(user).order_by("name")
        self.fields |= self._goal_fields()
        self.tool_definition = self._chosen_tool()
        if self.tool_definition and self.tool_definition.query_names():
            self.initial.setdefault("source", "query")
        self.fields |= id_sources.id_fields(user, self.tool_definition, self.initial)
        self.fields |= self._rule_fields()
        self.fields |= self._summary_fields()
        self.fields |= _warning_fields()
        self.fields |= fields_for(Limits, "limits")
        fields = self.tool_definition.fields if self.tool_definition else []
        self.editor = RuleEditor(
            data, self["rule"].value() or "", fields, list(self.declared_inputs())
        )
        if data:
            self.data["rule"] = self.editor.text  # type: ignore[index]
        self.aliases = {
            "ids": id_sources.FIELD_OF.get(self["source"].value(), "source"),
            "ids.outcomes": "outcomes",
        }

    def _goal_fields(self) -> dict[str, forms.Field]:
        names = list(self._tools.values_list("name", flat=True))
        return {
            "name": forms.CharField(label="Name", max_length=200),
            "goal": Lines(
                label="Goal",
                help_text=(
                    "What you want to find, in a sentence. Reviewers and auditors will read it."
                ),
                required=False,
                widget=forms.Textarea({"rows": 2}),
            ),
            "tool": forms.ChoiceField(
                label="Tool",
                choices=choices(names, "Choose a tool"),
                initial=names[0] if len(names) == 1 else None,
            ),
        }

    def _chosen_tool(self) -> Tool | None:
        registered = self._tools.filter(name=(self["tool"].value() or "").replace("\0", "")).first()
        return registered.current.definition if registered else None

    def _rule_fields(self) -> dict[str, forms.Field]:
        names = [name for name, _ in self.tool_fields]
        return {
            "inputs": FieldRows(
                "input",
                label="Inputs",
                help_text=(
                    "Values that come with each ID, such as a personal limit, which the rule reads "
                    "as input.limit. Paste them as further columns, in this order. "
                    "An ID set brings its own."
                ),
            ),
            "rule": Lines(
                label="Rule",
                help_text="Written like a SQL WHERE clause. A record matches when it is true.",
                widget=forms.Textarea(CODE | {"rows": "3", "hx-preserve": "true"}),
                required=False,
            ),
            "examples": forms.BooleanField(
                label="Remove the examples that no longer hold",
                help_text=(
                    "Do this only if the change is meant. New ones are drafted for you to confirm."
                ),
                required=False,
            ),
            "fields": forms.MultipleChoiceField(
                label="Allowed fields",
                help_text="Only these are stored and shown, and the rule may read no others. "
                "Tick none to allow just what the rule and the summary read.",
                choices=choices(names),
                required=False,
                widget=forms.CheckboxSelectMultiple,
            ),
            "not_found": forms.ChoiceField(
                label="What a missing record means",
                choices=list(MISSING_MEANS.items()),
                initial="fail",
                widget=forms.RadioSelect,
            ),
            "timezone": forms.ChoiceField(
                label="Time zone",
                help_text="It decides which date today is.",
                choices=choices(sorted(zone_names())),
                initial="UTC",
            ),
        }

    def _summary_fields(self) -> dict[str, forms.Field]:
        types = {
            field.name: field.type
            for field in (self.tool_definition.fields if self.tool_definition else [])
            if field.type != "list"
        }
        types |= {
            f"input.{field.name}": field.type
            for field in self.declared_inputs()
            if field.type != "list"
        }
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
            "summary.order_by": forms.ChoiceField(
                label="Top 20 by", choices=orders, required=False
            ),
        }

    @property
    def tool_fields(self) -> list[tuple[str, Field]]:
        return list(walk(self.tool_definition.fields)) if self.tool_definition else []

    @property
    def limits(self) -> list[forms.BoundField]:
        return self.under("limits")

    @property
    def summary(self) -> list[forms.BoundField]:
        return self.under("summary")

    def declared_inputs(self) -> Sequence[Field]:
        """As far as they make sense yet, for a form that is still being filled in.

        With none, those of its set.
        """
        with suppress(forms.ValidationError, Refusal):
            rows = self.fields["inputs"].clean(self["inputs"].value())
            if self["source"].value() == "set":
                named = id_sources.named_set(self["set"].value())
                if named and not rows:
                    return named.inputs
            return _Inputs.parse({"inputs": rows}).inputs
        return []

    def clean(self) -> None:
        """The service checks all this too, but stops at the first fault.

        A form should show them together.
        """
        self._keep_order_of_ticks()
        for name, message in id_sources.unanswered(self.cleaned_data).items():
            self.add_error(name, message)
        with self.showing_refusals():
            _Inputs.parse({"inputs": self.cleaned_data.get("inputs", [])})
            if self.editor.problem and self.tool_definition:
                raise self.editor.problem
            if not self.editor.text.strip():
                raise Refusal(
                    "Add a condition." if self.editor.as_rows else "Enter the rule.", "rule"
                )

    def _keep_order_of_ticks(self) -> None:
        """Boxes are posted in the page's order.

        Where the same are ticked, the stored order stays.
        """
        for name, ticked in self.cleaned_data.items():
            stored = self.initial.get(name)
            if (
                isinstance(self.fields[name], forms.MultipleChoiceField)
                and stored
                and set(stored) == set(ticked)
            ):
                self.cleaned_data[name] = list(stored)

    @property
    def not_allowed(self) -> list[str]:
        """What the rule reads outside the ticks.

        A list that is ticked allows its parts, and a part its list.
        """
        ticked = self["fields"].value() or []
        covered = [
            name
            for name in self.editor.reads
            if any(f"{name}.".startswith(f"{t}.") or t.startswith(f"{name}.") for t in ticked)
        ]
        return [name for name in self.editor.reads if ticked and name not in covered]

    @property
    def excerpt(self) -> Excerpt | None:
        """The text around the rule's fault."""
        problem = self.editor.problem
        if not isinstance(problem, RuleError):
            return None
        line = self.editor.text.split("\n")[problem.line - 1]
        at = problem.column - 1
        word = line[at:].partition(" ")[0]
        return Excerpt(
            before=line[:at][-60:], word=word[:60] or " ", after=line[at + len(word) :][:60]
        )

    def about_paste(self) -> str:
        given = self.cleaned_data
        if given["source"] != "list":
            return ""
        return about_pasted(given["pasted"], self.declared_inputs())

    def contract(self) -> Contract:
        given = self.cleaned_data
        current = self._current
        inputs = self.declared_inputs()
        same_inputs = current is not None and current.inputs == inputs
        parts = {
            "ids": id_sources.ids_from(given, self.initial, inputs, same_inputs),
            "inputs": inputs,
            "summary": self.values_under("summary"),
            "limits": self.values_under("limits"),
        }
        # Whatever the form does not show, such as the examples, stays as it was.
        kept = current.definition() if current else {}
        typed = {key: given[key] for key in _PLAIN_KEYS} | parts
        unchanged = {key: value for key, value in kept.items() if typed.get(key, value) == value}
        contract = Contract.parse(filled(typed) | unchanged)
        if not (current and contract.examples and self.tool_definition):
            return contract
        return examples.carried_over(
            self.tool_definition, current, contract, drop_broken=given["examples"]
        )


def _warning_fields() -> dict[str, forms.Field]:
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


def _initial(version: ContractVersion) -> dict[str, Any]:
    contract = version.definition
    given = contract.model_dump()
    return {
        **{key: given[key] for key in _PLAIN_KEYS},
        "inputs": contract.inputs,
        "based_on": version.number,
        **id_sources.initial_ids(version),
        **dotted("summary", given["summary"]),
        **dotted("limits", given["limits"]),
    }
