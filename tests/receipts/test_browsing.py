"""Sorting, filtering, grouping and exporting a receipt's table."""

import csv
import io
import json
from urllib.parse import urlencode

import pytest

from receipts.browsing.selections import Selection
from receipts.models import LedgerEntry
from receipts.results import Results
from scanloop.contracts import summary
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import runs, tools
from tests.support.api import Api
from tests.support.pages import text_of
from tests.support.scanning import register, start, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply

FIELDS = [
    {"name": "name", "type": "text", "nullable": True},
    {"name": "amount", "type": "number"},
    {"name": "due", "type": "date", "nullable": True},
    {"name": "at", "type": "datetime"},
    {"name": "open", "type": "boolean"},
    {"name": "lines", "type": "list", "fields": [{"name": "amount", "type": "number"}]},
]
NAMES = [field["name"] for field in FIELDS]
RECORDS = {
    "1": ("north", "9", "2026-01-09", "2026-01-01T10:00:00.5Z", True, 2),
    "2": ("North east", "10", None, "2026-01-01T10:00:00Z", False, 0),
    "3": ("", "10000.000000000000000001", "2025-12-31", "2026-01-01T09:00:00-02:00", True, 1),
    "4": (None, "10000.00", "2026-01-10", "2026-01-01T08:00:00Z", False, 3),
    "5": ("nul\0 and \\u0000", "-2.5", "2026-01-10", "2026-01-01T07:00:00Z", True, 0),
    "6": ("north ", "1", "2026-01-10", "2026-01-01T06:00:00Z", True, 0),
}


def record(name, amount, due, at, is_open, lines):
    return dict(zip(NAMES, (name, amount, due, at, is_open, [{"amount": 1}] * lines), strict=True))


@pytest.fixture
def scan(source, admin, operator):
    source.replies = {key: record(*values) for key, values in RECORDS.items()}
    source.replies |= {"16": record("6", "-9", None, "2026-01-01T06:00:00Z", True, 0)}
    source.replies |= {"61": Reply(status=403)}
    register(admin, source.tool(fields=FIELDS))
    ids = ["61", "16", *RECORDS]
    return lambda **more: worked(start(operator, ids, "amount > -5", fields=NAMES, **more))


@pytest.fixture
def receipt(scan):
    return scan(summary={"totals": ["amount"], "group_by": "name"})


def ids(receipt, outcome="matched", **chosen):
    results = Results(receipt)
    numbers, total = Selection(results, outcome, **chosen).slice(0, 50)
    assert total == len(numbers)
    return " ".join(item.item_id for item in results.each(numbers))


def shown(actor, url, name="matched"):
    section = signed_in(actor).get(url).context["sections"][name]
    return " ".join(row["item_id"] for row in section.rows)


def test_each_type_sorts_by_its_value_with_nulls_last(receipt):
    assert {sort: ids(receipt, sort=sort) for sort in ("-amount", "due", "-due", "at", "name")} == {
        "-amount": "3 4 2 1 6 5",
        "due": "3 1 4 5 6 2",
        "-due": "4 5 6 1 3 2",
        "at": "6 5 4 2 1 3",
        "name": "3 1 6 2 5 4",
    }
    assert (ids(receipt, sort="-lines"), ids(receipt, sort="-id()")) == (
        "4 1 3 2 5 6",
        "6 5 4 3 2 1",
    )
    assert ids(receipt, sort="-amount", first=2) == "3 4"


def test_conditions_compare_exact_values(receipt):
    expected = {
        ("amount=10,000",): "4",
        ("amount>10000",): "3",
        ("amount>=9", "amount<=10"): "1 2",
        ("name=north",): "1",
        ("name=north", "name="): "1 3",
        ("name!=north",): "2 3 4 5 6",
        ("name~NORTH",): "1 2 6",
        ("name~%",): "",
        ("name is null",): "4",
        ("due is not null", "due<2026-01-10"): "1 3",
        ("at>2026-01-01 10:00",): "1 3",
        ("at>2026-01-02T06:00+20:00",): "1 3",
        ("open=false",): "2 4",
        ("lines>=2",): "1 4",
    }
    assert {where: ids(receipt, where=where) for where in expected} == expected


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"where": ["amont>1"]}, "no field 'amont'"),
        ({"where": ["amount>many"]}, "enter a number"),
        ({"where": ["amount~1"]}, "is not text"),
        ({"where": ["amount"]}, "is not a condition"),
        ({"sort": "'; DROP"}, "no field"),
        ({"first": 0}, "Keep from 1"),
    ],
)
def test_a_bad_choice_is_refused(receipt, chosen, words):
    with pytest.raises(Refusal, match=words):
        ids(receipt, **chosen)


