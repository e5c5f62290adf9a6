"""The form in which an operator writes a proposal's reason and payload."""

from typing import Any, Protocol

from django import forms

from approvals.composing import Composer, groupable
from approvals.grouping import DEFAULT_LINE, Grouping
from approvals.models import ActionVersion
from approvals.placeholders import OF_A_GROUP, names_for
from receipts.models import Receipt
from scanbase.web.forms import CODE, EditForm, Form, dotted
from scanbase.web.schema_fields import Lines, WholeNumber


def _reason(help_text: str) -> forms.Field:
    return Lines(label="Reason", help_text=help_text, widget=forms.Textarea({"rows": 2}))


class Wording(Protocol):
    """An earlier proposal, or a schedule's, from which the form starts."""

    @property
    def template(self) -> dict[str, Any]: ...

    @property
    def grouping(self) -> Grouping | None: ...


class ProposalForm(EditForm):
    def __init__(
        self,
        data: Any,
        receipt: Receipt,
        version: ActionVersion,
        reason: str,
        model: Wording | None,
    ) -> None:
        super().__init__(data, initial={"reason": reason})
        self._receipt = receipt
        self._version = version
        self._initial_grouping = model.grouping if model else None
        names = names_for(receipt.judge)
        self.names = [*names, *OF_A_GROUP]
        self.fields["reason"] = _reason("Why this should be done. The reviewer reads it first.")
        self.fields |= _group_fields(groupable(names))
        if self._initial_grouping:
            self.initial.update(dotted("group", self._initial_grouping.model_dump()))
        self.payload_form = version.definition.sender.payload_form(self)
        self.payload_form.add_fields(model.template if model else None)

    @property
    def group_fields(self) -> list[forms.BoundField]:
        return self.under("group")

    def initial_composer(self) -> Composer:
        """For what the form holds before anything is typed. Raises Refusal."""
        template = self.payload_form.initial_template()
        return Composer(self._receipt, self._version, template, self._initial_grouping)

    def composer(self) -> Composer | None:
        """None if the payload has errors, all of which are then on the form."""
        invalid = set(self.errors) - {"reason"}
        group = self.values_under("group")
        with self.showing_refusals(but_for=invalid):
            grouping = Grouping.parse(group, "group") if "by" in group else None
            template = self.payload_form.template()
            composer = Composer(self._receipt, self._version, template, grouping)
            return None if invalid else composer
        return None


def _group_fields(names: list[str]) -> dict[str, forms.Field]:
    each_value = [(name, f"One for each {name.partition('.')[2]}") for name in names]
    return {
        "group.by": forms.ChoiceField(
            label="Messages", choices=[("", "One for each item"), *each_value], required=False
        ),
        "group.line": forms.CharField(
            label="The line of an item",
            help_text="{items} in the payload lists a group's items, each by this line.",
            initial=DEFAULT_LINE,
            required=False,
            widget=forms.TextInput(CODE),
        ),
    }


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
