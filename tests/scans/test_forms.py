import html

import pytest

from scanloop.contracts.contract import Contract, Limits
from scanloop.errors import Refusal
from scanloop.readers.lists.queries import HttpQuery, Paging
from scanloop.records.fields import Field
from scans import contracts, id_sets
from scans.models import SavedContract
from scans.pages.pasted_ids import read_pasted
from tests.support.pages import fields_of, html_of, text_of
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import signed_in

LIMIT = [Field(name="limit", type="number")]


@pytest.fixture
def submit(source, admin, operator):
    register(admin, source.tool())
    client = signed_in(operator)
    typed = {
        "name": "Large",
        "tool": "accounts",
        "pasted": "8\r\n1",
        "rule": "amount > 7",
        "rule_view": "text",
    }
    return lambda changes: client.post(
        "/new/contract/", fields_of(client.get("/new/contract/")) | typed | changes
    )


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
    assert set(submit({"name": "", "pasted": "", "rule": "x"}).context["form"].errors) == {
        "name",
        "pasted",
        "rule",
    }


def test_inputs_are_pasted_as_columns(submit):
    inputs = {"inputs-0-name": "limit", "inputs-0-type": "number", "rule": "amount > input.limit"}
    assert submit(inputs | {"pasted": "8\t1,000.50\n5\t4"}).status_code == 302
    entries = id_sets.every_entry(SavedContract.objects.get().current.id_set)
    assert [(e.item_id, e.inputs) for e in entries] == [
        ("8", '{"limit":"1000.5"}'),
        ("5", '{"limit":"4"}'),
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"ids": ["007", "a,b", 'say "x"']},
        {"ids": [" padded "]},
        {"ids": ["a,b"]},
        {
            "ids": {"range": [0, 5]},
            "fields": ["name", "amount"],
            "not_found": "no_match",
            "timezone": "Asia/Tokyo",
        },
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
    saved, client = (
        contracts.create(operator, Contract.parse(contract(**changes))),
        signed_in(operator),
    )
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
        "/new/contract/",
        form | {"name": "Again", "rule": "amount > 9", "rule_view": "text"},
        follow=True,
    )
    assert "3 from <a" in html_of(reply)


def test_saving_a_tools_form_untouched_changes_nothing(source, admin):
    config = {
        "headers": {"Authorization": "Bearer {secret.token}"},
        "body": {"id": "{id}", "first": 1},
        "id_path": ["a", "b"],
        "queries": {"every": {"url": source.url, "id_path": "n"}},
    }
    due = {"name": "due", "path": "due.on", "type": "date", "format": "%d/%m/%Y", "optional": True}
    fields = [
        {"name": "name", "type": "text"},
        {"name": "lines", "type": "list", "nullable": True, "fields": [due]},
    ]
    tool = source.tool(
        config, secrets={"token": "sample-token"}, fields=fields, limits={"calls_per_second": 2.5}
    )
    register(admin, tool)
    client = signed_in(admin)
    page = client.get("/tools/accounts/edit/")
    assert "sample-token" not in page.text
    assert (
        "It is still version 1"
        in client.post("/tools/accounts/edit/", fields_of(page), follow=True).text
    )


@pytest.mark.parametrize("text", ["1\n2", " 1 \n\n2\n\n", '"1"\n"2"', "1\t\n2\t", "1\u00a0\n2"])
def test_pasted_ids_are_read_as_people_paste_them(text):
    assert read_pasted(text, []) == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "words"), [("1\n2\tAcme", "Line 2 has 2 columns"), ('"1\n2\n3', "quote")]
)
def test_an_ambiguous_paste_is_refused(text, words):
    with pytest.raises(Refusal, match=words):
        read_pasted(text, [])


