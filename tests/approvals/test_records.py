import sqlite3
from contextlib import closing

import pytest

from receipts.models import LedgerEntry
from tests.support.pages import text_of
from tests.support.scanning import register, start, worked
from tests.support.servers import person, signed_in
from tests.support.sources import Reply, account


def fetch(actor, receipt, position=0):
    return signed_in(actor).post(f"{receipt.get_absolute_url()}items/{position}/live/")


def test_a_reviewer_sees_every_registered_field_and_what_changed(source, scan_now, reviewer):
    receipt = scan_now(["8"], fields=["amount"])
    assert "Nothing that the scan stored has changed" in text_of(fetch(reviewer, receipt))
    source.replies["8"] = account("8") | {"amount": 3}
    page = text_of(fetch(reviewer, receipt))
    assert "1 field has changed since the scan. Its outcome would now be different." in page
    assert "name not stored Account 8 amount Changed 8 3" in page
    assert "not registered" not in page
    entries = LedgerEntry.objects.filter(action="record.fetched")
    assert [(entry.actor, entry.detail["item_id"]) for entry in entries] == [("reviewer", "8")] * 2


def test_a_record_that_cannot_be_read_does_not_look_unchanged(source, receipt, reviewer):
    source.replies["1"] = Reply(status=500)
    assert "It could not be read." in text_of(fetch(reviewer, receipt))


def test_only_a_reviewer_and_only_an_id_of_the_receipt(source, receipt, reviewer):
    source.calls.clear()
    assert fetch(person("all-but", "admin", "operator", "auditor"), receipt).status_code == 403
    assert fetch(reviewer, receipt, 10).status_code == 404
    assert signed_in(reviewer).get(f"{receipt.get_absolute_url()}items/0/live/").status_code == 302
    assert not source.calls


@pytest.mark.parametrize(
    "body", [rb'{"data": {"amount": 9}, "extra": "sample\/api-key"}', b"<p>extra sample/api-key"]
)
def test_the_whole_reply_where_that_is_allowed_with_secrets_masked(
    source, admin, operator, reviewer, body
):
    config = {"record_path": "data", "headers": {"X-Api-Key": "{secret.key}"}}
    register(
        admin, source.tool(config, secrets={"key": "sample/api-key"}, reviewers_see_reply=True)
    )
    source.replies["1"] = Reply(body)
    page = fetch(reviewer, worked(start(operator, 1))).text
    assert ("extra" in page, "[secret]" in page, "api-key" in page) == (True, True, False)


def test_the_whole_row_of_a_database(source, admin, operator, reviewer, processes):
    file = processes.home.path / "whole.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            "CREATE TABLE t (id, name, amount, extra); "
            "INSERT INTO t VALUES (1, 'n', 9, 'unregistered')"
        )
    config = {"url": f"sqlite:///{file}", "query": "SELECT * FROM t", "id_column": "id"}
    register(admin, source.tool(reviewers_see_reply=True) | {"kind": "sql", "config": config})
    page = text_of(fetch(reviewer, worked(start(operator, 1))))
    assert (
        '"extra": "unregistered"' in page,
        "Nothing that the scan stored has changed" in page,
    ) == (True, True)
