"""The demo's users, tools and contracts. What a visitor has changed is left alone."""

from pathlib import Path
from typing import Any

from django.db import transaction

from scanbase.actors import COMMAND, Actor
from scanledger.accounts.models import User
from scanledger.accounts.users import save_user
from scanledger.demo import files, orders
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scans import contracts, tools
from scans.models import RegisteredTool


def _billing(url: str, key: str) -> dict[str, Any]:
    invoice = [
        {"name": "due", "path": "due_date", "type": "date"},
        {
            "name": "paid",
            "path": "paid_on",
            "type": "date",
            "nullable": True,
            "description": "Null until it is paid.",
        },
        {"name": "amount", "type": "number", "description": "In euros."},
    ]
    return {
        "name": "billing_get_account",
        "description": (
            "Sample data. One billing account with its invoices, by account number such as A-1004."
        ),
        "kind": "http",
        "config": {
            "url": url + "/accounts/{id}",
            "headers": {"Authorization": "Bearer {secret.token}"},
            "id_path": "id",
            "queries": {
                "every_account": {
                    "url": url + "/accounts",
                    "items_path": "accounts",
                    "id_path": "id",
                }
            },
        },
        "secrets": {"token": key},
        "label": "name",
        "fields": [
            {"name": "name", "type": "text", "description": "The customer's trading name."},
            {"name": "status", "type": "text", "description": "active or closed."},
            {"name": "plan", "type": "text", "description": "starter, team or enterprise."},
            {"name": "balance", "type": "number", "description": "Owed now, in euros."},
            {"name": "email", "type": "text", "description": "Where invoices are sent."},
            {"name": "invoices", "type": "list", "fields": invoice},
        ],
    }


def _orders(file: Path) -> dict[str, Any]:
    return {
        "name": "shop_get_order",
        "description": (
            "Sample data. One order, by its number from 1 to 100000. Slowed down, to be watched."
        ),
        "kind": "sql",
        "config": {"url": f"sqlite:///{file}", "query": "SELECT * FROM orders", "id_column": "id"},
        "label": "customer",
        "fields": [
            {"name": "customer", "type": "text"},
            {"name": "region", "type": "text"},
            {"name": "total", "type": "number", "description": "In euros."},
            {"name": "placed", "path": "placed_on", "type": "date"},
            {"name": "shipped", "path": "shipped_on", "type": "date", "nullable": True},
        ],
        "limits": {"concurrency": 1, "calls_per_second": 10},
    }


def _log(sources: Path) -> dict[str, Any]:
    pattern = r"^(?P<at>\S+) (?P<level>[A-Z]+) .* ms=(?P<ms>\d+)(?: code=(?P<code>E\d+))?"
    return {
        "name": "gateway_get_line",
        "description": (
            "Sample data. One line of a payment gateway's log, by its number such as 17."
        ),
        "kind": "log",
        "config": {"path": str(sources / files.LOG), "pattern": pattern},
        "fields": [
            {"name": "line", "type": "text"},
            {"name": "at", "type": "datetime"},
            {"name": "level", "type": "text", "description": "INFO, WARN or ERROR."},
            {
                "name": "ms",
                "type": "number",
                "description": "How long the request took, in milliseconds.",
            },
            {
                "name": "code",
                "type": "text",
                "optional": True,
                "description": "Null on a line that has none.",
            },
        ],
    }


def _exports(sources: Path) -> dict[str, Any]:
    return {
        "name": "exports_get_file",
        "description": (
            "Sample data. One file of the exports folder, by its path such as sales/week-01.json."
        ),
        "kind": "directory",
        "config": {"root": str(sources / files.FOLDER)},
        "fields": [
            {"name": "size", "type": "number", "description": "In bytes."},
            {"name": "modified", "type": "datetime"},
        ],
    }


_CONTRACTS: list[dict[str, Any]] = [
    {
        "name": "Overdue accounts",
        "goal": "Find active accounts with an invoice more than 30 days overdue (sample data).",
        "tool": "billing_get_account",
        "ids": {"query": "every_account"},
        "fields": ["name", "status", "plan", "balance", "email", "invoices"],
        "rule": "status = 'active' and any(invoices where paid is null and due < today - 30 days)",
        "summary": {"totals": ["balance"], "group_by": "plan", "order_by": "-balance"},
        "limits": {"call_timeout_seconds": 1},
    },
    {
        "name": "Large orders not shipped",
        "goal": (
            "Find orders above 1,000 euros that are still not shipped "
            "after two weeks (sample data)."
        ),
        "tool": "shop_get_order",
        "ids": {"query": "all"},
        "fields": ["customer", "region", "total", "placed", "shipped"],
        "rule": "shipped is null and total > 1000 and placed < today - 2 weeks",
        "summary": {"totals": ["total"], "group_by": "region", "order_by": "-total"},
        "limits": {"max_items": 100_000},
    },
    {
        "name": "Declined cards in the log",
        "goal": (
            "Find the error code E4012 in the first 200 lines of the gateway's log (sample data)."
        ),
        "tool": "gateway_get_line",
        "ids": {"range": [1, 200]},
        "fields": ["line", "at", "code"],
        "rule": "code is not null and code = 'E4012'",
    },
    {
        "name": "Large exports",
        "goal": "Find the exported files above 100 kB (sample data).",
        "tool": "exports_get_file",
        "ids": {"query": "all"},
        "fields": ["size", "modified"],
        "rule": "size > 100000",
        "summary": {"totals": ["size"], "order_by": "-size"},
    },
]


def plant_users(passwords: dict[str, str]) -> tuple[Actor, Actor]:
    """Each is named for their role. Gives the administrator and the operator."""
    for name, password in passwords.items():
        if not User.objects.filter(username=name).exists():
            save_user(COMMAND, name, [name.removesuffix("2")], password, f"{name}@example.com")
    return actor("admin"), actor("operator")


def actor(name: str) -> Actor:
    return Actor(User.objects.get(username=name), "page")


def plant(admin: Actor, operator: Actor, billing_url: str, billing_key: str, sources: Path) -> None:
    database = orders.create(sources)
    files.create(sources)
    for tool in map(
        Tool.parse,
        (_billing(billing_url, billing_key), _orders(database), _log(sources), _exports(sources)),
    ):
        registered = RegisteredTool.objects.filter(name=tool.name).first()
        if registered is None:
            with transaction.atomic():
                tools.register(admin, tool)
                for contract in (one for one in _CONTRACTS if one["tool"] == tool.name):
                    contracts.create(operator, Contract.parse(contract))
        elif registered.current.definition.settings.destinations() != tool.settings.destinations():
            # The sample source has had to move to another port.
            tools.edit(admin, registered, tool)