def test_saving_the_form_untouched_keeps_every_key_of_a_contract(source, admin, operator):
    register(admin, source.tool({"queries": {"every": {"url": source.url + "/every"}}}))
    capped = {
        "inputs": [
            {
                "name": "cap",
                "type": "number",
                "decimal_mark": ",",
                "null_values": ["-"],
                "nullable": True,
            }
        ]
    }
    receipt = worked(start(operator, [{"id": 8, "cap": 1}], **capped))
    every_key = capped | {
        "goal": "Find them",
        "parameters": [
            {"name": "least", "type": "number", "default": 5, "decimal_mark": ","},
            {"name": "strict", "type": "boolean", "default": False, "description": "How."},
            {"name": "since", "type": "date", "nullable": True},
        ],
        "related": {
            "twins": {"on": ["left(name, 3)", "amount"], "fields": ["name", "amount"]},
            "same": {"tool": "accounts", "ids": {"same": True}, "not_found": "absent"},
            "listed": {
                "tool": "accounts",
                "ids": {"list": ["1", "2"]},
                "on": [{"ours": "LOWER( name )", "theirs": "lower(id())"}],
                "fields": ["name", "amount"][::-1],
                "limits": {"max_items": 5, "deadline_seconds": 9},
                "allow_empty": True,
            },
        },
        "allow_empty": True,
        "fields": ["amount", "name"],
        "not_found": "match",
        "summary": {"totals": ["amount"], "group_by": "name", "order_by": "-amount"},
        "timezone": "Asia/Tokyo",
        "expected_warnings": ["old_ids", "no_values"],
        "max_data_age_days": 1.5,
        "severity": "critical",
        "owner": "operator",
        "how_to_fix": "Call them.\nThen write.",
        "accepting_needs_review": True,
        "keep_non_matches": False,
        "examples": [
            {
                "name": "Large",
                "record": {"name": "A", "amount": 9},
                "inputs": {"cap": 1},
                "expect": "matched",
            }
        ],
        "limits": dict.fromkeys(Limits.model_fields, 7),
    }
    assert {*contract(), *every_key} == set(Contract.model_fields)
    without_inputs = every_key | {"inputs": [], "examples": []}
    client = signed_in(operator)
    for number, (ids, keys) in enumerate(
        [
            ({"receipt": str(receipt.public_id), "outcomes": ["failed", "matched"]}, every_key),
            ([{"id": 8, "cap": 1}], every_key),
            ({"range": [1, 3]}, without_inputs),
            ({"query": "every"}, without_inputs),
            ({"query": "every"}, {"fields": [], "rule": "true"}),
        ]
    ):
        saved = contracts.create(
            operator, Contract.parse(contract(ids, name=f"Kept {number}", **keys))
        )
        url = f"/contracts/{saved.pk}/edit/"
        assert client.post(url, fields_of(client.get(url))).status_code == 302
        latest = saved.versions.latest("number").definition
        assert latest.definition() == saved.versions.get(number=1).definition.definition()


def test_saving_the_form_untouched_keeps_every_key_of_a_tool(source, admin):
    query = {
        "url": source.url + "/every",
        "items_path": "rows",
        "id_path": ["a", "b"],
        "records": True,
        "body": {"since": "{param.since}", "limit": 5},
    }
    totals = {"more_path": "more", "total_path": "n", "total_header": "X-N"}
    pagings = {
        "counted": {"style": "page", "param": "p", "in": "body", "first": 0, **totals},
        "by_path": {"style": "cursor", "param": "after", "cursor_path": "next"},
        "by_header": {"style": "cursor", "param": "after", "cursor_header": "X-Next"},
    }
    assert {*query, "paging", "next_path"} == set(HttpQuery.model_fields)
    keys = {field.alias or name for name, field in Paging.model_fields.items()}
    assert set().union(*pagings.values()) == keys
    queries = {name: query | {"paging": paging} for name, paging in pagings.items()}
    config = {
        "queries": queries | {"plain": query | {"next_path": "next"}},
        "ok_path": "ok",
        "error_path": "error",
    }
    registered = register(admin, source.tool(config))
    client, url = signed_in(admin), "/tools/accounts/edit/"
    assert client.post(url, fields_of(client.get(url))).status_code == 302
    assert (
        registered.versions.latest("number").definition.settings
        == registered.versions.get(number=1).definition.settings
    )


@pytest.mark.parametrize(
    "page", [list(range(50)), {"rows": [1], "next_cursor": "b"}, {"rows": [1], "total_pages": 3}]
)
def test_a_tools_test_and_its_sample_say_that_a_list_may_go_on(source, admin, page):
    source.replies["every"] = page
    query = {"url": source.url + "/every"} | ({"items_path": "rows"} if "rows" in page else {})
    register(admin, source.tool({"queries": {"every": query}}))
    client, url = signed_in(admin), "/tools/accounts/edit/"
    assert "The list may go on" in text_of(client.post("/tools/accounts/", {"item_id": "1"}))
    assert "The list may go on" in text_of(
        client.post(url, fields_of(client.get(url)) | {"fetch": "1"})
    )
    source.replies["every"] = {"rows": [1]} if "rows" in page else [1]
    assert "The list may go on" not in text_of(client.post("/tools/accounts/", {"item_id": "1"}))


@pytest.mark.parametrize(
    ("pasted", "said"),
    [
        ("US,GB,ID,FR,DE", "5 IDs"),
        ("US\r\nGB\r\n\r\nID\r\nFR\r\nDE\r\nGB", "1 blank and 1 repeat dropped"),
    ],
)
def test_a_paste_loses_no_id_and_the_page_says_what_was_dropped(submit, pasted, said):
    reply = submit({"pasted": pasted})
    saved = SavedContract.objects.get()
    assert [one.item_id for one in id_sets.every_entry(saved.current.id_set)] == [
        "US",
        "GB",
        "ID",
        "FR",
        "DE",
    ]
    assert said in text_of(reply.client.get(reply.url))
