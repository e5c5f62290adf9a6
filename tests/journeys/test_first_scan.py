import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import review_and_run, write_rule
from tests.support.scanning import register
from tests.support.sources import Reply

pytestmark = pytest.mark.usefixtures("workers")


def test_an_administrator_registers_and_tests_a_tool(sign_in, source):
    page = sign_in("admin")
    page.get_by_role("link", name="registers a tool").click()
    page.get_by_role("link", name="Register a tool").click()
    page.get_by_role("link", name="HTTP API").click()
    page.locator("#id_name").fill("accounts")
    page.get_by_label("Address of one record").fill(source.url + "/accounts")
    page.get_by_text("More settings").click()
    for legend, name, value in [
        ("Headers", "X-Api-Key", "{secret.key}"),
        ("Secrets", "key", "sample-api-key"),
    ]:
        page.get_by_role("group", name=legend).get_by_label("Name").fill(name)
        page.get_by_role("group", name=legend).get_by_label("Value").fill(value)
    fields = page.get_by_role("group", name="Fields")
    fields.get_by_label("Name").fill("unwanted")
    for name, kind in [("name", "text"), ("amount", "number")]:
        page.get_by_role("button", name="Add another field").click()
        page.keyboard.type(name)
        fields.get_by_label("Type").last.select_option(kind)
    fields.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Register tool").click()

    expect(page.get_by_role("alert")).to_be_focused()
    page.get_by_role("link", name=re.compile("Neither the url nor the body holds")).click()
    expect(page.get_by_label("Address of one record")).to_be_focused()
    assert "sample-api-key" not in page.content()
    page.get_by_label("Address of one record").fill(source.url + "/accounts/{id}")
    page.get_by_role("button", name="Register tool").click()

    page.get_by_label("ID to read").fill("1234")
    page.get_by_role("button", name="Test").click()
    expect(page.locator("#trial")).to_contain_text(
        re.compile("Every field was read.*Account 1234.*1,234", re.DOTALL)
    )
    assert source.calls[0].headers["X-Api-Key"] == "sample-api-key"
    assert "not registered" not in page.content()


def test_an_operator_writes_a_contract_runs_it_and_reads_the_receipt(sign_in, source, admin):
    source.replies["2"] = Reply(status=403)
    register(admin, source.tool())
    register(admin, source.tool(name="other"))
    page = sign_in("operator", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="New contract").click()
    page.get_by_label("Name").first.fill("Large accounts")
    page.get_by_label("Tool", exact=True).select_option("accounts")
    page.get_by_label("IDs", exact=True).fill("\n".join(map(str, range(1, 41))))
    write_rule(page, "amont > 7")
    expect(page.locator("#rule-check")).to_contain_text(
        "there is no field amont. Did you mean amount?"
    )
    page.get_by_label("Rule", exact=True).fill("amount > 7")
    expect(page.locator("#rule-check")).to_contain_text(
        "A record matches when amount is more than 7."
    )
    for name in ("name", "amount"):
        page.get_by_role("group", name="Allowed fields").get_by_label(name).check()
    page.get_by_role("group", name="Add up").get_by_label("amount").check()
    review_and_run(page)

    expect(
        page.get_by_role("heading", name="33 of 40 matched. 1 could not be checked.")
    ).to_be_visible()
    expect(page.locator(".figures")).to_have_text("Sum of amount 792")
    expect(page.locator("#failed")).to_contain_text("Access denied")
    matches = page.locator("#matched")
    matches.get_by_role("link", name="Next").click()
    expect(matches).to_contain_text("26 to 33 of 33")
    matches.get_by_role("searchbox").press_sequentially("account 12")
    expect(matches.locator("tbody tr")).to_have_text(
        [re.compile(r"12\s+Account 12.*amount = 12", re.DOTALL)]
    )
    expect(page).to_have_url(re.compile("matched_q=account(%20|\\+)12"))
    matches.locator("summary", has_text="Columns").click()
    matches.get_by_label("Source ref").check()
    matches.get_by_role("button", name="Show these").click()
    matches.get_by_role("button", name="accounts/12@").click()
    expect(page.locator("#toast")).to_have_text("Copied")
    assert re.fullmatch("accounts/12@[0-9a-f]{16}", page.evaluate("navigator.clipboard.readText()"))

    del source.replies["2"]
    page.get_by_role("button", name="Retry 1 unchecked").click()
    expect(page.get_by_role("heading", name="33 of 40 matched.", exact=True)).to_be_visible()


def test_an_operator_watches_a_run_and_cancels_it_on_a_phone(sign_in, source, admin):
    source.slow_down(0.05)
    register(admin, source.tool(limits={"concurrency": 2}))
    page = sign_in("operator", viewport={"width": 375, "height": 700})
    page.goto("/new/contract/")
    page.get_by_label("Name").first.fill("Slow")
    page.get_by_label("A range").check()
    page.get_by_label("First ID").fill("1")
    page.get_by_label("Last ID").fill("10,000")
    write_rule(page, "amount < 0")
    review_and_run(page)
    expect(
        page.get_by_role("heading", name=re.compile(r"Scanned [1-9]\d* of 10,000"))
    ).to_be_visible()
    expect(page.locator(".figures")).to_contain_text(
        re.compile(r"\d+ a second.*About \d", re.DOTALL)
    )
    page.get_by_role("button", name="Cancel the run").click()
    expect(page.locator(".verdict.incomplete")).to_contain_text(
        re.compile("were not scanned.*It was cancelled", re.DOTALL)
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 375
