"""A contract's parameters as typed inputs. Each is named `parameters.NAME`, as its refusal is."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from django import forms

from scanbase.web.forms import Form
from scanloop.contracts.parameters import Parameter, defaults
from scanloop.records.numbers import plain, read_typed_number
from scanloop.records.values import Values
from scans.findings.lists import last_receipts
from scans.models import SavedContract

PREFIX = "parameters"


class _Truth(forms.ChoiceField):
    def prepare_value(self, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool) else value


class _Number(forms.CharField):
    """It stays text, so that the parameter reads it as it would on the command line."""

    def __init__(self, decimal_mark: str | None, **options: Any) -> None:
        super().__init__(widget=forms.TextInput({"inputmode": "decimal"}), **options)
        self._mark = decimal_mark or "."

    def prepare_value(self, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        return plain(value).replace(".", self._mark)


def _input(parameter: Parameter, initial: Any) -> forms.Field:
    options: dict[str, Any] = {
        "label": parameter.name,
        "help_text": parameter.description,
        "initial": initial,
        "required": False,
    }
    match parameter.type:
        case "number":
            return _Number(parameter.decimal_mark, **options)
        case "boolean":
            return _Truth(choices=[("", "Choose"), ("true", "True"), ("false", "False")], **options)
        case "date":
            return forms.DateField(widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"), **options)
        case "datetime":
            box = forms.DateTimeInput({"type": "datetime-local", "step": "1"}, "%Y-%m-%dT%H:%M:%S")
            return forms.DateTimeField(widget=box, **options)
    return forms.CharField(strip=False, **options)


def inputs_for(declared: Sequence[Parameter], initial: Values) -> dict[str, forms.Field]:
    """Each starts with its value in `initial`, or else with its default."""
    values = defaults(declared) | initial
    return {f"{PREFIX}.{one.name}": _input(one, values[one.name]) for one in declared}


def given_in(cleaned: Mapping[str, Any], declared: Sequence[Parameter]) -> dict[str, Any]:
    """A blank is null where that is allowed. Otherwise it is left out, so the default holds."""
    given = {}
    for parameter in declared:
        value = cleaned.get(f"{PREFIX}.{parameter.name}")
        if value not in (None, ""):
            given[parameter.name] = _as_typed(parameter, value)
        elif parameter.takes_null:
            given[parameter.name] = None
    return given


def _as_typed(parameter: Parameter, value: Any) -> Any:
    """In a page, 1,000 is a thousand. What is no number is refused later, with the cause."""
    if parameter.type == "number" and not parameter.decimal_mark:
        with suppress(ValueError):
            return plain(read_typed_number(value))
    return value


class RunForm(Form):
    """A parameter that has no default starts as the last run had it."""

    def __init__(self, data: Any, saved: SavedContract) -> None:
        super().__init__(data)
        self._declared = saved.current.definition.parameters
        self.fields |= inputs_for(self._declared, _last_values(saved))

    @property
    def given(self) -> dict[str, Any]:
        return given_in(self.cleaned_data, self._declared)


def _last_values(saved: SavedContract) -> Values:
    needed = {one.name: one.type for one in saved.current.definition.parameters if one.is_required}
    last = next(iter(last_receipts(saved).values()), None) if needed else None
    if last is None:
        return {}
    alike = [one.name for one in last.contract.parameters if needed.get(one.name) == one.type]
    return {name: last.parameter_values[name] for name in alike}
