"""What people do with findings, and what a later scan makes of it."""

from datetime import date, timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from receipts.models import LedgerEntry
from scanledger.overview.to_do import ToDo
from scanloop.contracts.contract import Contract
from scanloop.errors import Refusal
from scans import contracts, runs
from scans.findings import risks, triage
from scans.models import Status, Tally
from tests.support.pages import fields_of, text_of
from tests.support.scanning import contract, register, worked
from tests.support.servers import person, signed_in
from tests.support.sources import Reply


def written(**changes):
    return Contract.parse(contract(**{"fields": ["amount"], **changes}))


@pytest.fixture
def saved(source, admin, operator):
    register(admin, source.tool())
    saved = contracts.create(operator, written())
    worked(runs.start(operator, saved))
    return saved


@pytest.fixture
def run(operator, saved):
    return lambda **changes: worked(
        runs.start(operator, contracts.edit(operator, saved, written(**changes)))
    )


def some(saved, *ids):
    return saved.findings.filter(item_id__in=ids)


def kinds(saved, item_id):
    return [change.kind for change in some(saved, item_id).get().history()][::-1]


def accepted(saved):
    return sorted(saved.findings.accepted().values_list("item_id", flat=True))


def accept(actor, findings):
    return risks.accept(actor, findings, "On a payment plan.", timezone.now() + timedelta(1))


def test_each_change_is_in_the_ledger_and_its_words_are_not(saved, operator, reviewer, auditor):
    both = some(saved, "8", "9")
    assert triage.assign(operator, both, reviewer.person) == 2
    assert triage.assign(operator, saved.findings.all(), reviewer.person) == 1
    triage.set_due(operator, both, date(2027, 1, 31))
    triage.set_status(operator, both, Status.IN_PROGRESS)
    triage.set_ticket(operator, both, "https://tracker/SECRET-1")
    triage.comment(reviewer, both, "SECRET words")
    assert kinds(saved, "8") == ["assigned", "due_set", "status_set", "ticket_set", "commented"]
    ledger = text_of(signed_in(auditor).get("/audit/ledger/"))
    assert "operator assigned 2 findings of Large accounts to reviewer" in ledger
    assert not LedgerEntry.objects.filter(body__contains="SECRET").exists()


@pytest.mark.parametrize("link", ["javascript:alert(1)", "tracker/1", "https://a b", "ftp://x.org"])
def test_a_ticket_is_a_web_address(saved, operator, link):
    with pytest.raises(Refusal, match="https://"):
        triage.set_ticket(operator, saved.findings.all(), link)


def test_an_assignee_with_no_other_right_works_only_on_their_own(saved, operator, auditor):
    triage.assign(operator, some(saved, "8"), auditor.person)
    assert triage.set_status(auditor, some(saved, "8"), Status.FIXED) == 1
    for forbidden in (
        lambda: triage.set_status(auditor, some(saved, "8", "9"), Status.FIXED),
        lambda: triage.comment(auditor, some(saved, "9"), "Hello"),
        lambda: triage.set_due(auditor, some(saved, "8"), None),
        lambda: accept(auditor, some(saved, "8")),
    ):
        with pytest.raises(PermissionDenied):
            forbidden()


def test_nobody_is_given_what_they_may_not_see(saved, operator):
    stranger = person("stranger", "operator").person
    stranger.roles = []
    with pytest.raises(Refusal, match="stranger may not see"):
        triage.assign(operator, saved.findings.all(), stranger)
    with pytest.raises(Refusal, match="No user called 'nobody'"):
        contracts.edit(operator, saved, written(owner="nobody"))


def test_only_a_scan_that_read_it_closes_it_and_it_reopens(saved, run, source, operator):
    every = saved.findings.all()
    triage.assign(operator, every, operator.person)
    triage.set_due(operator, every, date(2020, 1, 1))
    triage.set_status(operator, every, Status.FIXED)
    assert saved.findings.outstanding().count() == 3
    source.replies |= {"8": {"amount": 0}, "9": Reply(status=403)}
    run()
    assert {one.item_id: (one.state, one.status) for one in every.all()} == {
        "8": ("resolved", "fixed"),
        "9": ("new", "fixed"),
        "10": ("still", "to_do"),
    }
    source.replies["8"] = {"amount": 50}
    run()
    back = some(saved, "8").get()
    assert (back.state, back.status, back.due_on) == ("new", "to_do", None)
    assert back.assignee == operator.person
    assert (kinds(saved, "8")[3:], kinds(saved, "10")[3:]) == (
        ["resolved", "reopened"],
        ["not_fixed"],
    )


def test_accepting_needs_a_reason_and_an_expiry_and_says_so_together(saved, operator):
    for until in (None, timezone.now(), timezone.now() + timedelta(4000)):
        with pytest.raises(Refusal) as refusal:
            risks.accept(operator, saved.findings.all(), " ", until)
        assert [one.key for one in refusal.value.problems] == ["reason", "until"]


def test_an_acceptance_lapses_when_an_accepted_value_changes(saved, run, source, operator):
    accept(operator, saved.findings.all())
    source.replies["8"] = {"name": "Account 8", "amount": 8000}
    source.replies["9"] = {"name": "A field that was not accepted", "amount": "9.00"}
    source.replies["10"] = Reply(status=403)
    run(fields=["name", "amount"])
    assert accepted(saved) == ["10", "9"]
    assert kinds(saved, "8") == ["accepted", "acceptance_lapsed"]
    assert Tally.objects.get().outstanding == 1


