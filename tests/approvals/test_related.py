"""The recheck and standing approvals, for contracts with related lists or parameters."""

import pytest

from approvals import proposals, records, standings
from receipts.views import find_item
from scanledger.followups import choosing
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scans import contracts, rechecks, runs, tools
from tests.support.acting import approve, arrivals, delivered, note, propose
from tests.support.auditing import files_of
from tests.support.files import EVERY, saved
from tests.support.relating import table
from tests.support.scanning import contract, register, start, worked
from tests.support.scheduling import scheduled, tick
from tests.support.sources import Reply

BY_ID = {"account": "{id}"}
TWINS = {"twins": {"on": ["name"]}}
PAYMENTS = "id,vendor\np1,Account 1\np2,Stranger\np3,Nobody\n"
APPROVED = {
    "approved": {
        "tool": "accounts",
        "ids": {"range": [1, 30]},
        "on": [{"ours": "vendor", "theirs": "name"}],
    }
}
LIMIT = [{"name": "limit", "type": "number", "default": 7}]


@pytest.fixture
def approved(source, admin, operator, reviewer, action):
    """Scans, and gives the approved proposal of every match. The source's calls start afresh."""
    register(admin, source.tool())

    def approved(*arguments, template=BY_ID, **changes):
        receipt = worked(start(operator, *arguments, as_of=None, **changes))
        source.calls.clear()
        return approve(reviewer, propose(operator, receipt, action, template))

    return approved


@pytest.fixture
def payments(processes, admin):
    """Gives the way to rewrite them."""
    folder = processes.home.path
    register(admin, table(folder, "payments", PAYMENTS, vendor="text"))
    return lambda content: saved(folder, content, "payments.csv")


@pytest.fixture
def twins(source, approved):
    source.replies |= {one: {"name": "Same", "amount": 5} for one in ("1", "2")}
    return lambda **options: approved(30, "any(twins where amount > 0)", related=TWINS, **options)


def test_duplicates_that_still_stand_are_sent_after_reading_only_them(twins, source):
    proposal = twins(template={"why": "{evidence}"})
    assert delivered(proposal) == {"1": "sent", "2": "sent"}
    assert sorted(call.item_id for call in source.calls) == ["1", "2"]


def test_a_duplicate_that_has_been_reversed_is_held(twins, source):
    proposal = twins()
    source.replies["2"] = {"name": "Same", "amount": 0}
    assert delivered(proposal) == {"1": "held", "2": "sent"}
    assert note(proposal, "1") == "It no longer matches the rule."


def test_a_duplicate_that_has_left_the_list_is_held_with_its_twin(payments, approved):
    payments("id,vendor\na,X\nb,X\nc,Y\nd,Y\n")
    proposal = approved(EVERY, "any(twins)", tool="payments", related={"twins": {"on": ["vendor"]}})
    payments("id,vendor\na,X\nc,Y\nd,Y\n")
    assert delivered(proposal) == {"a": "held", "b": "held", "c": "sent", "d": "sent"}
    assert note(proposal, "b") == "The contract's saved query no longer lists it."


def test_a_vendor_that_has_been_approved_since_is_held(payments, approved, source):
    proposal = approved(EVERY, "not any(approved)", tool="payments", related=APPROVED)
    source.replies["30"] = {"name": "Stranger", "amount": 1}
    assert delivered(proposal) == {"p2": "held", "p3": "sent"}


def test_an_unread_record_holds_those_that_it_could_clear(payments, approved, source):
    proposal = approved(EVERY, "not any(approved)", tool="payments", related=APPROVED)
    source.replies["30"] = Reply(status=403)
    assert delivered(proposal) == {"p2": "held", "p3": "held"}
    assert "the record '30' could not be read (denied)" in note(proposal, "p2")