def test_a_bad_filter_shows_no_rows_and_exports_none(receipt, operator):
    url = f"{receipt.get_absolute_url()}?matched_where=amount>x"
    assert shown(operator, url) == ""
    assert "For amount, enter a number" in text_of(signed_in(operator).get(url))
    assert signed_in(operator).get(f"{url}&matched_export=csv").status_code == 302


def test_one_search_finds_an_id_of_any_outcome_with_the_exact_one_first(receipt, operator):
    assert shown(operator, f"{receipt.get_absolute_url()}?items_q=6", "items") == "6 61 16"


@pytest.mark.parametrize("by", ["name", "amount", "due", "at", "open"])
def test_each_group_links_to_exactly_its_rows(scan, operator, by):
    url = scan(summary={"group_by": by}).get_absolute_url()
    table = signed_in(operator).get(f"{url}?matched_q=hidden").context["summary"]["groups"]
    found = [shown(operator, url + link.partition("#")[0]).split() for _, link in table.rows]
    assert [len(one) for one in found] == [group.size for group, _ in table.rows]
    assert sorted(item_id for one in found for item_id in one) == list(RECORDS)


def exported(actor, url):
    text = signed_in(actor).get(url).getvalue().decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_groups_that_the_receipt_omits_are_searched_and_exported(scan, operator, monkeypatch):
    monkeypatch.setattr(summary, "MAX_GROUPS", 1)
    url = scan(summary={"totals": ["amount"], "group_by": "name"}).get_absolute_url()
    rows = exported(operator, f"{url}?groups_q=NORTH&groups_export=csv")
    assert [(row["by.name"], row["total.amount"]) for row in rows] == [
        ("North east", "10"),
        ("north", "9"),
        ("north ", "1"),
    ]
    assert len(exported(operator, f"{url}?groups_export=csv")) == 6


def test_an_export_has_the_rows_order_and_columns_that_are_shown(receipt, operator):
    query = {"matched_where": "name~north", "matched_sort": "-amount", "matched_column": "amount"}
    url = f"{receipt.get_absolute_url()}?{urlencode(query)}&matched_export="
    rows = exported(operator, url + "csv")
    assert [(row["item_id"], row["values.amount"]) for row in rows] == [
        ("2", "10"),
        ("1", "9"),
        ("6", "1"),
    ]
    assert list(rows[0]) == [
        "item_id",
        "outcome",
        "values.amount",
        "receipt_id",
        "scan",
        "scan_result",
    ]
    lines = signed_in(operator).get(url + "jsonl&matched_tick=7&matched_tick=2").getvalue()
    assert [json.loads(line)["values"] for line in lines.splitlines()] == [
        {"amount": "9"},
        {"amount": "1"},
    ]
    assert "north" not in "".join(LedgerEntry.objects.values_list("body", flat=True))


def test_the_filter_form_leads_to_an_address_that_holds_its_condition(receipt, operator):
    query = "matched_where=open=true&matched_field=amount&matched_operator=<&matched_value=9"
    reply = signed_in(operator).get(f"{receipt.get_absolute_url()}?{query}")
    assert shown(operator, reply["Location"].partition("#")[0]) == "5 6"


def test_one_table_that_is_drawn_again_keeps_the_others_in_the_address(receipt, operator):
    url = receipt.get_absolute_url()
    headers = {
        "HX-Target": "failed",
        "HX-Boosted": "true",
        "HX-Current-URL": f"http://x{url}?matched_sort=name&failed_q=old",
    }
    reply = signed_in(operator).get(f"{url}?failed_sort=name", headers=headers)
    assert reply["HX-Push-Url"] == f"{url}?matched_sort=name&failed_sort=name#failed"


def test_rest_pages_through_a_sorted_selection(receipt, operator):
    path = f"/receipts/{receipt.public_id}/items?where=amount>0&sort=-amount&limit=3"
    first = Api(operator).get(path).json()
    rest = Api(operator).get(f"{path}&cursor={first['next_cursor']}").json()
    assert [one["item_id"] for one in first["items"] + rest["items"]] == ["3", "4", "2", "1", "6"]
    assert rest["next_cursor"] is None
    assert Api(operator).get(f"{path}&where=nothing=1").status_code == 422


def test_a_field_whose_type_changed_before_a_retry_breaks_no_sort(source, admin, operator):
    source.replies["9"] = (Reply(status=403), {"name": 5, "amount": 9})
    registered = register(admin, source.tool(label=None))
    first = worked(start(operator, fields=["name", "amount"]))
    fields = [{"name": "name", "type": "number"}, {"name": "amount", "type": "number"}]
    tools.edit(admin, registered, Tool.parse(source.tool(label=None, fields=fields)))
    retry = worked(runs.retry(operator, first.run))
    assert (ids(retry, sort="name"), ids(retry, sort="-amount")) == ("9 8 10", "10 9 8")
    rows = exported(operator, f"{retry.get_absolute_url()}?matched_sort=-amount&matched_export=csv")
    assert [row["item_id"] for row in rows] == ["10", "9", "8"]
