"""From a source's record to the typed values of the allowed fields. Nothing else is looked at."""

from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import repeat
from typing import Any
from uuid import UUID

from scanloop.errors import Fault
from scanloop.records.amounts import amount_in, read_amount
from scanloop.records.cells import Cell
from scanloop.records.fields import NULL_WORDS, Field
from scanloop.records.jsondata import ABSENT, find
from scanloop.records.numbers import plain, read_number, read_simple_numbers, shortest
from scanloop.records.times import read_date, read_datetime
from scanloop.records.values import Values, one_line, quote
from scanloop.secrets import Secrets

_KINDS: dict[type, str] = {dict: "an object", list: "a list", bytes: "binary data"}
_SINGLE = {str, int, Decimal, bool, date, datetime}
_MAY_MEAN_NULL = NULL_WORDS | {"infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00"}
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def read_text(raw: object) -> str:
    if type(raw) is str:
        return raw
    if type(raw) in (int, UUID):
        return str(raw)
    if type(raw) in (Decimal, float):
        digits = shortest(read_number(raw))
        if "." not in digits:
            return digits
    raise ValueError("is not text")


def read_boolean(raw: object) -> bool:
    if type(raw) is bool:
        return raw
    if type(raw) in (str, int, Decimal, float):
        word = str(raw).strip().lower() if isinstance(raw, str) else shortest(read_number(raw))
        if word in _BOOLEANS:
            return _BOOLEANS[word]
    raise ValueError("is not true or false")


def _converted(field: Field, raws: list[Any], convert: Callable[[Any], Any]) -> list[Any] | None:
    """A whole column, unless it has something that is null, absent or wrong."""
    kinds = set(map(type, raws))
    if field.null_values or not kinds <= _SINGLE:
        return None
    if convert is read_text and kinds == {str}:
        return raws
    if field.type == "number":
        numbers = read_simple_numbers(raws, kinds, field.decimal_mark)
        if numbers:
            return numbers
    try:
        if kinds == {str}:
            distinct = {raw: convert(raw) for raw in set(raws)}
            return list(map(distinct.__getitem__, raws))
        return list(map(convert, raws))
    except (ValueError, Fault):
        return None


class _Invalid(Exception):
    """A fault in a field, whose place grows as it passes up through the lists that hold it."""

    def __init__(self, name: str, fault: Fault) -> None:
        self.place = name
        self.fault = fault


