import html

import pytest

from scanloop.contract import Contract
from scanloop.errors import Refusal
from scanloop.fields import Field
from scans import contracts, id_sets
from scans.models import SavedContract
from scans.pages.pasted_ids import read_pasted
from tests.support.pages import fields_of
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import signed_in

LIMIT = [Field(name="limit", type="number")]


@pytest.fixture
def submit(source, admin, operator):
    register(admin, source.tool())
    client = signed_in(operator)
    typed = {"name": "Large", "tool": "accounts", "pasted": "8\r\n1", "rule": "amount > 7", "rule_view": "text"}
    return lambda changes: client.post("/new/contract/", fields_of(client.get("/new/contract/")) | typed | changes)


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"rule": "amont > 7"}, "rule", "column 1: there is no field amont. Did you mean amount?"),
        ({"pasted": " \r\n"}, "pasted", "The list of IDs is empty"),
        ({"pasted": "x" * 2000}, "pasted", "the limit for an ID is 1,024"),
        ({"source": "range", "first": "1", "last": "9,000,000"}, "first", "The limit is 5,000,000"),
        ({"source": "range", "first": "1"}, "last", "Enter the last ID"),
        ({"source": "receipt", "receipt": "nothing"}, "receipt", "There is no receipt"),
        ({"fields": ["name"]}, "fields", "The rule reads what is not allowed: amount"),
        ({"limits.max_items": "0"}, "limits.max_items", "greater than or equal to 1"),
        ({"inputs-0-name": "My Limit"}, "inputs", "My Limit: 'My Limit' is not a valid name"),
    ],
)
def test_a_refusal_is_shown_at_its_field_and_what_was_typed_is_kept(submit, changes, field, words):
    reply = submit(changes | {"goal": "Kept <b>text</b>"})
    assert reply.status_code == 422
    assert words in reply.context["form"].errors[field][0]
    assert words in html.unescape(reply.text)
    assert fields_of(reply)["goal"] == "Kept <b>text</b>"
    assert not SavedContract.objects.exists()


def test_every_fault_is_shown_at_once(submit):
    assert set(submit({"name": "", "pasted": "", "rule": "x"}).context["form"].errors) == {"name", "pasted", "rule"}


def test_inputs_are_pasted_as_columns(submit):
    inputs = {"inputs-0-name": "limit", "inputs-0-type": "number", "rule": "amount > input.limit"}
    assert submit(inputs | {"pasted": "8\t1,000.50\n5\t4"}).status_code == 302
    entries = id_sets.every_entry(SavedContract.objects.get().current.id_set)
    assert [(e.item_id, e.inputs) for e in entries] == [("8", '{"limit":"1000.5"}'), ("5", '{"limit":"4"}')]


@pytest.mark.parametrize(
    "changes",
    [
        {"ids": ["007", "a,b", 'say "x"']},
        {"ids": [" padded "]},
        {"ids": ["a,b"]},
        {"ids": {"range": [0, 5]}, "fields": ["name", "amount"], "not_found": "no_match", "timezone": "Asia/Tokyo"},
        {
            "ids": [{"id": "1", "limit": 2}],
            "inputs": LIMIT,
            "summary": {"totals": ["input.limit"], "order_by": "-amount"},
        },
        {
            "rule": "amount > 7\nand amount < 9",
            "examples": [{"name": "x", "record": {"amount": 8}, "expect": "matched"}],
        },
        {"limits": {"max_matches": 3, "call_timeout_seconds": 0.5}},
    ],
)
def test_editing_one_part_of_a_contract_keeps_all_the_rest(source, admin, operator, changes):
    register(admin, source.tool())
    saved, client = contracts.create(operator, Contract.parse(contract(**changes))), signed_in(operator)
    url = f"/contracts/{saved.id}/edit/"
    assert client.post(url, fields_of(client.get(url)) | {"goal": "New"}).status_code == 302
    edited = SavedContract.objects.get().current
    assert (edited.number, edited.definition.definition()) == (
        2,
        saved.current.definition.definition() | {"goal": "New"},
    )


def test_a_new_contract_can_take_a_receipts_ids(source, admin, operator):
    register(admin, source.tool())
    receipt, client = worked(start(operator)), signed_in(operator)
    form = fields_of(client.get(f"/new/contract/?receipt={receipt.public_id}"))
    reply = client.post(
        "/new/contract/", form | {"name": "Again", "rule": "amount > 9", "rule_view": "text"}, follow=True
    )
    assert "3 from <a" in reply.text


def test_saving_a_tools_form_untouched_changes_nothing(source, admin):
    config = {
        "headers": {"Authorization": "Bearer {secret.token}"},
        "body": {"id": "{id}", "first": 1},
        "id_path": ["a", "b"],
        "queries": {"every": {"url": source.url, "id_path": "n"}},
    }
    due = {"name": "due", "path": "due.on", "type": "date", "format": "%d/%m/%Y", "optional": True}
    fields = [{"name": "name", "type": "text"}, {"name": "lines", "type": "list", "nullable": True, "fields": [due]}]
    tool = source.tool(config, secrets={"token": "sample-token"}, fields=fields, limits={"calls_per_second": 2.5})
    register(admin, tool)
    page = (client := signed_in(admin)).get("/tools/accounts/edit/")
    assert "sample-token" not in page.text
    assert "It is still version 1" in client.post("/tools/accounts/edit/", fields_of(page), follow=True).text


@pytest.mark.parametrize("text", ["1\n2", " 1 \n\n2\n\n", '"1"\n"2"', "1\t\n2\t", "1\u00a0\n2"])
def test_pasted_ids_are_read_as_people_paste_them(text):
    assert read_pasted(text, []) == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "words"), [("1, 2, 3", "a line of its own"), ("1\n2\tAcme", "Line 2 has 2 columns"), ('"1\n2\n3', "quote")]
)
def test_an_ambiguous_paste_is_refused(text, words):
    with pytest.raises(Refusal, match=words):
        read_pasted(text, [])
