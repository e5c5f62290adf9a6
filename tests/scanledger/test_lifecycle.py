"""Renaming, archiving, restoring and deleting, and what an edit says before it is saved."""

import io

import pytest
from django.db import DatabaseError, transaction

from approvals import standings
from approvals.models import RegisteredAction
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import contracts, runs, tools, uploads
from scans.models import IdSet, NamedSet, RegisteredTool, SavedContract, Schedule, Upload
from tests.support.acting import approve, delivered, now, propose, register_action, webhook
from tests.support.api import Api
from tests.support.files import tool_of, workbook
from tests.support.pages import fields_of, text_of
from tests.support.scanning import contract, register, worked
from tests.support.scheduling import scheduled, tick
from tests.support.servers import person, signed_in


def do(actor, kind, key, step, **more):
    return text_of(
        signed_in(actor).post(f"/manage/{kind}/{key}/", {"do": step, **more}, follow=True)
    )


def manage_page(actor, kind, key):
    return text_of(signed_in(actor).get(f"/manage/{kind}/{key}/"))


def fresh(saved):
    return SavedContract.objects.get(pk=saved.pk)


@pytest.fixture
def saved(admin, operator, source):
    register(admin, source.tool())
    return scheduled(operator, fields=["name", "amount"])


@pytest.fixture
def standing(saved, operator, reviewer, action):
    example = propose(operator, worked(runs.start(operator, saved)), action)
    return approve(reviewer, standings.ask(operator, example, "Routine.", 10, 30))


def test_an_archived_tool_runs_nothing_and_its_receipts_open(admin, operator, saved):
    receipt = worked(runs.start(operator, saved))
    assert "The contract 'Large accounts' will not run" in manage_page(admin, "tool", "accounts")
    assert "A contract or a run has used it" in do(admin, "tool", "accounts", "delete")
    assert "its name cannot change" in do(admin, "tool", "accounts", "rename", name="other")
    do(admin, "tool", "accounts", "archive")
    with pytest.raises(Refusal, match="The tool accounts is archived"):
        runs.start(operator, fresh(saved))
    assert "archived" in tick(saved).note
    assert Api(operator).get("/tools").json() == []
    assert "accounts" in text_of(signed_in(admin).get("/tools/?list_show=archived"))
    for page in ("", "items/7/", "bundle/"):
        assert signed_in(operator).get(receipt.get_absolute_url() + page).status_code == 200
    do(admin, "tool", "accounts", "restore")
    assert worked(runs.start(operator, fresh(saved))).matched == 3


def test_an_unused_tool_is_renamed_with_its_secrets_and_its_name_is_free(admin, operator, source):
    signed = {"headers": {"Authorization": "{secret.key}"}}
    register(admin, source.tool(signed, name="acounts", secrets={"key": "sample-key"}))
    assert "is now called accounts" in do(admin, "tool", "acounts", "rename", name="accounts")
    register(admin, source.tool(name="acounts"))
    assert "That name is taken" in do(admin, "tool", "acounts", "rename", name="accounts")
    assert "is deleted" in do(admin, "tool", "acounts", "delete")
    worked(runs.start(operator, Contract.parse(contract(1))))
    assert source.calls[0].headers["Authorization"] == "sample-key"
    assert [one.name for one in RegisteredTool.objects.all()] == ["accounts"]


def test_no_version_goes_without_its_owner(saved):
    with pytest.raises(DatabaseError, match="part of history"), transaction.atomic():
        saved.versions.filter(number=1).delete()


def test_an_archived_action_voids_what_was_open(admin, operator, receiver, standing, action):
    page = manage_page(admin, "action", "notify")
    assert "The standing approval of notify for 'Large accounts' will end" in page
    assert "The proposal of notify for 'Large accounts' will be sent back" in page
    do(admin, "action", "notify", "archive")
    assert (now(standing).state, now(standing.example).state) == ("revoked", "returned")
    with pytest.raises(Refusal, match="is archived"):
        propose(operator, standing.example.receipt, action)
    register_action(admin, webhook(receiver, name="spare"))
    do(admin, "action", "spare", "rename", name="unused")
    do(admin, "action", "unused", "delete")
    assert [one.name for one in RegisteredAction.objects.all()] == ["notify"]


