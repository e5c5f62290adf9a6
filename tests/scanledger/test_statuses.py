"""Whatever a page says of a schedule or a standing approval is what then happens."""

import pytest
from django.contrib.auth.models import Group

from approvals import actions, proposals, standings
from approvals.action import Action
from approvals.models import Proposal, Request
from scanbase.actors import Conflict
from scanledger.accounts import groups, users
from scanledger.followups import choosing
from scanloop.contracts.tool import Tool
from scans import contracts, examples, runs, schedules, tools
from scans.models import SavedContract
from tests.support.acting import PAYLOAD, approve, delivered, propose, webhook
from tests.support.api import Api
from tests.support.pages import text_of
from tests.support.scanning import register, worked
from tests.support.scheduling import scheduled, tick
from tests.support.servers import past_the_triggers, person, signed_in
from tests.support.talking import Agent


@pytest.fixture
def saved(source, admin, operator, auditor, reviewer, action):
    groups.set_members(
        admin, groups.add(admin, "finance"), [admin.person, operator.person, reviewer.person]
    )
    register(admin, source.tool(groups=["finance"]))
    saved = scheduled(operator, fields=["name", "amount"])
    choosing.set_proposal(operator, saved.schedule, action, "Overdue.", PAYLOAD)
    return saved


@pytest.fixture
def change(saved, source, admin, operator, action, receiver):
    def edit_contract(**changes):
        contracts.edit(operator, saved, saved.current.definition.model_copy(update=changes))

    def edit_tool(**changes):
        tools.edit(admin, saved.tool, Tool.parse(source.tool(groups=["finance"], **changes)))

    def add_an_example():
        copy = saved.current.definition.examples[0].model_copy(update={"name": "Another"})
        examples.change(operator, saved, None, add=[copy])

    def take_over():
        other = person("other", "operator")
        groups.set_members(admin, finance, [admin.person, operator.person, other.person])
        schedules.set_times(other, saved, saved.schedule.cron, saved.schedule.timezone)

    finance = Group.objects.get(name="finance")
    needs_a_region = Action.parse(webhook(receiver, {"url": receiver.url + "/{values.region}"}))
    return {
        "nothing": lambda: None,
        "switched off": lambda: users.set_active(admin, operator.person, False),
        "role": lambda: person("operator", "reviewer"),
        "group": lambda: groups.set_members(admin, finance, [admin.person]),
        "no examples": lambda: edit_contract(examples=[]),
        "one more example": add_an_example,
        "tool described": lambda: edit_tool(description="New."),
        "tool narrowed": lambda: edit_tool(fields=[{"name": "name", "type": "text"}]),
        "action": lambda: actions.edit(admin, action, needs_a_region),
        "taken over": take_over,
    }


@pytest.mark.parametrize(
    ("what", "word", "reason"),
    [
        ("nothing", "On", ""),
        ("one more example", "On", ""),
        ("tool described", "On", ""),
        ("switched off", "Cannot run", "may no longer run it"),
        ("role", "Cannot run", "may no longer run it"),
        ("group", "Cannot run", "may no longer run it"),
        ("no examples", "Cannot run", "examples are not all confirmed"),
        ("tool narrowed", "Cannot run", "no longer fits its tool"),
        ("action", "Cannot propose", "values.region"),
        ("taken over", "Cannot propose", "not saved its payload"),
    ],
)
def test_a_schedule(saved, change, auditor, what, word, reason):
    change[what]()
    client = signed_in(auditor)
    page = text_of(client.get(saved.schedule.get_absolute_url()))
    assert f"UTC {word} " in page
    assert reason in page
    assert ("Next run" in page) == (word != "Cannot run")
    assert reason in text_of(client.get(saved.get_absolute_url()))
    assert f"{saved.name} {word.replace('On', 'Scheduled')}" in text_of(client.get("/contracts/"))

    happened = tick(SavedContract.objects.get(pk=saved.pk))
    assert (bool(happened.run), Proposal.objects.exists()) == (word != "Cannot run", word == "On")
    assert reason in happened.note


