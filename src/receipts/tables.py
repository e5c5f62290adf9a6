"""Stored values and summaries, laid out for a page."""

from collections.abc import Sequence
from typing import Any

from receipts.results import Results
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


def summary_tables(results: Results) -> dict[str, Any] | None:
    receipt = results.receipt
    summary = results.summary
    request = receipt.contract.summary
    if not (summary and request and results.counts.matched):
        return None
    numbers = {field.name for field in receipt.judge.fields if field.type == "number"}
    numbers |= {
        f"input.{field.name}" for field in receipt.contract.inputs if field.type == "number"
    }
    order = (request.order_by or "").removeprefix("-")
    return {
        "partial": summary["partial"],
        "totals": [
            (name, total, summary["nulls"].get(name)) for name, total in summary["totals"].items()
        ],
        "group_by": request.group_by,
        "groups": summary["groups"],
        "groups_omitted": summary["groups_omitted"],
        "order_by": order,
        "descending": order != request.order_by,
        "orders_numbers": order in numbers,
        "top": summary["top"],
    }
