import os
import sqlite3
import time
from contextlib import closing

import pytest

from scanloop.errors import Refusal
from tests.support.files import AMOUNT, saved, tool_of
from tests.support.scanning import scan
from tests.support.sources import Reply

GONE = {"name": "gone", "type": "boolean", "optional": True}
NAME = {"name": "name", "type": "text"}


def codes(done):
    return [warning["code"] for warning in done.receipt()["warnings"]]


def with_gone(source, **changes):
    return scan(
        source.tool(fields=[NAME, AMOUNT, GONE]), 5, **{"rule": "coalesce(gone, false)", **changes}
    )


def test_a_field_that_no_record_had_is_a_warning(source):
    receipt = with_gone(source).receipt()
    assert (receipt["not_matched"], receipt["truncated"], receipt["next_safe_action"]) == (
        5,
        False,
        "review",
    )
    assert [one["code"] for one in receipt["warnings"]] == ["no_values"]
    assert "had the field gone" in receipt["warnings"][0]["message"]


@pytest.mark.parametrize("value", [False, None])
def test_one_record_that_has_the_key_shows_that_its_path_is_right(source, value):
    source.replies["4"] = {"gone": value}
    receipt = with_gone(source).receipt()
    assert (receipt["warnings"], receipt["notes"], receipt["next_safe_action"]) == ([], [], "none")


def test_one_unseen_field_among_others_is_a_note(source):
    receipt = with_gone(source, rule="amount > 7 or coalesce(gone, false)").receipt()
    assert (receipt["notes"], receipt["next_safe_action"]) == (
        ["No record that was read had the field gone."],
        "none",
    )


def test_a_label_that_is_only_shown_is_no_value(source):
    assert codes(with_gone(source, fields=["name", "gone"])) == ["no_values"]


def test_a_field_that_no_element_had_is_a_warning_but_empty_lists_are_not(source):
    tool = source.tool(fields=[{"name": "lines", "type": "list", "fields": [GONE]}], label=None)
    source.default = lambda call: {"lines": []}
    assert codes(scan(tool, 3, "any(lines where coalesce(gone, false))")) == []
    source.replies["2"] = {"lines": [{"Gone": True}]}
    assert codes(scan(tool, 3, "any(lines where coalesce(gone, false))")) == ["no_values"]


def test_an_expected_warning_is_a_note_and_leaves_the_digest_alone(source):
    warned, settled = (
        with_gone(source).receipt(),
        with_gone(source, expected_warnings=["no_values"]).receipt(),
    )
    assert (settled["warnings"], settled["next_safe_action"], settled["digest"]) == (
        [],
        "none",
        warned["digest"],
    )
    assert settled["notes"] == [f"Expected by the contract: {warned['warnings'][0]['message']}"]
    assert codes(with_gone(source, expected_warnings=["short_rows"])) == ["no_values"]
    with pytest.raises(Refusal, match="expected_warnings"):
        with_gone(source, expected_warnings=["no_value"])


@pytest.mark.parametrize(
    ("count", "found", "expected"), [(10, False, ["all_missing"]), (9, False, []), (50, True, [])]
)
def test_ten_or_more_records_that_are_all_missing_are_a_warning(source, count, found, expected):
    source.default = lambda call: Reply(status=404)
    source.replies = {"1": {"amount": 1}} if found else {}
    assert codes(scan(source.tool(), count, not_found="match")) == expected


@pytest.mark.parametrize(
    ("rule", "warned"),
    [
        ("amount != amount", True),
        ("lower(name) = LOWER( name )", True),
        ("amount - amount > 3", True),
        ("name in ('a', name)", True),
        ("amount between amount and 9", True),
        ("amount > 7 and 1 = 1", False),
        ("lower(name) != name", False),
        ("amount * amount > 3", False),
    ],
)
def test_a_value_compared_with_itself_is_a_warning(source, rule, warned):
    assert codes(scan(source.tool(), 2, rule)) == ["compares_itself"] * warned


def test_a_receipt_gives_the_age_of_its_files_and_warns_past_the_contracts_limit(tmp_path):
    table, ids = saved(tmp_path, "id,amount\n1,5\n"), saved(tmp_path, "id\n1\n", "ids.csv")
    for path, days in ((table, 12.5), (ids, 2.5)):
        os.utime(path, (time.time() - days * 86_400,) * 2)
    tool = tool_of("table", [AMOUNT], path=table, id_column="id")
    receipt = scan(tool, {"file": ids}).receipt()
    assert {age["of"]: age["seconds"] // 86_400 for age in receipt["data_ages"]} == {
        "file": 12,
        "ids": 2,
    }
    assert receipt["next_safe_action"] == "none"
    [warning] = scan(tool, {"file": ids}, max_data_age_days=7).receipt()["warnings"]
    assert warning["code"] == "old_file"
    assert warning["message"].startswith(
        "The tool's file was 12 days old. The contract allows 7 days."
    )
    assert codes(scan(tool, {"file": ids}, max_data_age_days=13)) == []


def test_the_century_of_a_short_year_is_a_note(source):
    source.default = lambda call: {"born": "01/02/55"}
    tool = source.tool(fields=[{"name": "born", "type": "date", "format": "%d/%m/%y"}], label=None)
    [note] = scan(tool, 1, "born < today").receipt()["notes"]
    assert "00 to 68 were read as 2000 to 2068" in note


def test_a_sqlite_file_has_an_age(tmp_path):
    path = tmp_path / "shop.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE accounts AS SELECT 1 AS id, 5 AS amount")
    os.utime(path, (0, 0))
    tool = tool_of(
        "sql", [AMOUNT], url=f"sqlite:///{path}", query="SELECT * FROM accounts", id_column="id"
    )
    assert codes(scan(tool, 1, max_data_age_days=30)) == ["old_file"]
