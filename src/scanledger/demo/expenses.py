"""Sample expenses, checked against personal limits on a schedule that has run a few times."""

import csv
from datetime import timedelta
from pathlib import Path
from random import Random

from django.utils import timezone

from scanbase.actors import Actor
from scanledger.followups import choosing, following
from scanledger.followups.models import EVENTS
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scans import contracts, examples, schedules, tools
from scans.models import RegisteredTool, Schedule
from scans.work.worker import take_turn

EMPLOYEES = [f"E-{number:02}" for number in range(1, 31)]
TOOL = "expenses_get_employee"


def _write(file: Path, day: int) -> None:
    """Claims are added each day. On some, one employee's are paid back, or one cannot be read."""
    random = Random(5)
    with file.open("w", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["Employee", "Category", "Amount"])
        for number, employee in enumerate(EMPLOYEES):
            claims = [f"{random.uniform(20, 260):.2f}" for _ in range(10)][: 4 + day]
            if day >= 3 and number % 5 == 1:
                claims = claims[:2]
            if day in (2, 4) and number == 3:
                claims[0] = "see receipt"
            writer.writerows(
                [employee, ("Travel", "Meals", "Equipment")[at % 3], amount]
                for at, amount in enumerate(claims)
            )


def plant(admin: Actor, operator: Actor, sources: Path) -> None:
    if RegisteredTool.objects.filter(name=TOOL).exists():
        return
    claim = [
        {"name": "category", "type": "text"},
        {"name": "amount", "type": "number", "description": "In euros."},
    ]
    file = sources / "expenses.csv"
    tool = {
        "name": TOOL,
        "description": (
            "Sample data. "
            "One employee's expense claims this quarter, by a staff number such as E-07."
        ),
        "kind": "table",
        "config": {
            "path": str(file),
            "id_column": "Employee",
            "many": True,
        },
        "fields": [{"name": "expenses", "path": "rows", "type": "list", "fields": claim}],
    }
    contract = {
        "name": "Expenses over a personal limit",
        "goal": "Find employees whose expenses sum to more than their own limit (sample data).",
        "tool": TOOL,
        "ids": {
            "list": [
                {"id": one, "limit": (800, 1000, 1500)[at % 3]} for at, one in enumerate(EMPLOYEES)
            ]
        },
        "inputs": [{"name": "limit", "type": "number"}],
        "fields": ["expenses"],
        "rule": "sum(amount from expenses) > input.limit",
    }
    tools.register(admin, Tool.parse(tool))
    saved = contracts.create(operator, Contract.parse(contract))
    saved = examples.change(
        operator, saved, None, add=list(filter(None, examples.drafter(saved).lacking().values()))
    )
    schedule = choosing.save_schedule(
        operator, saved, "0 7 * * *", "UTC", list(EVENTS), [operator.person]
    )
    assert schedule.due_at
    Schedule.objects.filter(pk=saved.pk).update(due_at=schedule.due_at - timedelta(days=6))
    for day, days_ago in enumerate((5, 4, 2, 1, 0)):  # It was down for one day.
        _write(file, day)
        schedules.start_due(timezone.now() - timedelta(days=days_ago))
        while take_turn():  # The workers have not started yet.
            pass
        following.follow_up_due()
