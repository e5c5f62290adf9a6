"""The part of a form that gives parameters their values for runs to come."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from django import forms
from django.utils import timezone

from scanbase.web.forms import Form
from scanloop.contracts.parameters import Parameter
from scanloop.contracts.relative_dates import RELATIVE, named_days, words_of
from scans.pages.parameter_inputs import PREFIX, given_in, inputs_for

_USUAL_DAYS = (7, 14, 30, 60, 90, 365)


def value_fields(
    declared: Sequence[Parameter], stored: Mapping[str, Any]
) -> dict[str, forms.Field]:
    fixed = {}
    choices: dict[str, forms.Field] = {}
    for parameter in declared:
        name = parameter.name
        words = words_of(stored.get(name))
        if name in stored and not words:
            with suppress(ValueError):  # The parameter's type has changed since.
                fixed[name] = parameter.read(stored[name])
        if parameter.type in ("date", "datetime"):
            choices[f"{RELATIVE}.{name}"] = _relative_choice(parameter, words)
    return inputs_for(declared, fixed) | choices


def _relative_choice(parameter: Parameter, chosen: str | None) -> forms.Field:
    offered = [
        *named_days(timezone.localdate(), parameter.type),
        *(f"{days} days ago" for days in _USUAL_DAYS),
        *filter(None, [chosen]),
    ]
    labels = {words: words.capitalize() for words in offered}
    return forms.ChoiceField(
        label=f"{parameter.name} is",
        choices=[("", "A fixed date"), *labels.items()],
        initial=chosen,
        required=False,
    )


def values_in(cleaned: Mapping[str, Any], declared: Sequence[Parameter]) -> dict[str, Any]:
    """One that is left at its default is left out, so that it follows the contract."""
    given = given_in(cleaned, declared)
    for parameter in declared:
        words = cleaned.get(f"{RELATIVE}.{parameter.name}")
        if words:
            given[parameter.name] = {RELATIVE: words}
        elif parameter.name in given and _is_default(parameter, given[parameter.name]):
            del given[parameter.name]
    return given


def _is_default(parameter: Parameter, value: Any) -> bool:
    if parameter.default is None:
        return value is None
    try:
        return bool(parameter.read(value) == parameter.read(parameter.default))
    except ValueError:
        return False  # Saving says what is wrong with it.


class ValuesForm(Form):
    """A form that gives parameters their values. A date may be relative."""

    def ask_for(self, declared: Sequence[Parameter], stored: Mapping[str, Any]) -> None:
        self._declared = declared
        self.fields |= value_fields(declared, stored)

    @property
    def parameter_rows(self) -> list[tuple[forms.BoundField | None, forms.BoundField]]:
        """For each, its choice of a relative date if it has one, and its fixed value."""
        relative = {one.name: one for one in self.under(RELATIVE)}
        return [
            (relative.get(f"{RELATIVE}.{one.name}"), self[f"{PREFIX}.{one.name}"])
            for one in self._declared
        ]

    def parameters(self) -> dict[str, Any]:
        return values_in(self.cleaned_data, self._declared)
