import json
from datetime import timedelta

import pytest
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models.functions import Now
from django.utils import timezone

from approvals import proposals, standings
from approvals.models import Proposal
from receipts.models import LedgerEntry
from scanledger.followups import channels, choosing, notices
from scanledger.followups.models import Notice
from scanloop.errors import Refusal
from scanloop.net.guard import Guard
from scans import contracts, runs
from scans.findings import risks
from tests.support.acting import PAYLOAD, approve, delivered, propose, states
from tests.support.pages import text_of
from tests.support.scanning import register, worked
from tests.support.scheduling import due_at, memory, scheduled, tick
from tests.support.servers import past_the_triggers, person, signed_in
from tests.support.sources import Reply, Source

NAME = "Large <!channel> & co"


@pytest.fixture
def slack():
    with Source() as slack:
        slack.default = lambda call: Reply(b"ok")
        yield slack


@pytest.fixture
def channel(admin, slack):
    return channels.register(admin, "#billing", slack.url + "/services/sample-secret-path")


@pytest.fixture
def saved(source, admin, channel, mailbox):
    register(admin, source.tool())
    operator = person("operator", email="operator@example.com")
    return scheduled(
        operator, name=NAME, fields=["name", "amount"], people=[operator.person], channels=[channel]
    )


def test_three_scheduled_runs_against_a_changing_source(saved, source, slack, mailbox):
    first = tick(saved)
    assert memory(saved) == {"8": "new", "9": "new", "10": "new"}

    source.replies |= {
        "8": {"name": "Paid", "amount": 0},
        "9": Reply(status=403),
        "1": {"name": "Hidden name", "amount": 4321},
    }
    tick(saved)
    assert memory(saved) == {"1": "new", "8": "resolved", "9": "new, failed", "10": "still"}

    del source.replies["9"]
    assert tick(saved).run.changes == {
        "new": 0,
        "still": 3,
        "resolved": 0,
        "unchecked": 0,
        "left": 0,
    }
    assert memory(saved) == {"1": "still", "8": "resolved", "9": "still", "10": "still"}

    assert [mail["Subject"] for mail in mailbox.mails] == [
        f"{NAME}: 3 new matches",
        f"{NAME}: 1 new match, and the scan is incomplete",
    ]
    link = settings.SITE_URL + first.run.get_absolute_url()
    assert mailbox.mails[0].get_content().split() == ["3", "of", "10", "matched.", link]
    posted = [json.loads(call.body)["text"] for call in slack.calls]
    assert posted[0] == f"Large &lt;!channel&gt; &amp; co: 3 new matches\n3 of 10 matched.\n{link}"
    assert (len(posted), "1 could not be checked" in posted[1], "Hidden" in posted[1]) == (
        2,
        True,
        False,
    )


def test_a_schedule_that_did_not_run_says_so(saved, mailbox):
    tick(saved, due_at(saved) + timedelta(2))
    assert mailbox.mails[0]["Subject"] == f"{NAME}: its schedule did not run 2 times"


def test_a_run_by_hand_does_not_use_up_the_news_and_an_acceptance_does(operator, saved, mailbox):
    worked(runs.start(operator, saved))
    assert not mailbox.mails
    risks.accept(
        operator, saved.findings.filter(item_id="8"), "Known.", timezone.now() + timedelta(9)
    )
    tick(saved)
    assert mailbox.mails[0]["Subject"] == f"{NAME}: 2 new matches"


def test_a_channel_that_refuses_with_a_200_has_not_had_its_notice(admin, channel, slack):
    slack.default = lambda call: {
        "ok": False,
        "error": f"No hook at {call.path}, or {call.item_id}",
    }
    with pytest.raises(Refusal, match=r"It said: No hook at /\[secret\], or \[secret\]"):
        channels.try_out(admin, channel)


