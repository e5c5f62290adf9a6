from datetime import UTC, datetime, timedelta

import pytest
from django.db.models.functions import Now
from playwright.sync_api import expect

from scans.models import SavedContract, Schedule
from tests.support.browser import review_and_run, settled, write_rule
from tests.support.scanning import register
from tests.support.servers import eventually

pytestmark = pytest.mark.usefixtures("workers")

INVOICE = [{"name": "due", "type": "date"}, {"name": "paid", "type": "date", "nullable": True}]
FIELDS = [
    {"name": "invoices", "type": "list", "fields": INVOICE},
    {"name": "expenses", "type": "list", "fields": [{"name": "amount", "type": "number"}]},
]
EXPECTED = {
    "A clear match": "Matched",
    "A clear non-match": "Not matched",
    "A missing field": "Failed",
    "A malformed response": "Failed",
    "Exactly on the threshold": "Not matched",
}


@pytest.fixture
def page(sign_in, source, admin):
    def record(call):
        paid = None if call.item_id == "2" else "2020-02-01"
        return {
            "invoices": [{"due": "2020-01-01", "paid": paid}],
            "expenses": [{"amount": 60}, {"amount": 50}],
        }

    source.default = record
    register(admin, source.tool(fields=FIELDS, label=None))
    page = sign_in("operator")
    page.goto("/new/contract/")
    page.locator("#id_name").fill("Built")
    return page


def choose(page, label, words):
    with page.expect_response(page.url):
        page.get_by_label(label, exact=True).last.select_option(label=words)
    settled(page)


def confirm_the_examples(page):
    page.get_by_role("link", name="Examples", exact=True).click()
    for name, outcome in EXPECTED.items():
        page.get_by_role("region", name=name).get_by_label(outcome, exact=True).check()
    page.get_by_role("button", name="Confirm the examples").click()
    expect(page.get_by_text("Every kind of example is confirmed")).to_be_visible()


def test_any_unpaid_invoice_more_than_30_days_overdue_on_a_schedule(page):
    page.get_by_label("IDs", exact=True).fill("1\n2\n3")
    choose(page, "Field", "at least one of the invoices")
    choose(page, "Field", "paid")
    choose(page, "Comparison", "has no value")
    page.get_by_role("button", name="Add a condition on invoices").click()
    expect(page.get_by_label("Field", exact=True).nth(2)).to_be_focused()
    choose(page, "Field", "due")
    page.get_by_label("How many", exact=True).fill("30")
    expect(page.locator("#rule-check")).to_contain_text(
        "paid has no value and due is more than 30 days ago"
    )
    page.get_by_role("button", name="Preview on a few IDs").click()
    expect(page.locator("#trial summary")).to_have_text(
        ["1 Not matched", "2 Matched", "3 Not matched"]
    )
    page.get_by_role("button", name="Save contract").click()

    page.get_by_role("link", name="Schedule").click()
    expect(page.get_by_text("It cannot run on a schedule yet")).to_be_visible()
    assert (
        SavedContract.objects.get().current.definition.rule
        == "any(invoices where paid is null and due < today - 30 days)"
    )
    confirm_the_examples(page)
    page.get_by_role("link", name="Schedule", exact=True).click()
    page.get_by_label("Every week").check()
    page.get_by_label("On", exact=True).select_option("Friday")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    expect(page.locator("#outlook li")).to_contain_text(["07:00 JST"] * 5)
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.get_by_role("heading", name="At 07:00 on Friday, Asia/Tokyo")).to_be_visible()

    Schedule.objects.update(due_at=Now())
    eventually(lambda: Schedule.objects.filter(ticks__followed_up=True).exists())
    page.get_by_label("This contract").get_by_role("link", name="Findings").click()
    page.locator("tbody").get_by_role("link", name="2", exact=True).click()
    page.get_by_label("Reason").fill("On a payment plan.")
    page.get_by_label("Through this day").fill(str(datetime.now(UTC).date() + timedelta(7)))
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.get_by_text("Accepted the risk of 1 finding.")).to_be_visible()


def test_expenses_sum_to_more_than_the_persons_limit(page):
    page.get_by_label("IDs", exact=True).fill("1,100\n2,110\n3,500")
    page.get_by_text("Values that come with each ID").first.click()
    inputs = page.get_by_role("group", name="Inputs")
    inputs.get_by_label("Name").fill("limit")
    inputs.get_by_label("Name").blur()
    inputs.get_by_label("Type").select_option("number")
    expect(page.locator("#summary")).to_contain_text("input.limit, from the largest")
    settled(page)
    choose(page, "Field", "the sum of amount in expenses")
    choose(page, "Compared with", "input.limit")
    expect(page.locator("#rule-check")).to_contain_text(
        "the sum of amount in expenses is more than its own limit"
    )
    review_and_run(page)
    expect(page.get_by_role("heading", name="1 of 3 matched")).to_be_visible()
    expect(page.locator("#near tbody tr")).to_contain_text(["110", "390"])
    page.get_by_role("link", name="Open the contract").click()
    confirm_the_examples(page)


def test_a_slow_network_and_going_back_lose_nothing(page):
    page.get_by_label("IDs", exact=True).fill("1")
    write_rule(page, "count(invoices) > 1 and count(invoices) > 2 and count(expenses) > 3")
    page.get_by_role("button", name="Builder").click()
    expect(page.get_by_label("Value", exact=True)).to_have_count(3)
    held = []
    page.route(page.url, lambda route: held.append(route))
    for number in (0, 1):
        page.get_by_role("button", name="Remove this condition").nth(number).click()
    page.get_by_label("Comparison").last.select_option("<")
    page.get_by_label("Value", exact=True).last.fill("30")
    page.get_by_role("button", name="Save contract").click()
    expect(page.locator("#toast")).to_contain_text("still being drawn")
    held[-1].continue_()
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#rule-check pre")).to_have_text("count(expenses) < 30")

    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()
    page.go_back()
    expect(page.locator("#rule-check pre")).to_have_text("count(expenses) < 30")
    settled(page)
    page.get_by_role("button", name="Save contract").click()
    expect(page.get_by_text("Saved as version 1")).to_be_visible()
    assert SavedContract.objects.get().current.definition.rule == "count(expenses) < 30"
