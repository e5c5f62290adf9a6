"""Stored values, laid out for a page."""

from collections.abc import Sequence
from typing import Any

from scanloop.records.fields import Field

MAX_ELEMENTS = 200


def value_rows(values: dict[str, Any], fields: Sequence[Field]) -> list[dict[str, Any]]:
    """One row for each field that was read, from values in their stored form."""
    rows = []
    for field in fields:
        if field.name in values:
            value = values[field.name]
            row = {"field": field, "value": value}
            rows.append(row)
            if field.type == "list" and value:
                row["elements"] = [
                    value_rows(element, field.fields) for element in value[:MAX_ELEMENTS]
                ]
    return rows
