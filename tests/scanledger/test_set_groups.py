"""An ID set that is limited to groups, and all that comes of it."""

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile

from receipts.models import LedgerEntry
from scanbase.actors import COMMAND, Actor, Narrowing
from scanledger.accounts.users import save_user
from scanledger.audit.sentences import told
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import contracts, runs, set_groups
from scans.models import IdSet, NamedSet, Upload
from tests.support.acting import propose
from tests.support.api import Api
from tests.support.pages import fields_of, text_of
from tests.support.scanning import contract, counts, register, start, worked
from tests.support.servers import past_the_triggers, person, signed_in
from tests.support.sources import Reply

CAP = [{"name": "cap", "type": "number"}]


def member(name, *roles, groups=("Finance",)):
    return Actor(save_user(COMMAND, name, roles, groups=groups), "page")


@pytest.fixture
def insider(source, admin):
    register(admin, source.tool())
    return member("insider", "operator")


@pytest.fixture
def outsider(site):
    return member("outsider", "operator", "reviewer", groups=["Sales"])


def send(actor, **more):
    file = SimpleUploadedFile("list.csv", b"id,cap\n8,1\n9,2\n")
    given = {"file": file, "name": "Watchlist", "input_columns": "cap", **more}
    return Api(actor).client.post("/api/v1/id-sets", given)


def made(actor, **more):
    return NamedSet.objects.get(pk=send(actor, **more).json()["id"])


def regroup(actor, named, groups):
    return Api(actor).send("put", f"/id-sets/{named.pk}/groups", {"groups": groups})


def saved(actor, name, ids, **more):
    return contracts.create(actor, Contract.parse(contract(ids, name=f"Derived {name}", **more)))


def test_only_members_and_auditors_see_a_limited_set(insider, outsider, admin, auditor):
    client = signed_in(insider)
    form = fields_of(client.post("/new/id-set/", {"pasted": "8\n9", "groups": ["Finance"]}))
    assert client.post("/new/id-set/", form | {"name": "Watchlist", "save": ""}).status_code == 302
    named = NamedSet.objects.get()
    assert Api(insider).get("/id-sets").json()[0]["groups"] == ["Finance"]
    for actor, sees in ((insider, True), (auditor, True), (outsider, False), (admin, False)):
        client = signed_in(actor)
        api = Api(actor)
        replies = [client.get(named.get_absolute_url()), api.get(f"/id-sets/{named.pk}")]
        assert {reply.status_code for reply in replies} == {200 if sees else 404}
        lists = [client.get("/id-sets/"), api.get("/id-sets")]
        assert {"Watchlist" in reply.text for reply in lists} == {sees}
    both = person("both", "auditor", "operator")
    for actor, uses in ((insider, True), (outsider, False), (both, False)):
        assert ("Watchlist" in signed_in(actor).get(f"/new/contract/?set={named.pk}").text) == uses
    with pytest.raises(Refusal, match="There is no ID set"):
        start(outsider, {"set": str(named.pk)})
    with pytest.raises(PermissionDenied, match="The ID set is limited to groups"):
        start(both, {"set": str(named.pk)})
    assert Api(both).post(f"/id-sets/{named.pk}/archive").status_code == 403


