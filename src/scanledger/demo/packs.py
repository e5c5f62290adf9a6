"""The two starter packs on sample data. Both have run, and one run is signed off."""

import csv
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any

from django.utils import timezone

from scanbase.actors import Actor
from scanledger.demo.payments import PAYMENTS, SUPPLIERS
from scanledger.followups.packs import save_pack
from scanloop.contracts.pack import Timing
from scanloop.contracts.related.key_rows import THE_ID
from scanloop.contracts.starters.packs import AccessReview, AccountsPayable, StarterPack
from scanloop.contracts.tool import Tool
from scans import contracts, tools
from scans.models import PackRun, RegisteredTool, SavedPack
from scans.packs import running, schedules, sign_offs
from scans.work.worker import take_turn

ACCOUNTS = "directory_get_account"
STAFF = "hr_get_person"
_PEOPLE = 120
_LEAVERS = (17, 48, 93)
_DORMANT = (5, 61, 62, 110)


def _write(file: Path, rows: list[dict[str, Any]]) -> None:
    with file.open("w", newline="") as table:
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _write_accounts(file: Path, switched_off: tuple[int, ...]) -> None:
    random = Random(18)
    today = timezone.localdate()
    rows = [
        {
            "account": f"U-{number:03}",
            "email": f"staff{number}@example.com",
            "enabled": number not in switched_off,
            "last_sign_in": today - timedelta(200 if number in _DORMANT else random.randrange(30)),
        }
        for number in range(1, _PEOPLE + 1)
    ]
    _write(file, rows)


def _write_staff(file: Path) -> None:
    rows = [
        {
            "person": f"E-{number:03}",
            "email": f"staff{number}@example.com",
            "left_on": timezone.localdate() - timedelta(number) if number in _LEAVERS else "",
        }
        for number in range(1, _PEOPLE + 1)
    ]
    _write(file, rows)


def _table(name: str, file: Path, id_column: str, fields: list[dict[str, Any]]) -> Tool:
    return Tool.parse(
        {
            "name": name,
            "description": f"Sample data. One {id_column}, by its number.",
            "kind": "table",
            "config": {"path": str(file), "id_column": id_column},
            "label": "email",
            "fields": [{"name": "email", "type": "text"}, *fields],
        }
    )


def _install(
    operator: Actor,
    starter: type[StarterPack],
    names: tuple[str, str],
    answers: Mapping[str, Any],
    **values: int,
) -> SavedPack:
    ours, theirs = (tools.find(operator, name).current.definition for name in names)
    every = {"query": "all"}
    answered = starter(ours, theirs, answers)
    pack, members = answered.definitions({"name": starter.title, "ids": every}, every)
    for contract in members:
        contracts.create(operator, contract)
    changes = {"goal": f"{pack.goal} Sample data.", "parameters": pack.parameters | values}
    return save_pack(operator, pack.model_copy(update=changes))


def _run(operator: Actor, pack: SavedPack) -> PackRun:
    pack_run = running.start(operator, pack)
    while take_turn():  # The workers have not started yet.
        pass
    return pack_run


def plant(admin: Actor, operator: Actor, reviewer: Actor, sources: Path) -> None:
    if RegisteredTool.objects.filter(name__in=[ACCOUNTS, STAFF]).exists():
        return
    if RegisteredTool.objects.in_use().filter(name__in=[PAYMENTS, SUPPLIERS]).count() == 2:
        answers = {"key": "supplier", "their_key": THE_ID, "date": "paid"}
        answers |= {"amount": "amount", "invoice": "invoice"}
        _run(
            operator,
            _install(operator, AccountsPayable, (PAYMENTS, SUPPLIERS), answers, limit=25_000),
        )

    accounts = sources / "accounts.csv"
    staff = sources / "staff.csv"
    _write_accounts(accounts, switched_off=())
    _write_staff(staff)
    own = [{"name": "enabled", "type": "boolean"}, {"name": "last_sign_in", "type": "date"}]
    tools.register(admin, _table(ACCOUNTS, accounts, "account", own))
    left = [{"name": "left_on", "type": "date", "nullable": True}]
    tools.register(admin, _table(STAFF, staff, "person", left))
    answers = {"key": "email", "their_key": "email", "date": "last_sign_in"}
    answers |= {"access": "enabled:is true", "left": "left_on:has passed"}
    review = _install(operator, AccessReview, (ACCOUNTS, STAFF), answers)
    _run(operator, review)
    _write_accounts(accounts, switched_off=(*_LEAVERS, _DORMANT[0]))
    comment = (
        "The leavers' accounts are off. The dormant ones are with their managers (sample data)."
    )
    sign_offs.sign_off(reviewer, _run(operator, review), comment)
    schedules.save(operator, review, Timing(cron="0 7 1 * *"))