@pytest.fixture
def example(saved, operator, action):
    example = propose(operator, worked(runs.start(operator, saved)), action)
    proposals.withdraw(operator, example, "Only an example.")
    return example


def everywhere(standing, auditor):
    client = signed_in(auditor)
    pages = (standing.get_absolute_url(), "/approvals/", standing.action.get_absolute_url())
    export = client.get("/approvals/", {"standings_export": "csv"})
    return [
        *(text_of(client.get(url)) for url in pages),
        b"".join(export.streaming_content).decode(),
    ]


@pytest.mark.parametrize(
    ("what", "status"),
    [
        ("nothing", "In force. 0 of 9 used."),
        ("one more example", "Not in force. 0 of 9 used. The contract has a newer version."),
        ("tool described", "Not in force. 0 of 9 used. The tool has a newer version."),
        ("switched off", "Not in force. 0 of 9 used. operator may no longer propose"),
        ("role", "Not in force. 0 of 9 used. operator may no longer propose"),
        ("group", "Not in force. 0 of 9 used. operator may no longer propose"),
        ("action", "Revoked. 0 of 9 used."),
    ],
)
def test_a_standing_approval(saved, example, change, operator, reviewer, auditor, what, status):
    standing = approve(reviewer, standings.ask(operator, example, "Daily.", 9, 30))
    change[what]()
    assert [status in shown for shown in everywhere(standing, auditor)] == [True] * 4
    tick(SavedContract.objects.get(pk=saved.pk))
    assert standing.covered.exists() == (what == "nothing")


def test_one_that_is_used_up_still_sends_what_it_covered(
    saved, example, operator, reviewer, auditor
):
    standing = approve(reviewer, standings.ask(operator, example, "Daily.", 3, 30))
    tick(saved)
    status = "Not in force. 3 of 3 used. Its cap is used up."
    assert [status in shown for shown in everywhere(standing, auditor)] == [True] * 4
    assert set(delivered(standing.covered.get().specific).values()) == {"sent"}


def test_an_edit_ends_it_for_older_receipts_and_for_those_yet_to_be_approved(
    example, change, operator, reviewer, auditor, action
):
    approve(reviewer, standings.ask(operator, example, "Daily.", 9, 30))
    waiting = standings.ask(operator, example, "More.", 90, 30)
    change["one more example"]()
    later = propose(operator, example.receipt, action)
    assert (later.state, later.decisions.last().comment) == (
        "pending",
        "The contract has a newer version.",
    )
    assert "It would cover nothing." in everywhere(waiting, auditor)[0]
    with pytest.raises(Conflict, match="could cover nothing"):
        standings.ask(operator, Proposal.objects.get(pk=later.pk), "Again.", 9, 30)


@pytest.mark.rewrites_history
def test_time_is_up_before_the_sweeper_comes(example, operator, reviewer, auditor, action):
    approved = approve(reviewer, propose(operator, example.receipt, action, item_ids=["8"]))
    waiting = propose(operator, example.receipt, action, item_ids=["9"])
    standing = approve(reviewer, standings.ask(operator, example, "Daily.", 9, 30))
    with past_the_triggers() as later:
        later.execute("UPDATE approvals_standing SET valid_until = now()")
        later.execute("UPDATE approvals_request SET expires_at = now()")
    assert Request.objects.filter(state="expired").count() == 0
    assert ["Expired. 0 of 9 used." in shown for shown in everywhere(standing, auditor)] == [
        True
    ] * 4
    page = text_of(signed_in(reviewer).get(waiting.get_absolute_url()))
    assert ("Expired. Nothing was sent." in page, "Your verdict" in page) == (True, False)
    assert Api(operator).get(f"/proposals/{waiting.pk}").json()["state"] == "expired"
    agent = Agent(operator)
    assert agent("check_proposal", proposal_id=str(waiting.pk))["state"] == "expired"
    assert (
        "The rest will not go." in agent("check_proposal", proposal_id=str(approved.pk))["status"]
    )
    assert delivered(approved) == {"8": "held"}
