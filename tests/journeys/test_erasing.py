"""Erasing a person and setting a period in Chromium, with real workers doing the erasing."""

import json

import pytest
from playwright.sync_api import expect

from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from tests.support.browser import as_visitor
from tests.support.commands import command
from tests.support.erasing import erased_ids
from tests.support.scanning import receipt_of, register, start
from tests.support.servers import eventually

pytestmark = pytest.mark.usefixtures("workers")


@pytest.fixture
def named(source, admin, operator):
    source.replies["9"] = {"name": "Ada Quill", "amount": 9}
    register(admin, source.tool())
    return receipt_of(start(operator, fields=["name", "amount"]))


def test_from_a_search_to_an_erased_item_by_way_of_a_hold(
    named, admin, reviewer, visit, violations
):
    page = as_visitor(visit, admin)
    page.goto(named.get_absolute_url())
    page.get_by_role("link", name="Legal hold").click()
    page.get_by_label("Reason").fill("Case 12")
    page.get_by_role("button", name="Place the hold").click()

    page.get_by_role("link", name="Find a person").click()
    page.get_by_label("Values").fill("ada quill")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_text("1 record, in 1 place")).to_be_visible()
    expect(page.get_by_text("accounts 9")).to_be_visible()
    assert violations(page) == []
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export as CSV").click()
    assert "Ada Quill" in saved.value.path().read_text()
    page.get_by_label("Reason").fill("Ticket 4711")
    page.get_by_role("button", name="Ask for erasure").click()
    expect(page.get_by_text("It waits for a reviewer other than admin.")).to_be_visible()

    second = as_visitor(visit, reviewer)
    second.goto(page.url)
    second.get_by_role("button", name="Approve").click()
    expect(second.get_by_text("1 is kept.")).to_be_visible(timeout=60_000)
    expect(second.get_by_text("admin placed a legal hold on the receipt.")).to_be_visible()
    assert (violations(second), erased_ids(named)) == ([], [])

    page.goto("/holds/")
    page.get_by_role("button", name="Release").click()
    page.get_by_role("dialog").get_by_role("button", name="Release").click()
    eventually(lambda: erased_ids(named) == ["9"], 60)
    page.goto(named.get_absolute_url())
    expect(page.get_by_role("row", name="Erased on")).to_have_count(2)
    expect(page.get_by_text("Quill")).to_have_count(0)


def test_a_period_that_is_set_in_the_tools_form_is_applied_in_the_background(named, admin, visit):
    page = as_visitor(visit, admin)
    page.goto("/tools/accounts/edit/")
    page.get_by_label("Days to keep the values of non-matches").fill("0")
    page.get_by_role("button", name="Save tool").click()
    expect(page.get_by_text("the values of 7 non-matches in 1 receipt")).to_be_visible()
    page.get_by_label("Save it all the same").check()
    page.get_by_role("button", name="Save tool").click()
    eventually(lambda: len(erased_ids(named)) == 7, 60)


def test_the_command_searches_and_asks(named, admin, web, tmp_path):
    def erase(*words):
        token = tokens.issue(COMMAND, admin.person, words[-1])
        return command(tmp_path, "erase", *words, SCANLEDGER_URL=web, SCANLEDGER_TOKEN=token)

    found = json.loads(erase("--value", "Quill", "--search").stdout)
    assert found["theirs"] == [{"tool": "accounts", "item_id": "9"}]
    asked = erase("--tool", "accounts", "--id", "9", "--reason", "Ticket 4711")
    assert json.loads(asked.stdout)["state"] == "pending"
    assert "Nothing is erased until a reviewer approves" in asked.stderr
    refused = erase("--id", "77", "--reason", "Ticket 4712")
    assert (refused.returncode, "would touch 0 records" in refused.stderr) == (2, True)
