"""The form in which an operator writes a contract."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from django import forms
from django.utils import timezone

from scanbase.web.forms import CODE, EditForm, dotted, filled
from scanbase.web.schema_fields import Lines, choices, fields_for
from scanloop.contracts.contract import Contract, Limits
from scanloop.contracts.judge import Judge
from scanloop.contracts.parameters import Parameter
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scanloop.records.documents import Document, zone_names
from scanloop.records.fields import Field, Fields, walk
from scanloop.rules import RuleError, Vocabulary
from scans import examples
from scans.models import ContractVersion, RegisteredTool
from scans.pages import id_sources
from scans.pages.contract_options import (
    finding_fields,
    forgetting_field,
    summary_fields,
    warning_fields,
)
from scans.pages.field_rows import FieldRows
from scans.pages.list_editor import ListEditor
from scans.pages.parameter_inputs import given_in, inputs_for
from scans.pages.parameter_rows import Declared, ParameterRows
from scans.pages.pasted_ids import about_pasted
from scans.pages.rule_editor import RuleEditor

MISSING_MEANS = {
    "fail": "A failure: it should be there",
    "no_match": "A non-match",
    "match": "A match",
}
# Each has one field of the same name.
_PLAIN_KEYS = (
    *("name", "goal", "tool", "allow_empty", "fields", "rule", "not_found", "timezone"),
    *("expected_warnings", "max_data_age_days"),
    *("severity", "owner", "how_to_fix", "accepting_needs_review"),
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
        self._user = user
        self._current = current.definition if current else None
        self._tools = RegisteredTool.objects.usable_by(user).order_by("name")
        self.fields |= self._goal_fields()
        self.tool_definition = self._tool_named(self["tool"].value())
        if self.tool_definition and self.tool_definition.query_names():
            self.initial.setdefault("source", "query")
        self.fields |= id_sources.id_fields(user, self.tool_definition, self.initial)
        self.fields |= self._rule_fields()
        fields = self.tool_definition.fields if self.tool_definition else []
        inputs = self.declared_inputs()
        self.declared_parameters = self._parameters_so_far()
        self.fields |= summary_fields(fields, inputs)
        self.fields["forget_non_matches"] = forgetting_field()
        self.fields |= warning_fields()
        self.fields |= finding_fields(self.initial.get("owner"))
        self.fields |= fields_for(Limits, "limits")
        self.fields |= inputs_for(
            [one for one in self.declared_parameters if one.default is None], {}
        )
        ours = Vocabulary(fields, inputs, (), self.declared_parameters)
        stored = self._current.related if self._current else {}
        self.lists = ListEditor(data, user, self.tool_definition, ours, stored)
        self.editor = self._rule_editor(data)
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

    def _rule_editor(self, data: Any) -> RuleEditor:
        """Rows that were written for another tool, and do not fit this one, are kept as text."""
        vocabulary = self.lists.vocabulary
        rule = self["rule"].value() or ""
        editor = RuleEditor(data, rule, vocabulary, self.lists.renamed)
        drawn_for = data.get("rule_tool") if data else None
        if not editor.as_rows or drawn_for in (None, "", self["tool"].value()):
            return editor
        before = self._tool_named(drawn_for)
        if before is None:
            return editor
        text = RuleEditor(data, rule, replace(vocabulary, fields=before.fields)).text
        if text == editor.text and not editor.problem:
            return editor
        as_text = data.copy()
        as_text["rule_view"] = "text"
        return RuleEditor(as_text, text, vocabulary) if text.strip() else editor

    def _tool_named(self, name: str | None) -> Tool | None:
        registered = self._tools.filter(name=(name or "").replace("\0", "")).first()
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
            "parameters": ParameterRows(
                self._current.parameters if self._current else [],
                label="Parameters",
                help_text=(
                    "Values that are given when a run starts, such as a period or a limit. "
                    "The rule reads one as param.limit."
                ),
            ),
            # The list editor draws it. It is a field so that its refusals have a place.
            "related": forms.Field(label="Comparison", required=False),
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
                named = id_sources.chosen_set(self._user, self["set"].value())
                if named and not rows:
                    return named.inputs
            return _Inputs.parse({"inputs": rows}).inputs
        return []

    def _parameters_so_far(self) -> Sequence[Parameter]:
        """As far as they make sense yet."""
        rows = []
        with suppress(forms.ValidationError):
            rows = self.fields["parameters"].clean(self["parameters"].value())
        declared = []
        for row in rows:
            with suppress(Refusal):
                declared.append(Parameter.parse(row))
        return declared

    @property
    def trial_inputs(self) -> list[forms.BoundField]:
        return self.under("parameters")

    def trial_values(self) -> dict[str, Any]:
        return given_in(
            self.cleaned_data, [one for one in self.declared_parameters if one.default is None]
        )

    def clean(self) -> None:
        """The service checks all this too, but stops at the first fault.

        A form should show them together.
        """
        self._keep_order_of_ticks()
        for name, message in id_sources.unanswered(self.cleaned_data).items():
            self.add_error(name, message)
        with self.showing_refusals():
            self.lists.related()
        with self.showing_refusals():
            _Inputs.parse({"inputs": self.cleaned_data.get("inputs", [])})
            Declared.parse({"parameters": self.cleaned_data.get("parameters", [])})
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
        reads = self._own_reads() if ticked else []
        covered = [
            name
            for name in reads
            if any(f"{name}.".startswith(f"{t}.") or t.startswith(f"{name}.") for t in ticked)
        ]
        return [name for name in reads if name not in covered]

    def _own_reads(self) -> list[str]:
        """Of the tool's fields, by the rule and by the keys."""
        with suppress(Refusal):
            if self.tool_definition:
                contract = self._with({"range": [1, 1]}, self.lists.related(), self.editor.text)
                now = timezone.now()
                return Judge(self.tool_definition, contract, now, others=self.lists.tools).reads
        return []

    def _with(self, ids: dict[str, Any], related: dict[str, Any], rule: str) -> Contract:
        """For a form that is still being filled in."""
        return Contract.parse(
            {
                "name": "Untitled",
                "tool": self["tool"].value() or "",
                "ids": ids,
                "inputs": self.declared_inputs(),
                "parameters": self.declared_parameters,
                "related": related,
                "rule": rule,
                "timezone": self["timezone"].value() or "UTC",
                "limits": self.values_under("limits") if self._has_sound_limits else {},
            }
        )

    @property
    def _has_sound_limits(self) -> bool:
        return self.is_bound and not any(field.errors for field in self.limits)

    def to_sample(self, card_key: str) -> Contract:
        """One whose only related list is that of this card. Raises Refusal."""
        asked = ("tool", "source", "outcomes", "last", *id_sources.FIELD_OF.values())
        if any(name in self.errors for name in asked):
            raise Refusal("Give the contract its IDs, and the keys are tried on a sample of them.")
        related = {
            one.name: one.related() for one in self.lists.cards if one.answers.key == card_key
        }
        if not related:
            raise Refusal("That comparison has been removed.")
        return self._with(self._ids(), related, "false")

    def _ids(self) -> dict[str, Any]:
        inputs = self.declared_inputs()
        same_inputs = self._current is not None and self._current.inputs == inputs
        return id_sources.ids_from(self.cleaned_data, self.initial, inputs, same_inputs)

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
        parts = {
            "ids": self._ids(),
            "inputs": self.declared_inputs(),
            "parameters": self.declared_parameters,
            "related": self.lists.related(),
            "summary": self.values_under("summary"),
            "limits": self.values_under("limits"),
            "keep_non_matches": not given["forget_non_matches"],
        }
        # Whatever the form does not show, such as the examples, stays as it was.
        kept = current.definition() if current else {}
        typed = {key: given[key] for key in _PLAIN_KEYS} | parts
        unchanged = {key: value for key, value in kept.items() if typed.get(key, value) == value}
        contract = Contract.parse(filled(typed) | unchanged)
        if not (current and contract.examples and self.tool_definition):
            return contract
        return examples.carried_over(
            self.tool_definition,
            current,
            contract,
            drop_broken=given["examples"],
            others=self.lists.tools,
        )


def _initial(version: ContractVersion) -> dict[str, Any]:
    contract = version.definition
    given = contract.model_dump()
    return {
        **{key: given[key] for key in _PLAIN_KEYS},
        "inputs": contract.inputs,
        "parameters": contract.parameters,
        "forget_non_matches": not contract.keep_non_matches,
        "based_on": version.number,
        **id_sources.initial_ids(version),
        **dotted("summary", given["summary"]),
        **dotted("limits", given["limits"]),
    }