def test_it_lapses_when_the_related_records_change(saved, run, source, operator):
    twins = {"related": {"twins": {"on": ["amount"]}}, "rule": "any(twins)"}
    source.replies |= {key: {"amount": 50} for key in "12"} | {key: {"amount": 60} for key in "45"}
    run(**twins)
    accept(operator, saved.findings.all())
    source.replies["3"] = {"amount": 50}
    run(**twins)
    assert accepted(saved) == ["4", "5"]


@pytest.mark.rewrites_history
def test_it_ends_at_its_expiry_or_with_its_match(saved, run, source, operator):
    accept(operator, saved.findings.all())
    some(saved, "9").update(accepted_until=timezone.now())
    assert accepted(saved) == ["10", "8"]
    risks.expire_overdue()
    for amount in (0, 8):
        source.replies["8"] = {"amount": amount}
        run()
    assert (accepted(saved), kinds(saved, "9")) == (["10"], ["accepted", "acceptance_expired"])
    assert (risks.end(operator, saved.findings.all()), accepted(saved)) == (1, [])


def test_a_second_person_agrees_to_just_what_they_saw(saved, run, operator, reviewer):
    run(accepting_needs_review=True)
    both = person("both", "operator", "reviewer")
    accept(both, some(saved, "8", "9"))
    seen = some(saved, "8").get().acceptance_id
    accept(operator, some(saved, "9", "10"))
    assert (accepted(saved), saved.findings.outstanding().count()) == ([], 3)
    with pytest.raises(Refusal, match="yourself"):
        risks.decide(both, saved.findings.all(), seen, "", approves=True)
    with pytest.raises(PermissionDenied):
        risks.decide(operator, saved.findings.all(), seen, "", approves=True)
    assert risks.decide(reviewer, saved.findings.all(), seen, "", approves=True) == 1
    risks.decide(reviewer, some(saved, "9"), seen + 1, "Too large.", approves=False)
    assert accepted(saved) == ["8"]
    assert [one.item_id for one in saved.findings.awaiting_review()] == ["10"]


def test_an_operator_alone_cannot_take_the_second_person_away(saved, run):
    run(accepting_needs_review=True)
    with pytest.raises(Refusal, match="also an administrator"):
        run()
    edited = contracts.edit(person("chief", "operator", "admin"), saved, written())
    assert not edited.current.definition.accepting_needs_review


def test_a_bulk_change_takes_the_list_as_it_was_seen(saved, operator):
    client = signed_in(operator)
    url = "/findings/?list_assignee=(nobody)"
    change = {"do": "apply", "assignee": "operator", "due_on": "2020-01-01"}
    assert "The list now has 3" in text_of(client.post(url, change | {"all": "2"}))
    assert "Updated 3 findings" in text_of(client.post(url, change | {"all": "3"}, follow=True))
    overdue = client.get("/findings/?list_state=overdue&list_assignee=(me)")
    assert len(overdue.context["findings"]) == 3


def test_saving_one_finding_undoes_nothing_that_another_set(saved, operator, reviewer):
    client = signed_in(operator)
    url = some(saved, "8").get().get_absolute_url()
    form = fields_of(client.get(url))
    triage.assign(operator, some(saved, "8"), reviewer.person)
    client.post(url, form | {"do": "apply", "status": "in_progress"})
    finding = some(saved, "8").get()
    assert (finding.assignee, finding.status) == (reviewer.person, "in_progress")


def test_a_first_run_is_not_set_against_earlier_ones(saved, run, operator):
    first = text_of(signed_in(operator).get(saved.findings.first().receipt.get_absolute_url()))
    assert ("3 findings opened by this first run" in first, "3 new" in first) == (True, False)
    assert "0 new, 3 still matching" in text_of(signed_in(operator).get(run().get_absolute_url()))


def test_nobody_accepts_values_that_they_have_not_seen(saved, run, source, operator):
    client = signed_in(operator)
    url = some(saved, "8").get().get_absolute_url()
    typed = {"do": "accept", "reason": "Small.", "until": str(timezone.localdate())}
    form = fields_of(client.get(url)) | typed
    source.replies["8"] = {"amount": 8_000_000}
    run()
    refused = client.post(url, form)
    assert ("read this again since you saw it" in text_of(refused), accepted(saved)) == (True, [])
    client.post(url, fields_of(refused) | typed)
    assert accepted(saved) == ["8"]


def test_an_acceptance_does_not_pass_to_a_rule_that_reads_something_else(saved, run, operator):
    accept(operator, saved.findings.all())
    run(rule="amount > 7.5")
    assert len(accepted(saved)) == 3
    run(rule="name != 'zz'", fields=["name", "amount"])
    assert accepted(saved) == []


def test_a_search_shows_a_finding_that_is_not_open(saved, run, source, operator):
    source.replies["8"] = {"amount": 0}
    run()
    [(finding, _)] = signed_in(operator).get("/findings/?list_q=8").context["findings"]
    assert finding.state == "resolved"


def test_whoever_asked_is_told_of_a_refusal(saved, run, operator, reviewer):
    run(accepting_needs_review=True)
    accept(operator, some(saved, "8"))
    risks.decide(reviewer, some(saved, "8"), 10**9, "Too large.", approves=False)
    [line] = ToDo(operator.person).lines
    assert len(signed_in(operator).get(line.url).context["findings"]) == line.size == 1
