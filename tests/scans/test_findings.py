from datetime import timedelta

import pytest
from django.utils import timezone

from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scans import contracts, runs, tools
from scans.findings import risks
from tests.support.pages import text_of
from tests.support.scanning import AS_OF, contract, register, worked
from tests.support.scheduling import memory
from tests.support.servers import signed_in
from tests.support.sources import Reply


@pytest.fixture
def saved(source, admin, operator):
    register(admin, source.tool({"queries": {"every": {"url": source.url + "/every"}}}))
    saved = contracts.create(operator, Contract.parse(contract()))
    worked(runs.start(operator, saved))
    return saved


@pytest.fixture
def run(operator, saved):
    def run(*arguments, **changes):
        edited = contracts.edit(operator, saved, Contract.parse(contract(*arguments, **changes)))
        return worked(runs.start(operator, edited)).run

    return run


def test_what_was_not_read_keeps_its_state_and_says_why(saved, run, source):
    assert run(9, limits={"max_items": 8}).changes == {
        "new": 0,
        "still": 1,
        "resolved": 0,
        "unchecked": 1,
        "left": 1,
    }
    assert memory(saved) == {"8": "still", "9": "new, not_scanned", "10": "new, left"}
    assert run(9).changes["left"] == 0
    source.replies["every"] = Reply(status=403)
    run({"query": "every"})
    assert memory(saved) == {
        "8": "still, not_scanned",
        "9": "still, not_scanned",
        "10": "new, not_scanned",
    }


def test_a_retry_settles_only_its_own_items(saved, run, source, operator):
    source.replies |= {"8": Reply(status=403), "1": Reply(status=403)}
    first = run()
    source.replies |= {"8": {"amount": 0}, "1": {"amount": 99}}
    worked(runs.retry(operator, first))
    assert memory(saved) == {"1": "new", "8": "resolved", "9": "still", "10": "still"}


def test_the_past_changes_nothing(saved, run, source, operator):
    source.replies["1"] = Reply(status=403)
    older, _ = run(), run()
    source.default, source.replies["1"] = lambda call: {"amount": 0}, {"amount": 99}
    for past in (runs.retry(operator, older), runs.start(operator, saved, AS_OF)):
        assert worked(past).run.changes is None
    assert set(memory(saved).values()) == {"still"}


def test_a_mistyped_address_resolves_nothing(saved, run, source):
    source.replies["8"] = Reply(status=404)
    run(not_found="no_match")
    source.default = lambda call: Reply(status=404)
    run(not_found="no_match")
    assert memory(saved) == {"8": "resolved", "9": "still, failed", "10": "still, failed"}


def test_nor_does_a_retry_that_finds_no_record(saved, run, source, operator):
    source.default = lambda call: Reply(status=403)
    failed = run(not_found="no_match")
    source.default = lambda call: Reply(status=404)
    worked(runs.retry(operator, failed))
    assert set(memory(saved).values()) == {"new, failed"}


def test_what_an_edited_rule_misses_is_no_longer_checked_unless_it_was_fixed(
    saved, run, source, operator
):
    source.replies["9"] = {"amount": 0}
    changes = run(rule="amount > 9").changes
    assert memory(saved) == {"8": "dropped", "9": "resolved", "10": "still"}
    assert (changes["resolved"], changes["dropped"]) == (1, 1)
    page = text_of(signed_in(operator).get(f"/contracts/{saved.pk}/matches/?list_state=dropped"))
    assert "8 No longer checked" in page
    run()
    assert memory(saved)["8"] == "new"


def test_a_rule_that_cannot_be_replayed_resolves_nothing(saved, run):
    run(rule="name = 'Account 9'")
    assert memory(saved) == {"8": "dropped", "9": "still", "10": "dropped"}


def test_an_edit_is_remembered_across_a_run_that_could_not_read_the_item(saved, run, source):
    source.replies["8"] = (Reply(status=403),) * 2 + ({"amount": 8},)
    run(rule="amount > 8")
    run(rule="amount > 8")
    assert memory(saved)["8"] == "dropped"


def test_a_field_that_is_read_from_another_path_resolves_nothing(saved, run, source, admin):
    source.default = lambda call: {"amount": 50, "other": 0}
    moved = source.tool(fields=[{"name": "amount", "type": "number", "path": "other"}], label=None)
    tools.edit(admin, saved.tool, Tool.parse(moved))
    run()
    assert set(memory(saved).values()) == {"dropped"}


def test_a_limit_that_was_raised_resolves_nothing(saved, run):
    def with_cap(cap):
        run(
            [{"id": 8, "cap": cap}],
            "amount > input.cap",
            inputs=[{"name": "cap", "type": "number"}],
        )

    with_cap(7)
    with_cap(99)
    assert memory(saved)["8"] == "dropped"


def test_a_record_that_is_missing_at_another_address_was_not_fixed(saved, run, source, admin):
    run(not_found="no_match")
    source.replies["8"] = Reply(status=404)
    tools.edit(admin, saved.tool, Tool.parse(source.tool({"url": source.url + "/active/{id}"})))
    run(not_found="no_match")
    assert memory(saved)["8"] == "dropped"


def test_an_accepted_risk_outlasts_an_edit_that_is_undone(saved, run, operator):
    until = timezone.now() + timedelta(1)
    risks.accept(operator, saved.findings.filter(item_id="8"), "On a payment plan.", until)
    run(rule="amount > 9")
    run()
    assert [finding.item_id for finding in saved.findings.accepted()] == ["8"]