def test_a_notice_that_did_not_arrive_is_tried_again(saved, slack, admin):
    slack.replies["sample-secret-path"] = (Reply(status=500), Reply(b"ok"))
    tick(saved)
    page = signed_in(admin).get("/channels/")
    assert ("The receiver answered 500" in text_of(page), "sample-secret-path" in page.text) == (
        True,
        False,
    )
    Notice.objects.update(due_at=Now())
    notices.send_due()
    assert (len(slack.calls), Notice.objects.count()) == (2, 0)
    assert not LedgerEntry.objects.filter(body__contains="sample-secret-path").exists()


def test_a_channel_is_an_administrators_and_behind_the_guard(
    channel, slack, admin, operator, monkeypatch
):
    for attempt in (
        lambda: channels.register(operator, "x", slack.url),
        lambda: channels.try_out(operator, channel),
        lambda: channels.remove(operator, channel),
    ):
        with pytest.raises(PermissionDenied):
            attempt()
    monkeypatch.setattr(settings, "GUARD", Guard())
    for attempt in (
        lambda: channels.register(admin, "x", slack.url),
        lambda: channels.try_out(admin, channel),
    ):
        with pytest.raises(Refusal, match="not a public address"):
            attempt()
    assert not slack.calls


def test_new_matches_are_proposed_and_wait_for_a_reviewer_or_a_standing_approval(
    saved, source, operator, reviewer, action, receiver
):
    with pytest.raises(Refusal, match="does not hold"):
        choosing.set_proposal(
            operator, saved.schedule, action, "Routine.", {"a": "{values.nothing}"}
        )
    choosing.set_proposal(operator, saved.schedule, action, "Routine.", PAYLOAD)
    other = propose(operator, worked(runs.start(operator, saved)), action, item_ids=["8"])
    drafted = tick(saved).run.receipt.proposals.get()
    assert (drafted.proposer, drafted.route, delivered(drafted), receiver.calls) == (
        operator.person,
        "schedule",
        {"9": "proposed", "10": "proposed"},
        [],
    )
    with pytest.raises(PermissionDenied):
        approve(person("operator", "operator", "reviewer"), drafted)

    approve(reviewer, standings.ask(operator, drafted, "Routine.", 10, 30))
    proposals.withdraw(operator, other, "Not now.")
    source.replies["1"] = {"name": "New", "amount": 50}
    assert delivered(tick(saved).run.receipt.proposals.get()) == {"1": "sent"}
    source.replies |= {"2": {"name": "New", "amount": 50}, "3": Reply(status=403)}
    assert states(tick(saved).run.receipt.proposals.get()) == {
        "2": "proposed"
    }  # The scan is incomplete.
    tick(saved)
    assert Proposal.objects.count() == 4


@pytest.mark.parametrize("by", ["schedule", "contract"])
def test_nobody_writes_what_is_then_proposed_in_anothers_name(by, saved, operator, action):
    both = person("both", "operator", "reviewer")
    choosing.set_proposal(
        both if by == "schedule" else operator, saved.schedule, action, "Routine.", PAYLOAD
    )
    if by == "schedule":
        choosing.save_schedule(operator, saved, "0 8 * * *", "UTC")
    else:
        contracts.edit(
            both, saved, saved.current.definition.model_copy(update={"not_found": "match"})
        )
    assert ("has taken the schedule over" in tick(saved).note, Proposal.objects.count()) == (
        True,
        0,
    )


@pytest.mark.rewrites_history
def test_a_notice_gives_the_age_of_the_data_and_tells_when_it_is_too_old(source, admin, mailbox):
    register(admin, source.tool())
    operator = person("operator", email="operator@example.com")
    saved = scheduled(operator, ["1", "2"], people=[operator.person], max_data_age_days=30)
    tick(saved)
    assert not mailbox.mails
    with past_the_triggers() as other:
        other.execute("UPDATE scans_idset SET chosen_at = now() - interval '45 days 1 hour'")
    tick(saved)
    [mail] = mailbox.mails
    assert mail["Subject"] == "Large accounts: the scan is incomplete"
    assert mail.get_content().splitlines()[1:3] == [
        "Warning: The list of IDs is old.",
        "The list of IDs was 45 days old.",
    ]
