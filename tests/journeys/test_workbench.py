"""A week's work on the demo, as docs/how-to/work-on-findings.md has it."""

import csv
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from scanledger.local.processes import free_port
from tests.support.browser import settled
from tests.support.commands import started
from tests.support.servers import eventually, reachable_folder

PHONE = {"width": 360, "height": 700}


@pytest.fixture
def demo(chromium):
    with reachable_folder() as home:
        port = free_port()
        with started(home, "demo", "--port", port) as (process, _, greeting):
            passwords = dict(re.findall(r"^  (\w+) +(\w{12})$", greeting, re.MULTILINE))

            def sign_in(name):
                page = chromium.new_page(base_url=f"http://127.0.0.1:{port}")
                page.goto("/")
                page.get_by_label("Username").fill(name)
                page.get_by_label("Password").fill(passwords[name])
                page.keyboard.press("Enter")
                expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
                return page

            receiver = re.search(r"can be seen at (\S+)", greeting)[1]
            yield sign_in, home / "demo/sources/receivables.csv", receiver
            process.terminate()
            process.wait(60)


@pytest.mark.slow
def test_a_weeks_work(demo, violations):
    sign_in, file, receiver = demo
    found = []

    def look(page):
        settled(page)
        desktop = page.viewport_size
        for size in (PHONE, desktop):
            page.set_viewport_size(size)
            found.extend(violations(page))

    with file.open() as stream:
        unpaid = [row for row in csv.DictReader(stream) if row["status"] == "unpaid"]
    largest = sorted(unpaid, key=lambda row: Decimal(row["amount"]), reverse=True)[:20]
    ids = [row["invoice"] for row in largest]

    page = sign_in("operator")
    expect(page.locator("#to-do")).to_contain_text("Your findings that are overdue 2")
    look(page)
    page.locator("#live").get_by_role("link", name="Unpaid invoices").first.click()
    expect(page.locator(".verdict h2")).to_have_text("6,514 of 10,000 matched.")
    matches = page.locator("#matched")
    matches.get_by_role("link", name="amount", exact=True).click()
    expect(matches.locator("[aria-sort=descending]")).to_have_text("amount")
    matches.get_by_label(f"Tick {ids[0]}").check()
    matches.get_by_role("link", name="Next").click()
    expect(matches).to_contain_text("26 to 50")
    matches.locator("tbody [type=checkbox]").first.check()
    expect(matches.locator(".bulk")).to_contain_text("2 ticked")
    matches.get_by_role("button", name="Assign or accept").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.go_back()
    page.locator("#matched-filter").click()
    look(page)
    matches.get_by_label("Rows to keep").fill("20")
    matches.get_by_role("button", name="Keep only those").click()
    expect(matches.locator("td.id")).to_have_text(ids)
    table = page.url
    page.reload()
    expect(matches.locator("td.id")).to_have_text(ids)

    matches.get_by_role("button", name="Assign or accept").click()
    next_week = str(datetime.now(UTC).date() + timedelta(7))
    page.get_by_label("Assignee", exact=True).select_option("reviewer")
    page.get_by_label("Due", exact=True).fill(next_week)
    look(page)
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("Updated 20 findings.")).to_be_visible()

    page.get_by_role("link", name=ids[1]).click()
    page.get_by_label("Reason").fill("They pay in parts.")
    page.get_by_label("Through this day").fill(next_week)
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.get_by_text("Accepted the risk of 1 finding.")).to_be_visible()
    look(page)

    page.goto(table)
    matches.get_by_role("button", name="Propose for these").click()
    page.get_by_role("link", name="mail_owner").click()
    page.get_by_label("Reason").fill("The 20 largest.")
    page.get_by_label("Messages", exact=True).select_option(label="One for each owner")
    page.get_by_label("The line of an item").fill("{id}: {values.amount}")
    page.get_by_label("Text").fill("Please chase these:\n{items}")
    page.get_by_role("button", name="Preview the payloads").click()
    del largest[1]  # Its risk is accepted.
    owners = {row["owner"] for row in largest}
    expect(page.locator("#messages")).to_contain_text("Please chase these")
    expect(page.locator("#tally")).to_contain_text(f"19 ticked. They make {len(owners)} messages.")
    look(page)
    page.get_by_role("button", name="Submit for review").click()
    expect(page.get_by_text("Waiting for 1 approval.")).to_be_visible()

    reviewer = sign_in("reviewer")
    expect(reviewer.locator("#to-do")).to_contain_text("Your findings 22")
    reviewer.locator("#reviews").get_by_role("link", name="mail_owner").click()
    reviewer.locator("#items summary", has_text="item").first.click()
    look(reviewer)
    reviewer.get_by_label("Comment").fill("Agreed.")
    reviewer.get_by_role("button", name=f"Approve {len(owners)} messages").click()
    expect(reviewer.get_by_text("Sent 19 of 19.")).to_be_visible()

    def mails():
        with urlopen(receiver) as reply:
            return re.findall(
                r"Mail to (\S+-team@example.com)</h2><pre>([^<]*)", reply.read().decode()
            )

    eventually(lambda: len(mails()) == len(owners))
    for owner, text in mails():
        theirs = [f"{row['invoice']}: {row['amount']}" for row in largest if row["owner"] == owner]
        assert re.findall(r"INV-\d+: [\d.]+", text) == sorted(theirs)

    file.write_text(re.sub(f"({ids[0]},.*,)unpaid", r"\1paid", file.read_text()))
    page.goto(table)
    page.get_by_role("button", name="Run again").click()
    expect(page.get_by_text("0 new, 6,513 still matching, 1 resolved")).to_be_visible()
    page.goto(f"/findings/?list_state=resolved&list_q={ids[0]}")
    page.get_by_role("link", name=ids[0]).click()
    expect(page.locator("#history")).to_contain_text("no longer matching, and so resolved")
    expect(page.get_by_role("link", name="mail_owner")).to_be_visible()
    look(page)
    assert found == [], "\n".join(found)
