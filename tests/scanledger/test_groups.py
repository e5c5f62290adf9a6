import pytest
from django.core.exceptions import PermissionDenied

from approvals import inbox
from scanbase.actors import COMMAND, Actor
from scanledger.accounts.users import save_user
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import contracts, runs, tools
from tests.support.acting import approve, delivered, propose
from tests.support.api import Api
from tests.support.pages import text_of
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import person, signed_in
from tests.support.sources import Reply


def member(name, *roles, groups=("Finance",)):
    return Actor(save_user(COMMAND, name, roles, groups=groups), "page")


@pytest.fixture
def proposal(source, admin, action):
    insider = member("insider", "operator")
    register(admin, source.tool(groups=["Finance"]))
    return propose(
        insider,
        worked(runs.start(insider, contracts.create(insider, Contract.parse(contract())))),
        action,
    )


def test_only_members_and_auditors_see_what_came_of_a_limited_tool(proposal, admin, auditor):
    receipt, saved = proposal.receipt, proposal.receipt.run.contract_version.contract
    pages = [
        saved.get_absolute_url(),
        receipt.get_absolute_url(),
        f"/runs/{receipt.public_id}/",
        proposal.get_absolute_url(),
    ]
    routes = [
        f"/runs/{receipt.public_id}",
        f"/receipts/{receipt.public_id}/items",
        f"/proposals/{proposal.pk}/items",
    ]
    outsider = member("outsider", "operator", "reviewer", groups=["Sales"])
    for actor, sees in (
        (member("other", "reviewer", groups=["finance"]), True),
        (auditor, True),
        (outsider, False),
        (admin, False),
    ):
        client, api = signed_in(actor), Api(actor)
        statuses = {client.get(page, follow=True).status_code for page in pages} | {
            api.get(route).status_code for route in routes
        }
        assert statuses == {200 if sees else 404}
        lists = [
            text_of(client.get(page))
            for page in (
                "/",
                "/contracts/",
                "/runs/",
                "/approvals/?list_tab=all",
                "/actions/notify/",
            )
        ]
        assert {
            "Large accounts" in text for text in [*lists[1:3], lists[4], api.get("/contracts").text]
        } == {sees}
        assert sees or not any("Large accounts" in text for text in lists)
        assert bool(api.get("/tools").json()) == (sees or actor is admin)


def test_seeing_everything_as_an_auditor_does_not_let_one_act(proposal, action):
    both, run = person("both", "auditor", "operator", "reviewer"), proposal.receipt.run
    for attempt in (
        lambda: start(both),
        lambda: runs.start(both, run.contract_version.contract),
        lambda: runs.retry(both, run),
        lambda: runs.cancel(both, run),
        lambda: contracts.edit(both, run.contract_version.contract, Contract.parse(contract(3))),
        lambda: propose(both, proposal.receipt, action),
        lambda: approve(both, proposal),
    ):
        with pytest.raises(
            (PermissionDenied, Refusal), match=r"limited to groups|There is no tool"
        ):
            attempt()
    assert signed_in(both).post(f"/receipts/{run.pk}/items/7/live/").status_code == 403
    assert (
        inbox.to_review(both.person).count(),
        inbox.to_review(member("other", "reviewer").person).count(),
    ) == (0, 1)


def test_the_newest_version_says_who_may_see_all_of_its_history(proposal, source, admin, operator):
    with pytest.raises(Refusal, match=r"no group 'Finanse'\. Did you mean Finance"):
        tools.edit(admin, proposal.tool, Tool.parse(source.tool(groups=["Finanse"])))
    tools.edit(admin, proposal.tool, Tool.parse(source.tool()))
    assert signed_in(operator).get(proposal.receipt.get_absolute_url()).status_code == 200


def test_its_matches_cannot_be_carried_to_a_tool_that_more_people_see(proposal, source, admin):
    register(admin, source.tool(name="open"))
    ids, insider = (
        {"receipt": str(proposal.receipt.public_id), "outcomes": ["matched"]},
        member("insider", "operator"),
    )
    with pytest.raises(Refusal, match="limited to groups"):
        start(insider, ids, tool="open")
    assert start(insider, ids).id_set.count == 3


