"""The columns of a receipt's table, and how the database reads each out of the stored JSON."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from django.db.models import (
    BooleanField,
    Case,
    DateField,
    DateTimeField,
    DecimalField,
    F,
    Func,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Collate, Lower, NullIf, Replace, StrIndex
from django.db.models.lookups import GreaterThan
from django.utils import timezone

from receipts.results import Results
from scanloop.errors import Refusal, suggest
from scanloop.records.fields import Field, walk
from scanloop.records.numbers import read_typed_number

INPUT = "input."
# Two more that a table can show. No field's name has brackets.
WHY = "why()"
SOURCE_REF = "source_ref()"

# PostgreSQL reads no JSON that holds a NUL, and takes no text that does.
_NUL = "\\u0000"
_IN_ITS_PLACE = "\\ufffd"

_TYPES: dict[str, Any] = {
    "text": TextField(),
    "number": DecimalField(),
    "boolean": BooleanField(),
    "date": DateField(),
    "datetime": DateTimeField(),
}
_SQL_TYPES = {"number": "numeric", "datetime": "timestamptz"}
_EXAMPLES = {
    "number": "a number such as 10,000 or 12.5",
    "boolean": "true or false",
    "date": "a date such as 2026-01-31",
    "datetime": "a time such as 2026-01-31 09:00",
}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class _SplitPart(Func):
    function = "split_part"
    output_field = TextField()


@dataclass(frozen=True)
class Column:
    """An allowed field, or an input. A list is sorted and filtered by its length."""

    name: str
    field: Field
    # If a retry's tool gave the field another type, the receipts in which it has this one.
    only_in: tuple[int, ...] | None = None
    is_also_inner: bool = False  # Whether a list's elements have a field of the same name.

    @property
    def is_input(self) -> bool:
        return self.name.startswith(INPUT)

    @property
    def type(self) -> str:
        return "number" if self.field.type == "list" else self.field.type

    def value(self) -> Any:
        kind = _TYPES[self.type]
        if self.field.type == "list":
            text = Func(self._parsed(), template="json_array_length((%(expressions)s)::json)")
        else:
            text = self._parsed() if self.is_also_inner or self.type == "boolean" else self._cut()
        # Not Django's Cast, which would round a number to fixed places.
        template = f"(%(expressions)s)::{_SQL_TYPES.get(self.type, self.type)}"
        typed = Func(text, template=template, output_field=kind)
        if self.only_in is None:
            return typed
        return Case(When(receipt__in=self.only_in, then=typed), output_field=kind)

    @property
    def _stored(self) -> F:
        return F("inputs" if self.is_input else "values")

    def _parsed(self) -> Func:
        readable = Replace(
            self._stored, Value(_NUL), Value(_IN_ITS_PLACE), output_field=TextField()
        )
        return Func(
            readable,
            Value(self.field.name),
            arg_joiner="::json ->> ",
            template="(%(expressions)s)",
            output_field=TextField(),
        )

    def _cut(self) -> Any:
        """The same in a third of the time, for a value that is stored as a string.

        Stored JSON has no spaces, and a quote inside a string is escaped. So the opening can occur
        only at this key, and the next quote ends the value unless something in it is escaped.
        """
        opening = f'"{self.field.name}":"'
        cut = _SplitPart(_SplitPart(self._stored, Value(opening), 2), Value('"'), 1)
        if self.type != "text":
            return NullIf(cut, Value(""), output_field=TextField())
        return Case(
            When(GreaterThan(StrIndex(self._stored, Value("\\")), 0), then=self._parsed()),
            When(GreaterThan(StrIndex(self._stored, Value(opening)), 0), then=cut),
            output_field=TextField(),
        )

    def sort_key(self) -> Any:
        return Collate(Lower(self.value()), "C") if self.type == "text" else self.value()

    def read(self, text: str) -> Any:
        """A value that a person gave, to compare with `value`. Raises Refusal."""
        if self.type == "text":
            return text.replace(_NUL, _IN_ITS_PLACE).replace("\0", "\ufffd")
        try:
            return self._typed(text.strip())
        except (ValueError, KeyError, OverflowError):
            raise Refusal(f"For {self.name}, enter {_EXAMPLES[self.type]}.", "where") from None

    def _typed(self, text: str) -> Any:
        if self.type == "number":
            return read_typed_number(text)
        if self.type == "boolean":
            return _TRUTHS[text.lower()]
        if self.type == "date":
            return date.fromisoformat(text)
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else timezone.make_aware(moment)).astimezone(UTC)


def columns_of(results: Results) -> dict[str, Column]:
    receipt = results.receipt
    every = [
        *(one for link in results.links for one in link.judge.fields),
        *receipt.contract.inputs,
    ]
    inner = {field.name for name, field in walk(every) if "." in name}
    columns = [
        Column(field.name, field, results.links_that_share(field.name), field.name in inner)
        for field in receipt.judge.fields
    ]
    columns += [
        Column(INPUT + field.name, field, None, field.name in inner)
        for field in receipt.contract.inputs
    ]
    return {column.name: column for column in columns}


def named(columns: dict[str, Column], name: str, key: str) -> Column:
    if name not in columns:
        raise Refusal(f"This receipt holds no field {name!r:.80}. {suggest(name, columns)}", key)
    return columns[name]
