"""Each person's to-do list, and its daily mail."""

from datetime import date, timedelta

import pytest
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from approvals import reviews
from scanledger.followups.models import DailyMail
from scanledger.overview import charts, daily_mail
from scanledger.overview.to_do import ToDo
from scans import runs
from scans.findings import history, risks, triage
from scans.models import Schedule, Tally
from tests.support.acting import approve, delivered, propose
from tests.support.scanning import register, worked
from tests.support.scheduling import due_at, scheduled, tick
from tests.support.servers import person, signed_in
from tests.support.sources import Reply


@pytest.fixture
def tool(admin, source):
    register(admin, source.tool())


def to_do(actor):
    return {line.title: line.size for line in ToDo(actor.person).lines}


def test_each_person_sees_their_own_work(tool, operator, reviewer, auditor, action, receiver):
    more = {"fields": ["name", "amount"], "owner": "operator", "accepting_needs_review": True}
    saved = scheduled(operator, 12, **more)
    receipt = worked(runs.start(operator, saved))
    triage.assign(operator, saved.findings.filter(item_id__in=["8", "9"]), reviewer.person)
    triage.set_due(operator, saved.findings.filter(item_id="8"), date(2020, 1, 1))
    until = timezone.now() + timedelta(1)
    risks.accept(operator, saved.findings.filter(item_id="10"), "Known.", until)
    receiver.replies |= {"8": Reply(status=400), "9": Reply(status=500)}
    for item_id in ("8", "9"):
        delivered(approve(reviewer, propose(operator, receipt, action, item_ids=[item_id])))
    propose(operator, receipt, action, item_ids=["10"])
    rejected = propose(operator, receipt, action, item_ids=["11"])
    reviews.reject(reviewer, rejected, rejected.hash, "No.")
    assert to_do(operator) == {
        "Overdue findings of your contracts": 1,
        "Your sends that failed or are unknown": 2,
        "Your proposals that were sent back or rejected": 1,
        "Findings of your contracts with no assignee": 3,
    }
    assert to_do(reviewer) == {
        "Your findings that are overdue": 1,
        "Requests to review": 2,
        "Risk acceptances to review": 1,
        "Your findings": 2,
    }
    assert to_do(auditor) == {}
    for actor in (operator, reviewer):
        for line in ToDo(actor.person).lines:
            if line.url.startswith("/findings/"):
                assert len(signed_in(actor).get(line.url).context["findings"]) == line.size
    propose(operator, receipt, action, item_ids=["8"])
    assert to_do(operator)["Your sends that failed or are unknown"] == 1
    assert "Your proposals that were sent back or rejected" not in to_do(operator)


@pytest.mark.rewrites_history
def test_a_late_schedule_is_on_an_operators_list(tool, operator):
    scheduled(operator)
    assert to_do(operator) == {}
    Schedule.objects.update(due_at=timezone.now() - timedelta(hours=1))
    assert to_do(operator) == {"Schedules that are broken or late": 1}


def test_a_day_with_no_change_has_the_count_of_the_day_before(tool, operator):
    saved = scheduled(operator)
    worked(runs.start(operator, saved))
    today = Tally.objects.get().day
    for back, size in ((40, 9), (2, 5)):
        Tally.objects.create(contract=saved, day=today - timedelta(back), outstanding=size)
    assert [day.size for day in charts.over_time(operator.person)] == [9] * 27 + [5, 5, 3]


@pytest.mark.rewrites_history
@pytest.mark.parametrize(
    ("days", "sizes"),
    [(0, [1, 1, 0, 1]), (1, [0, 2, 0, 1]), (23, [0, 1, 1, 1]), (84, [0, 0, 0, 3])],
)
def test_findings_grow_older_between_tallies(tool, operator, days, sizes):
    saved = scheduled(operator)
    worked(runs.start(operator, saved))
    for finding, age in zip(saved.findings.all(), (6, 7, 400), strict=True):
        saved.findings.filter(pk=finding.pk).update(since=F("since") - timedelta(age))
    history.tally(saved)
    saved.findings.update(since=F("since") - timedelta(days))
    Tally.objects.update(day=Tally.objects.get().day - timedelta(days))

    bars = charts.by_age(charts.newest_tallies(operator.person))
    assert [bar.size for bar in bars] == sizes
    client = signed_in(operator)
    assert [len(client.get(bar.url).context["findings"]) for bar in bars] == sizes


@pytest.fixture
def morning(tool, mailbox):
    reader = person("reader", "operator", email="reader@example.com")
    signed_in(reader).post("/daily-mail/", {"on": ""})

    def morning():
        mailbox.clear()
        DailyMail.objects.update(due_at=Now())
        daily_mail.OUTBOX.send_due()
        [mail] = mailbox.mails
        assert DailyMail.objects.get().due_at > timezone.now()
        return mail.get_content()

    return morning


def test_the_daily_mail_calls_a_day_clean_only_if_it_was(morning, operator, source):
    assert morning().startswith("No scheduled run took place.\n\nNothing waits for you.")
    saved = scheduled(operator, 5, owner="reader")
    tick(saved)
    assert morning().startswith("All ran and was clean: 1 scheduled run.")
    source.replies["1"] = Reply(status=403)
    tick(saved)
    source.replies["1"] = {"amount": 99}
    tick(saved)
    text = morning()
    assert text.startswith("Scheduled runs: 1 with matches, 1 incomplete.")
    assert "Findings of your contracts with no assignee: 1" in text
    source.replies.clear()
    tick(saved, due_at(saved) + timedelta(days=2))
    assert morning().startswith("Scheduled runs: 1 clean. 1 schedule did not run when due.")
