"""From typed values back to a record as the source would give it."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from scanloop.records.date_formats import write_formatted
from scanloop.records.fields import Field
from scanloop.records.numbers import plain
from scanloop.records.times import instant
from scanloop.records.values import Values


def as_record(values: Values, fields: Sequence[Field]) -> Any:
    """A dotted path is written as one key, which reads the same."""
    record = {
        field.location: _as_given(values[field.name], field)
        for field in fields
        if field.name in values
    }
    return record.get(".", record)


def _as_given(value: Any, field: Field) -> Any:
    if isinstance(value, list):
        return [as_record(element, field.fields) for element in value]
    if isinstance(value, Decimal):
        return Decimal(plain(value))
    if not isinstance(value, date):
        return value
    if not field.format:
        return instant(value) if isinstance(value, datetime) else value.isoformat()
    zone = ZoneInfo(field.timezone) if field.timezone else UTC
    moment = (
        value.astimezone(zone)
        if isinstance(value, datetime)
        else datetime.combine(value, time(), zone)
    )
    if field.format in ("epoch", "epoch_ms"):
        return round(moment.timestamp() * (1 if field.format == "epoch" else 1000))
    return write_formatted(moment, field.format)