def test_an_archived_contract_leaves_the_lists_and_comes_back_paused(operator, saved):
    receipt = worked(runs.start(operator, saved))
    assert "Its open findings (3)" in manage_page(operator, "contract", saved.pk)
    do(operator, "contract", saved.pk, "archive")
    with pytest.raises(Refusal, match="is archived"):
        runs.start(operator, saved)
    client = signed_in(operator)
    assert client.get("/findings/").context["findings"] == []
    assert client.get("/").context["days"][-1].size == 0
    assert client.get(receipt.get_absolute_url()).status_code == 200
    do(operator, "contract", saved.pk, "restore")
    assert (client.get("/").context["days"][-1].size, Schedule.objects.get().due_at) == (3, None)
    do(operator, "contract", saved.pk, "rename", name="Big accounts")
    assert fresh(saved).name == "Big accounts"


def test_a_contract_that_never_ran_goes_with_its_schedule_and_pasted_ids(admin, operator, source):
    register(admin, source.tool())
    saved = scheduled(operator, ["1", "2"])
    assert "is deleted" in do(operator, "contract", saved.pk, "delete")
    assert [model.objects.count() for model in (SavedContract, Schedule, IdSet)] == [0, 0, 0]
    assert "is deleted" in do(admin, "tool", "accounts", "delete")


def test_a_schedule_that_has_run_is_archived_and_not_deleted(operator, saved):
    tick(saved)
    assert "It has fallen due" in do(operator, "schedule", saved.pk, "delete")
    do(operator, "schedule", saved.pk, "archive")
    url = f"/contracts/{saved.pk}/schedule/change/"
    assert "is archived" in text_of(signed_in(operator).post(url, {"resume": ""}, follow=True))
    do(operator, "schedule", saved.pk, "restore")
    signed_in(operator).post(url, {"resume": ""})
    assert Schedule.objects.get().due_at


def make_set(operator):
    file = io.BytesIO(b"id,cap\n1,5\n2,6\n")
    file.name = "ids.csv"
    return Api(operator).client.post("/api/v1/id-sets", {"file": file}).json()["id"]


def test_an_id_set_is_deleted_with_its_file_unless_a_contract_has_it(admin, operator, source):
    register(admin, source.tool())
    used, unused = make_set(operator), make_set(operator)
    saved = contracts.create(operator, Contract.parse(contract({"set": used})))
    assert "A contract has used it" in do(operator, "id_set", used, "delete")
    do(operator, "id_set", used, "rename", name="Pilot")
    do(operator, "id_set", used, "archive")
    do(operator, "id_set", unused, "delete")
    assert (NamedSet.objects.get().name, Upload.objects.count()) == ("Pilot", 1)
    assert Api(operator).get("/id-sets").json() == []
    assert worked(runs.start(operator, saved)).requested == 2


def table_tool(admin, content, name="ledger.csv", **config):
    upload = uploads.store(admin, name, io.BytesIO(content))
    fields = [{"name": "amount", "type": "number"}]
    return tool_of("table", fields, upload=str(upload.pk), id_column="id", **config)


def test_an_upload_is_kept_while_a_tool_has_it(admin, operator):
    register(admin, table_tool(admin, b"id,amount\n1,2\n"))
    key = Upload.objects.get().pk
    assert signed_in(operator).get(f"/manage/upload/{key}/").status_code == 404
    assert "The tool accounts reads it" in manage_page(admin, "upload", key)
    assert "A tool or an ID set has it" in do(admin, "upload", key, "delete")
    assert "Keep its ending" in do(admin, "upload", key, "rename", name="ledger.xlsx")
    assert "is now called may.csv" in do(admin, "upload", key, "rename", name="may.csv")
    do(admin, "tool", "accounts", "delete")
    assert not Upload.objects.exists()


def edit(actor, url, changes):
    """Gives what the first save says, and what confirms it."""
    client = signed_in(actor)
    form = fields_of(client.get(url)) | changes
    reply = client.post(url, form)
    assert reply.status_code == 200
    mark = reply.context["form"].consequences_mark
    return text_of(reply), lambda: client.post(url, form | {"confirmed": mark})


