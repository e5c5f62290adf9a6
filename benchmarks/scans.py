"""Scans of the sample accounts, of which one in ten is overdue."""

from typing import Any

from benchmarks.baselines import AT_ONCE
from benchmarks.product import Product

_FIELDS = {"name": "text", "status": "text", "days_overdue": "number", "balance": "number"}


def register_tool(
    product: Product, name: str, kind: str, config: dict[str, Any], **more: Any
) -> None:
    fields = [{"name": name, "type": kind} for name, kind in _FIELDS.items()]
    tool = {"name": name, "kind": kind, "config": config, "label": "name", "fields": fields}
    product.call("/tools", tool | {"limits": {"concurrency": AT_ONCE}} | more)


def register_api(product: Product, source: str, name: str = "accounts", **more: Any) -> None:
    register_tool(product, name, "http", {"url": source + "/accounts/{id}"}, **more)


def overdue(count: int, **more: Any) -> dict[str, Any]:
    contract = {
        "name": "Overdue",
        "tool": "accounts",
        "rule": "status = 'active' and days_overdue > 30",
    }
    return (
        contract
        | {"ids": {"range": [1, count]}, "limits": {"max_items": count, "deadline_seconds": 3600}}
        | more
    )


def scan(product: Product, count: int, **more: Any) -> tuple[float, Any]:
    seconds, receipt = product.scan(overdue(count, **more))
    assert (receipt["matched"], receipt["not_matched"]) == (count // 10, count - count // 10), (
        receipt
    )
    return seconds, receipt