def test_visibility_follows_where_the_ids_came_from(source, admin, auditor, action):
    insider, outsider = (
        member("insider", "operator"),
        member("outsider", "operator", "reviewer", groups=["Sales"]),
    )
    origin, *_ = (
        register(admin, source.tool(name=name)) for name in ("accounts", "second", "third")
    )

    def saved(name, ids, tool):
        return contracts.create(
            insider, Contract.parse(contract(ids, name=f"Derived {name}", tool=tool))
        )

    def matches_of(receipt):
        return {"receipt": str(receipt.public_id), "outcomes": ["matched"]}

    second = saved("once", matches_of(worked(start(insider))), "second")
    third = saved("twice", matches_of(worked(runs.start(insider, second))), "third")
    from_set = saved("from a set", {"set": str(second.current.id_set_id)}, "third")
    moved = saved("by moving", ["8"], "accounts")
    moved = contracts.edit(
        insider, moved, Contract.parse(contract(3, name=moved.name, tool="third"))
    )
    source.replies["9"] = (Reply(status=403),) * 3 + ({"amount": 9},)
    receipt = worked(runs.retry(insider, worked(runs.start(insider, third)).run))
    proposal = propose(insider, receipt, action)
    pages = [
        one.get_absolute_url()
        for one in (second, third, from_set, moved, receipt, receipt.run, proposal)
    ]
    lists = (
        "/",
        "/contracts/",
        "/runs/",
        "/audit/",
        "/audit/item/?id=8",
        "/approvals/?list_tab=all",
        "/tools/third/",
    )

    def sees(actor):
        client = signed_in(actor)
        found = {client.get(page).status_code == 200 for page in pages}
        found.add(any("Derived" in text_of(client.get(page)) for page in lists))
        found.add("Derived" in Api(actor).get("/contracts").text)
        [answer] = found
        return answer

    assert (sees(outsider), inbox.to_review(outsider.person).count()) == (True, 1)
    tools.edit(admin, origin, Tool.parse(source.tool(groups=["Finance"])))
    assert (sees(insider), sees(auditor), sees(outsider)) == (True, True, False)
    both = person("both", "auditor", "operator", "reviewer")
    for actor in (outsider, both):
        assert not inbox.to_review(actor.person).exists()
        for attempt, arguments in (
            (runs.start, [third]),
            (runs.cancel, [receipt.run]),
            (contracts.edit, [third, Contract.parse(contract(3, tool="third"))]),
            (contracts.create, [Contract.parse(contract(matches_of(receipt), tool="third"))]),
            (
                contracts.create,
                [Contract.parse(contract({"set": str(third.current.id_set_id)}, tool="third"))],
            ),
            (propose, [receipt, action]),
            (approve, [proposal]),
        ):
            with pytest.raises(
                (PermissionDenied, Refusal), match=r"accounts is limited to groups|There is no"
            ):
                attempt(actor, *arguments)


def test_a_shared_action_does_not_tell_outsiders_of_a_hidden_proposal(
    proposal, source, admin, action
):
    outsider = member("outsider", "operator", groups=["Sales"])
    register(admin, source.tool(name="others"))
    own = worked(start(outsider, tool="others"))
    url = f"/receipts/{own.public_id}/propose/notify/"
    with pytest.raises(Refusal, match="are in an open proposal for the same action"):
        propose(outsider, own, action)
    assert str(proposal.pk) not in signed_in(outsider).get(url).text
    approve(member("other", "reviewer"), proposal)
    delivered(proposal)
    for actor, told in ((outsider, False), (member("third", "operator"), True)):
        assert ("already went" in text_of(signed_in(actor).get(url))) is told
    again = propose(outsider, own, action).get_absolute_url()
    assert "already went" not in text_of(signed_in(outsider).get(again))
    page = signed_in(member("stranger", "reviewer", groups=["Sales"])).get(again)
    assert ("already went to 3 of them" in text_of(page), str(proposal.pk) in page.text) == (
        True,
        False,
    )