class Extractor:
    """Reads `fields` from records. `decisive` holds the dotted names of those that a rule reads."""

    def __init__(
        self,
        fields: Sequence[Field],
        secrets: Secrets | None = None,
        decisive: Collection[str] = (),
        prefix: str = "",
        currencies: dict[str, set[str]] | None = None,
    ) -> None:
        self._secrets = secrets or Secrets()
        # By dotted name, the signs that the numbers have carried.
        self.currencies = {} if currencies is None else currencies
        self._has_null_values = any(field.null_values for field in fields)
        self._steps = [
            (
                field,
                field.name,
                field.location,
                self._converter(field, decisive, prefix + field.name),
            )
            for field in fields
        ]

    def extract(self, record: Any) -> tuple[Values, Fault | None]:
        """The values that could be read, and the first fault among the rest."""
        values: Values = {}
        fault = None
        flat = record if type(record) is dict and "." not in record else {}
        nulls = self._has_null_values
        for field, name, location, convert in self._steps:
            raw = flat.get(location)
            # The commonest case, by the shortest way, since this runs for every field of every
            # record. Whatever goes wrong is found again below.
            if type(raw) in _SINGLE and not (nulls and field.means_null(raw)):
                try:
                    values[name] = convert(raw)
                    continue
                except (ValueError, Fault):
                    pass
            try:
                values[name] = self._value(field, find(record, location), convert)
            except _Invalid as invalid:
                fault = fault or Fault(
                    invalid.fault.code, f"{invalid.place} {invalid.fault.reason}."
                )
        return values, fault

    def columns(self, records: Sequence[Any]) -> tuple[dict[str, Sequence[Any]], set[int]]:
        """Each field's value in each record, and the indexes of those that have a fault."""
        assert not self._secrets
        are_flat = set(map(type, records)) == {dict}
        columns: dict[str, Sequence[Any]] = {}
        faulty: set[int] = set()
        for field, name, location, convert in self._steps:
            if are_flat and "." not in location:
                raws = list(map(dict.get, records, repeat(location), repeat(ABSENT)))
            else:
                raws = list(map(find, records, repeat(location)))
            columns[name] = _converted(field, raws, convert) or self._one_by_one(
                field, raws, convert, faulty
            )
        return columns, faulty

    def _one_by_one(
        self, field: Field, raws: Sequence[Any], convert: Callable[[Any], Any], faulty: set[int]
    ) -> list[Any]:
        values = [None] * len(raws)
        for index, raw in enumerate(raws):
            try:
                values[index] = self._value(field, raw, convert)
            except _Invalid:
                faulty.add(index)
        return values

    def _value(self, field: Field, raw: Any, convert: Callable[[Any], Any]) -> Any:
        if raw is ABSENT:
            if field.optional:
                return None
            reason = (
                f"is absent: the record has nothing at {field.location}. "
                "Mark it optional if that is normal"
            )
            raise _Invalid(field.name, Fault("missing_field", reason))
        if field.null_values and field.means_null(raw.text if isinstance(raw, Cell) else raw):
            raw = None
        if raw is None or (type(raw) is str and field.type != "text" and not raw.strip()):
            if field.takes_null:
                return None
            reason = f"is {'null' if raw is None else 'blank'}. Mark it nullable if that is normal"
            raise _Invalid(field.name, Fault("missing_field", reason))
        try:
            return convert(raw.read_as(field) if isinstance(raw, Cell) else raw)
        except ValueError as error:
            reason = f"is {self._describe(raw)}, which {error}"
            if type(raw) is str and raw.strip() in _MAY_MEAN_NULL:
                reason += ". If it means null, add it to the field's null_values"
            raise _Invalid(field.name, Fault("wrong_type", reason)) from None
        except Fault as fault:
            raise _Invalid(field.name, fault) from None
        except _Invalid as inner:
            raise _Invalid(field.name + inner.place, inner.fault) from None

    def _describe(self, raw: object) -> str:
        """Only a single value is quoted, since an object may hold fields outside the allowlist."""
        if isinstance(raw, str):
            return quote(self._secrets.mask(raw))
        if isinstance(raw, bool):
            return quote(raw)
        if isinstance(raw, Cell):
            return str(raw)
        if isinstance(raw, int | float | Decimal | date):
            return one_line(self._secrets.mask(str(raw)), 60)
        return _KINDS.get(type(raw), f"of the type {type(raw).__name__.lower()}")

    def _converter(
        self, field: Field, decisive: Collection[str], dotted: str
    ) -> Callable[[Any], Any]:
        match field.type:
            case "list":
                inner = Extractor(
                    field.fields, self._secrets, decisive, dotted + ".", self.currencies
                )
                return inner._elements
            case "text":
                return (
                    partial(self._masked_text, dotted in decisive) if self._secrets else read_text
                )
            case "number":
                read = self._number_reader(field, dotted)
                return partial(self._guarded_number, read) if self._secrets else read
            case "boolean":
                return read_boolean
            case "date":
                return partial(read_date, pattern=field.format, zone=field.timezone)
            case "datetime":
                return partial(read_datetime, pattern=field.format, zone=field.timezone)

    def _elements(self, raw: Any) -> list[Values]:
        if type(raw) is not list:
            raise ValueError("is not a list")
        elements = []
        for index, element in enumerate(raw):
            values = {}
            for field, name, location, convert in self._steps:
                found = find(element, location)
                if found is ABSENT and type(element) not in (dict, list):
                    reason = f"is {self._describe(element)}, which is not an object with fields"
                    raise _Invalid(f"[{index}]", Fault("wrong_type", reason))
                try:
                    values[name] = self._value(field, found, convert)
                except _Invalid as inner:
                    raise _Invalid(f"[{index}].{inner.place}", inner.fault) from None
            elements.append(values)
        return elements

    def _masked_text(self, decisive: bool, raw: Any) -> str:
        text = read_text(raw)
        masked = self._secrets.mask(text)
        if decisive and masked != text and self._secrets.may_be_coincidence(text):
            raise Fault(
                "undecidable",
                "holds the text of a short secret, so it is withheld. Use a longer secret",
            )
        return masked

    def _number_reader(self, field: Field, dotted: str) -> Callable[[Any], Decimal]:
        mark = field.decimal_mark

        def read(raw: Any) -> Decimal:
            try:
                return read_number(raw, mark)
            except ValueError:
                amount = amount_in(raw) if type(raw) is str else None
                if amount is None:
                    raise
            if amount.currency:
                self.currencies.setdefault(dotted, set()).add(amount.currency)
            return read_amount(amount, mark, field.percent)

        return read

    def _guarded_number(self, read: Callable[[Any], Decimal], raw: Any) -> Decimal:
        number = read(raw)
        digits = plain(number)
        if self._secrets.mask(digits) != digits:
            raise Fault("undecidable", "holds the digits of a secret, so it is withheld")
        return number