def test_a_record_whose_id_was_erased_holds_those_that_it_could_clear(
    payments, source, admin, operator, reviewer, action, erase
):
    register(admin, source.tool())
    rule = "not any(approved)"
    receipt = worked(start(operator, EVERY, rule, tool="payments", related=APPROVED, as_of=None))
    erase(tool="accounts", item_ids=["30"], erase_ids=True)
    source.calls.clear()
    proposal = approve(reviewer, propose(operator, receipt, action, BY_ID))
    assert delivered(proposal) == {"p2": "held", "p3": "held"}
    assert "IDs were erased" in note(proposal, "p2")
    assert [call.item_id for call in source.calls if "erased" in call.item_id] == []


def test_a_side_that_is_too_large_to_read_again_holds_them(payments, approved, monkeypatch):
    proposal = approved(EVERY, "not any(approved)", tool="payments", related=APPROVED)
    monkeypatch.setattr(rechecks, "MAX_RECORDS", 29)
    assert delivered(proposal) == {"p2": "held", "p3": "held"}


@pytest.mark.parametrize(("all_gone", "state"), [(False, "sent"), (True, "held")])
def test_a_source_that_now_has_no_records_at_all_sends_nothing(approved, source, all_gone, state):
    related = {"hr": {"tool": "accounts", "ids": {"range": [1, 30]}, "not_found": "absent"}}
    related["hr"]["on"] = [{"ours": "text(amount)", "theirs": "id()"}]
    source.replies["100"] = {"name": "Leaver", "amount": 99}
    proposal = approved(["100"], "not any(hr)", related=related)
    if all_gone:
        source.default = lambda call: Reply(status=404)
    assert delivered(proposal) == {"100": state}
    assert len(source.calls) == 11


def test_a_live_look_does_not_judge_without_the_related_records(twins, reviewer):
    receipt = twins().receipt
    look = records.fetch(reviewer, receipt, find_item(receipt, 0))
    assert (look.judged, look.finding) == (None, "Its own values have not changed.")


def test_a_payload_holds_the_runs_parameters(approved, receiver):
    template = {"account": "{id}", "over": "{param.limit}"}
    delivered(approved(8, "amount > param.limit", parameters=LIMIT, template=template))
    assert arrivals(receiver) == [{"account": "8", "over": "7"}]


def test_a_schedule_with_related_lists_drafts_its_proposal(
    payments, source, admin, operator, action
):
    register(admin, source.tool())
    made = scheduled(operator, EVERY, "not any(approved)", tool="payments", related=APPROVED)
    choosing.set_proposal(operator, made.schedule, action, "Not approved.", BY_ID)
    tick(made)
    payments(PAYMENTS + "p4,Newcomer\n")
    newest = tick(made).run.receipt.proposals.get()
    assert "p4" in {send.item_id for send in newest.sends.all()}


@pytest.fixture
def under_a_standing(payments, source, admin, operator, reviewer, action):
    register(admin, source.tool())
    rule = "not any(approved where amount < param.limit)"
    written = contract(EVERY, rule, tool="payments", related=APPROVED, parameters=LIMIT)
    made = contracts.create(operator, Contract.parse(written))

    def proposed(**given):
        receipt = worked(runs.start(operator, made, parameters=given))
        return propose(operator, receipt, action, BY_ID)

    example = proposed()
    proposals.withdraw(operator, example, "Only an example.")
    approve(reviewer, standings.ask(operator, example, "It runs daily.", 10, 30))
    return proposed


def test_a_standing_approval_is_for_one_set_of_values(under_a_standing, operator, auditor, verify):
    other = under_a_standing(limit=8)
    assert other.decisions.get(kind="uncovered").comment == (
        "It is for other values of the parameters."
    )
    proposals.withdraw(operator, other, "Not this one.")
    same = under_a_standing(limit="7.0")
    assert delivered(same) == {"p2": "sent", "p3": "sent"}
    assert verify(files_of(auditor, same.receipt))[0] == 0


def test_a_standing_approval_ends_with_a_new_version_of_a_related_tool(
    under_a_standing, source, admin
):
    covered = under_a_standing()
    tools.edit(admin, tools.find(admin, "accounts"), Tool.parse(source.tool(description="New.")))
    assert delivered(covered) == {"p2": "held", "p3": "held"}
    assert under_a_standing().state == "pending"
