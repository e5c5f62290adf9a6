"""A sample list of 10,000 invoices, and four weeks of a team's work on the overdue ones."""

import csv
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from django.db.models import F
from django.utils import timezone

from approvals import actions, proposals, reviews
from approvals.grouping import Grouping
from receipts.models import Receipt
from scanbase.actors import Actor
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scans import contracts, runs, tools
from scans.findings import risks, triage
from scans.models import RegisteredTool, SavedContract, Status, Tally
from scans.models.findings import FindingQuerySet
from scans.work.worker import take_turn

TOOL = "receivables_get_invoice"
FILE = "receivables.csv"
ROWS = 10_000
TEAMS = ("north", "south", "east", "west", "export")
# The first and the last invoice that are unpaid in each week. The last week has 6,514.
_WEEKS = ((1, 4_900), (301, 6_100), (901, 7_000), (1_087, 7_600))
_BOUNCED = 1_100  # It is paid in the third week, and unpaid again in the fourth.


def _rows(week: int) -> Iterator[list[object]]:
    random = Random(7)
    today = datetime.now(UTC).date()
    first, last = _WEEKS[week]
    for number in range(1, ROWS + 1):
        is_unpaid = first <= number <= last and (number, week) != (_BOUNCED, 2)
        yield [
            f"INV-{number:05}",
            f"Sample customer {random.randint(1, 900)}",
            f"{random.choice(TEAMS)}-team@example.com",
            f"{random.lognormvariate(6.5, 1.1):.2f}",
            today - timedelta(days=60 + (ROWS - number) // 50),
            "unpaid" if is_unpaid else "paid",
        ]


def _write(file: Path, week: int) -> None:
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["invoice", "customer", "owner", "amount", "due", "status"])
        writer.writerows(_rows(week))


def _register(admin: Actor, operator: Actor, file: Path) -> SavedContract:
    tool = {
        "name": TOOL,
        "description": "Sample data. One invoice to a customer, by its number such as INV-01200.",
        "kind": "table",
        "config": {"path": str(file), "id_column": "invoice"},
        "label": "customer",
        "fields": [
            {"name": "customer", "type": "text"},
            {"name": "owner", "type": "text", "description": "The team that looks after it."},
            {"name": "amount", "type": "number", "description": "In euros."},
            {"name": "due", "type": "date"},
            {"name": "status", "type": "text", "description": "paid or unpaid."},
        ],
    }
    contract = {
        "name": "Unpaid invoices",
        "goal": "Find invoices that are unpaid 30 days after they fell due (sample data).",
        "tool": TOOL,
        "ids": {"query": "all"},
        "fields": ["customer", "owner", "amount", "due", "status"],
        "rule": "status = 'unpaid' and due < today - 30 days",
        "summary": {"totals": ["amount"], "group_by": "owner", "order_by": "-amount"},
        "severity": "high",
        "owner": operator.person.username,
        "how_to_fix": f"Collect the payment, and set the invoice's status to paid in {FILE}.",
    }
    tools.register(admin, Tool.parse(tool))
    return contracts.create(operator, Contract.parse(contract))


def plant(admin: Actor, operator: Actor, reviewer: Actor, sources: Path) -> None:
    if RegisteredTool.objects.filter(name=TOOL).exists():
        return
    file = sources / FILE
    _write(file, 0)
    saved = _register(admin, operator, file)
    for week in range(len(_WEEKS)):
        if week:
            _age_by_a_week(saved)
            _write(file, week)
        run = runs.start(operator, saved)
        while take_turn():  # The workers have not started yet.
            pass
        if week == 1:
            _triage(operator, reviewer, saved)
    run.receipt.refresh_from_db()
    _propose(operator, reviewer, run.receipt)


def _age_by_a_week(saved: SavedContract) -> None:
    """Only the findings' own dates are moved. Receipts and the ledger keep the true time."""
    week = timedelta(days=7)
    saved.findings.update(since=F("since") - week)
    for tally in Tally.objects.filter(contract=saved).order_by("day"):
        Tally.objects.filter(contract=saved, day=tally.day).update(day=tally.day - week)


def _ids(first: int, last: int) -> list[str]:
    return [f"INV-{number:05}" for number in range(first, last + 1)]


def _triage(operator: Actor, reviewer: Actor, saved: SavedContract) -> None:
    def some(first: int, last: int) -> FindingQuerySet:
        return saved.findings.filter(item_id__in=_ids(first, last))

    today = timezone.localdate()
    triage.assign(operator, some(_BOUNCED, 1_107), operator.person)
    triage.set_due(operator, some(1_101, 1_102), today - timedelta(days=3))
    triage.set_due(operator, some(1_103, 1_107), today + timedelta(days=5))
    triage.set_status(operator, some(1_101, 1_103), Status.IN_PROGRESS)
    triage.comment(operator, some(1_101, 1_101), "They promised to pay this week (sample data).")
    triage.assign(operator, some(1_108, 1_110), reviewer.person)
    until = timezone.now() + timedelta(days=60)
    risks.accept(operator, some(1_120, 1_122), "On an agreed payment plan (sample data).", until)


def _propose(operator: Actor, reviewer: Actor, receipt: Receipt) -> None:
    ticket = {"title": "Collect {id}", "customer": "{values.customer}", "owed": "{values.amount}"}
    reason = "These need a ticket with the collections team (sample data)."
    opening = actions.find(operator, "open_ticket")
    tickets = proposals.propose(operator, receipt, opening, reason, ticket, _ids(1_101, 1_103))
    reviews.approve(reviewer, tickets, tickets.hash, "Agreed (sample data).")

    mail = {"to": "{values.owner}", "subject": "{count} unpaid invoices", "body": "{items}"}
    by_owner = Grouping(by="owner", line="{id}: {values.amount} euros")
    mailing = actions.find(operator, "mail_owner")
    reason = "Each team should chase its own (sample data)."
    mails = proposals.propose(
        operator, receipt, mailing, reason, mail, _ids(1_130, 1_141), grouping=by_owner
    )
    reviews.reject(reviewer, mails, mails.hash, "Start with the largest amounts (sample data).")
