import re
from datetime import UTC, datetime, timedelta

import pytest

from scanledger.followups.packs import save_pack
from scanledger.lifecycle import changes
from scanledger.lifecycle.contracts import ManagedContract
from scanloop.contracts.contract import Contract
from scanloop.contracts.pack import Pack, Timing
from scans import contracts, runs, schedules
from scans.findings import risks, triage
from scans.packs import running, sign_offs
from scans.packs import schedules as pack_schedules
from tests.support.acting import approve, delivered, propose
from tests.support.api import Api
from tests.support.packs import ended, pack_of, run_pack, write
from tests.support.pages import text_of
from tests.support.scanning import contract, register, worked
from tests.support.scheduling import due_at, proven, scheduled, tick
from tests.support.sources import Reply

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def _tool(source, admin):
    register(admin, source.tool(description="The billing system."))


def period(actor, saved):
    today = datetime.now(UTC).date()
    days = f"first={today - timedelta(1)}&last={today + timedelta(30)}"
    return text_of(Api(actor).get(f"/contracts/{saved.pk}/report?{days}"))


def test_a_receipts_report_tells_what_was_checked_and_what_followed(
    source, operator, reviewer, action
):
    source.replies |= {"2": Reply(status=403), "8": {"name": MARKUP, "amount": 8}}
    saved = write(operator, "Large", 10, goal="Find large debts.", fields=["name", "amount"])
    receipt = worked(runs.start(operator, saved))
    triage.assign(operator, saved.findings.filter(item_id="8"), reviewer.person)
    until = datetime.now(UTC) + timedelta(9)
    risks.accept(operator, saved.findings.filter(item_id="9"), "On a plan.", until)
    delivered(
        approve(
            reviewer, propose(operator, receipt, action, item_ids=["10"]), gaps_acknowledged=True
        )
    )

    reply = Api(operator).get(f"/receipts/{receipt.public_id}/report")
    text = text_of(reply)
    for words in (
        "Incomplete 3 of 10 matched. 1 could not be checked.",
        "Purpose Find large debts.",
        "A record matches when amount is more than 7.",
        "10 records: those numbered 1 to 10.",
        "The billing system.",
        "Of 10 records, 3 matched and 6 did not. 1 could not be checked",
        "1 assigned to reviewer",
        "On a plan. operator on",
        "They are overdue. By reviewer on",
        receipt.digest,
        "scanledger verify BUNDLE",
    ):
        assert words in text
    assert MARKUP not in reply.text
    assert not re.search(r"<script|<link|\bsrc=|url\(|href=\"(?!#)", reply.text)


def test_a_packs_report_has_every_check_and_the_sign_off(operator, reviewer):
    gone = write(operator, "Gone", 5)
    pack = pack_of(operator, write(operator, "Clean", 5), write(operator, "Large", 10), gone)
    changes.archive(ManagedContract(operator, gone))
    run = run_pack(operator, pack).run
    sign_offs.sign_off(reviewer, run, "Checked against the bank.")
    text = text_of(Api(operator).get(f"/pack-runs/{run.pk}/report"))
    assert "1 clean, 1 with matches, 1 incomplete Something was not checked" in text
    assert "3. Gone Incomplete It could not start." in text
    assert "Checked against the bank. Signed off by reviewer" in text


def test_a_period_says_whether_every_scheduled_run_took_place(operator, monkeypatch):
    saved = scheduled(operator)
    assert "It did not run in this period" in period(operator, saved)
    first = due_at(saved)
    tick(saved)
    monkeypatch.setattr("scanledger.reports.attendance._GRACE", timedelta(days=99))
    later = first + timedelta(days=10)

    def as_of_later():
        with monkeypatch.context() as patch:
            patch.setattr("scanledger.reports.attendance.timezone", Clock(later))
            return period(operator, saved)

    text = as_of_later()
    assert "Yes, but the schedule was not on for the whole period." in text
    assert "There was no schedule." in text
    tick(saved, first + timedelta(days=3))
    schedules.pause(operator, saved)
    text = as_of_later()
    assert "2 runs: 2 with matches Not every scheduled run took place." in text
    assert "No. Scheduled runs that took place: 2." in text
    assert "2 runs were missed." in text
    assert "The schedule was paused." in text
    assert "Exceptions: 3" in text


class Clock:
    def __init__(self, moment):
        self.now = lambda: moment


def test_a_period_counts_the_schedule_of_a_pack(operator, monkeypatch):
    saved = proven(operator, write(operator, "Large", 10))
    schedule = pack_schedules.save(operator, pack_of(operator, saved), Timing(cron="0 7 * * *"))
    pack_schedules.start_due(schedule.due_at)
    ended(schedule.ticks.get().run)
    changes.archive(ManagedContract(operator, saved))
    pack_schedules.start_due(schedule.due_at + timedelta(1))
    monkeypatch.setattr(
        "scanledger.reports.attendance.timezone", Clock(schedule.due_at + timedelta(1.5))
    )
    text = period(operator, saved)
    assert "The schedule of the pack Month end" in text
    assert "No. Scheduled runs that took place: 1." in text
    assert "The pack ran without it. The contract 'Large' is archived." in text


def test_a_run_afresh_hides_nothing_that_an_earlier_try_found(source, operator):
    source.replies["12"] = Reply(status=403)
    saved = write(operator, "Large", ["11", "12"])
    first = run_pack(operator, pack_of(operator, saved))
    contracts.edit(operator, saved, Contract.parse(contract(["1"], name="Large")))
    again = ended(running.retry(operator, first.run))
    assert "1 clean, 1 incomplete" in period(operator, saved)
    text = text_of(Api(operator).get(f"/pack-runs/{again.run.pk}/report"))
    assert "1 of 2 matched. 1 could not be checked. The check was then edited," in text
    assert str(first.parts[0].run.pk) in text


def test_a_contract_misses_no_run_from_before_it_joined_the_pack(operator, monkeypatch):
    early, late = (proven(operator, write(operator, name, 5)) for name in ("Early", "Late"))
    pack = pack_of(operator, early)
    schedule = pack_schedules.save(operator, pack, Timing(cron="0 7 * * *"))
    pack_schedules.start_due(schedule.due_at)
    ended(schedule.ticks.get().run)
    save_pack(operator, Pack.parse({"name": pack.name, "contracts": ["Early", "Late"]}), pack)
    monkeypatch.setattr(
        "scanledger.reports.attendance.timezone", Clock(schedule.due_at + timedelta(0.5))
    )
    text = period(operator, late)
    assert "It was not in the pack then." in text
    assert "Not every scheduled run took place" not in text
