"""Filters that live in a page's address."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from scanbase.web.forms import Form

_FIRST = date(1970, 1, 1)
_LAST = date(9000, 1, 1)
_ENDS = {"from": _FIRST, "to": _LAST}


def choice(label: str, every: str, options: Iterable[tuple[object, str]]) -> forms.ChoiceField:
    wrong = {"invalid_choice": f"There is no such {label.lower()}. Choose one from the list."}
    return forms.ChoiceField(
        label=label, required=False, choices=[("", every), *options], error_messages=wrong
    )


def named(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


class Filters(Form):
    """A filter that is mistyped lists nothing.

    Were it ignored, the list would answer another question.
    """

    def __init__(self, request: HttpRequest, **fields: forms.Field) -> None:
        super().__init__(request.GET, auto_id="filter_%s")
        self.fields.update(fields)
        for name in ("from", "to"):
            self.fields[name] = forms.DateField(
                label=name.capitalize(),
                required=False,
                input_formats=["%Y-%m-%d"],
                widget=forms.DateInput({"type": "date", "max": _LAST.isoformat()}),
                error_messages={"invalid": "Give a date such as 2026-03-31."},
            )

    def clean(self) -> None:
        first = self.cleaned_data.get("from")
        last = self.cleaned_data.get("to")
        if first and last and last < first:
            self.add_error("to", "This is before the first day. Swap them.")

    @property
    def chosen(self) -> dict[str, Any]:
        return (
            {name: value for name, value in self.cleaned_data.items() if value}
            if self.is_valid()
            else {}
        )

    @property
    def period(self) -> tuple[datetime, datetime]:
        """Whole days in the reader's zone. The end is the first moment that is left out."""
        first, last = (
            min(max(self.chosen.get(name, usual), _FIRST), _LAST) for name, usual in _ENDS.items()
        )
        zone = timezone.get_current_timezone()
        return datetime.combine(first, time(), zone), datetime.combine(
            last + timedelta(1), time(), zone
        )

    def within(self, column: str) -> Q:
        start, end = self.period
        return (
            Q(**{f"{column}__gte": start, f"{column}__lt": end})
            if self.chosen.keys() & _ENDS
            else Q()
        )