def test_new_groups_apply_to_all_that_came_of_it(insider, outsider, auditor, source, action):
    named = made(insider)
    ids = {"set": str(named.pk)}
    plain = saved(insider, "plainly", ids)
    typed = saved(insider, "with inputs", ids, inputs=CAP)
    beside = {"tool": "accounts", "ids": ids, "on": ["amount"], "fields": ["amount"]}
    related = saved(insider, "as a list", 3, related={"others": beside})
    source.replies["9"] = (Reply(status=403),) * 3 + ({"amount": 9},)
    first = worked(runs.start(insider, typed))
    retried = worked(runs.retry(insider, first.run))
    later = saved(insider, "twice", {"receipt": str(first.public_id), "outcomes": ["matched"]})
    proposal = propose(insider, first, action)
    joined = worked(runs.start(insider, related))
    things = [named, plain, typed, related, later, first, retried, joined, proposal]
    pages = [one.get_absolute_url() for one in [*things, typed.findings.get(item_id="8")]]
    lists = ["/", "/contracts/", "/runs/", "/audit/item/?id=8", "/approvals/?list_tab=all"]

    def sees(actor):
        client = signed_in(actor)
        found = {client.get(page).status_code == 200 for page in pages}
        found.add(any("Derived" in text_of(client.get(page)) for page in lists))
        found.add("Derived" in Api(actor).get("/contracts").text)
        [answer] = found
        return answer

    assert sees(outsider)
    url = f"{named.get_absolute_url()}groups/"
    assert "the 4 contracts" in text_of(signed_in(insider).get(url))
    assert signed_in(insider).post(url, {"groups": ["Finance"]}).status_code == 302
    assert (sees(insider), sees(auditor), sees(outsider)) == (True, True, False)
    with pytest.raises(PermissionDenied, match="limited to groups"):
        runs.start(outsider, later)
    assert regroup(insider, named, []).json()["groups"] == []
    assert sees(outsider)
    entries = LedgerEntry.objects.filter(action="id_set.groups_set").order_by("number")
    assert list(map(str, told(list(entries)))) == [
        "insider limited the ID set Watchlist to Finance.",
        "insider opened the ID set Watchlist to every user.",
    ]


def test_groups_must_exist_and_hold_whoever_chooses_them(insider, outsider):
    assert "Did you mean Finance" in send(insider, groups="Finanse").json()["detail"]
    assert "none of these groups" in send(insider, groups="Sales").json()["detail"]
    client = signed_in(insider)
    form = fields_of(client.post("/new/id-set/", {"pasted": "8\n9"}))
    page = client.post("/new/id-set/", form | {"name": "Lost", "groups": ["Sales"], "save": ""})
    assert "none of these groups" in text_of(page)
    assert "Save the set" in text_of(page)
    assert (IdSet.objects.count(), Upload.objects.count()) == (0, 0)
    assert made(insider, groups=["Sales", "Finance"]).groups == ["Finance", "Sales"]


def test_only_its_maker_or_an_administrator_changes_them(insider, outsider, admin):
    named = made(insider, groups="Finance")
    statuses = [
        regroup(actor, named, []).status_code
        for actor in (outsider, admin, member("peer", "operator"), person("b", "auditor", "admin"))
    ]
    assert (statuses, named.groups) == ([404, 404, 403, 403], ["Finance"])
    assert regroup(member("chief", "admin"), named, []).status_code == 200
    assert named.groups == []


def test_a_narrowing_to_tools_leaves_a_set_to_its_groups(insider, outsider):
    named = made(insider, groups="Finance")
    ids = {"set": str(named.pk)}
    for actor in (insider, outsider):
        actor.person.narrowing = Narrowing(tools=["accounts"])
    receipt = worked(start(insider, ids, inputs=CAP))
    assert counts(receipt) == (2, 0, 0, 0)
    for seen in (type(receipt).objects, type(receipt.run).objects):
        assert seen.visible_to(insider.person).count() == 1
        assert not seen.visible_to(outsider.person).exists()
    with pytest.raises(Refusal, match="There is no ID set"):
        start(outsider, ids)
    with pytest.raises(PermissionDenied, match="narrowed token"):
        set_groups.change(insider, named, [])


def test_a_group_stays_while_a_set_is_limited_to_it(insider, admin):
    named = made(insider, groups="Finance")
    client = signed_in(admin)
    url = f"/groups/{Group.objects.get().pk}/"
    assert "1 ID set is limited to it" in text_of(client.get(url))
    assert "An ID set is limited" in text_of(client.post(url, {"remove": ""}, follow=True))
    assert Api(insider).send("delete", f"/id-sets/{named.pk}").status_code == 204
    client.post(url, {"remove": ""})
    assert not Group.objects.exists()


def test_a_set_that_is_not_among_its_origins_cannot_be_limited(insider):
    named = made(insider)
    with past_the_triggers() as database:
        database.execute("UPDATE scans_idset SET origins = DEFAULT")
    assert "earlier release" in regroup(insider, named, ["Finance"]).json()["detail"]
    assert start(insider, {"set": str(named.pk)}, inputs=CAP).id_set.count == 2


def test_no_tool_can_have_the_name_of_a_set(source):
    with pytest.raises(Refusal):
        Tool.parse(source.tool(name="set:1"))