def test_a_renamed_field_names_the_contract_and_the_approval_before_it_is_saved(admin, standing):
    said, confirm = edit(admin, "/tools/accounts/edit/", {"fields-1-name": "total"})
    assert "'Large accounts' will not run until it is edited" in said
    assert "The standing approval of notify for 'Large accounts' will end" in said
    assert "The proposal of notify for 'Large accounts' will be held" in said
    assert RegisteredTool.objects.get().current.number == 1
    assert confirm().status_code == 302
    page = signed_in(admin).get(standing.contract_version.contract.get_absolute_url())
    assert "It cannot run with its tool as that is now" in text_of(page)
    assert RegisteredTool.objects.get().current.number == 2


@pytest.mark.parametrize(
    ("sheets", "words"),
    [
        ({"May": [["id", "sum"], ["1", 2]]}, "june.xlsx has no column 'amount'"),
        ({"June": [["id", "amount"], ["1", 2]]}, "cannot be read"),
        ({"May": [["key", "amount"], ["1", 2]]}, "cannot be read"),
    ],
)
def test_a_new_file_says_what_it_lacks(admin, sheets, words):
    may = workbook(May=[["id", "amount"], ["1", 2]])
    register(admin, table_tool(admin, may, "may.xlsx", sheet="May"))
    june = uploads.store(admin, "june.xlsx", io.BytesIO(workbook(**sheets)))
    assert words in edit(admin, "/tools/accounts/edit/", {"config.upload": str(june.pk)})[0]


def test_an_edit_of_a_contract_or_an_action_says_what_ends(admin, saved, standing):
    colleague = person("colleague", "operator")
    said, _ = edit(colleague, f"/contracts/{saved.pk}/edit/", {"goal": "Another goal"})
    assert "will end" in said
    assert "Its schedule will pass from operator to you" in said
    said, confirm = edit(admin, "/actions/notify/edit/", {"description": "Another"})
    assert ("will end" in said, now(standing).state) == (True, "approved")
    confirm()
    assert now(standing).state == "revoked"


def test_an_earlier_version_is_restored_as_a_new_one(admin, operator, source, saved):
    fields = [{"name": "total", "type": "number"}]
    tools.edit(admin, saved.tool, Tool.parse(source.tool(fields=fields, label=None)))
    assert "Restore version 1" in text_of(signed_in(admin).get("/tools/accounts/?version=1"))
    signed_in(admin).post("/manage/tool/accounts/restore-version/?version=1", {"based_on": 2})
    assert RegisteredTool.objects.get().current.number == 3
    contracts.edit(operator, saved, Contract.parse(contract(rule="amount > 9")))
    signed_in(operator).post(f"/manage/contract/{saved.pk}/restore-version/?version=2")
    assert worked(runs.start(operator, fresh(saved))).matched == 3


def test_what_was_approved_before_its_contract_was_archived_still_goes(
    operator, reviewer, saved, action
):
    proposal = approve(reviewer, propose(operator, worked(runs.start(operator, saved)), action))
    do(operator, "contract", saved.pk, "archive")
    assert set(delivered(proposal).values()) == {"sent"}


def test_an_archived_tool_is_not_read_for_a_send_or_a_test(
    admin, operator, reviewer, source, saved, action
):
    proposal = propose(operator, worked(runs.start(operator, saved)), action)
    assert "will not be sent" in manage_page(admin, "tool", "accounts")
    do(admin, "tool", "accounts", "archive")
    source.calls.clear()
    assert set(delivered(approve(reviewer, proposal)).values()) == {"held"}
    assert "Restore it first" in text_of(
        signed_in(admin).post("/tools/accounts/", {"item_id": "1"})
    )
    assert source.calls == []


@pytest.mark.parametrize("spelled", [str.upper, lambda key: key.replace("-", "")])
def test_a_set_that_a_related_list_names_in_any_spelling_is_kept(admin, operator, source, spelled):
    register(admin, source.tool())
    key = make_set(operator)
    related = {"others": {"tool": "accounts", "ids": {"set": spelled(key)}, "on": ["amount"]}}
    contracts.create(operator, Contract.parse(contract(rule="any(others)", related=related)))
    assert "A contract has used it" in do(operator, "id_set", key, "delete")
