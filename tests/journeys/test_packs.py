"""A month end in Chromium: install a pack, run it, sign it off, and print its report."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import as_visitor
from tests.support.packs import write
from tests.support.scanning import register

pytestmark = pytest.mark.usefixtures("workers")

PAYMENTS = """id,supplier,amount,paid
1,S1,420.50,2026-03-02
2,S1,420.50,2026-03-04
3,S2,99.10,2026-03-03
"""
TYPES = {"supplier": "text", "amount": "number", "paid": "date"}


@pytest.fixture
def tables(admin, processes):
    for name, content, types in (
        ("payments", PAYMENTS, TYPES),
        ("suppliers", "id,name\nS1,One\nS2,Two\n", {"name": "text"}),
    ):
        path = processes.home.path / f"journey-{name}.csv"
        path.write_text(content)
        fields = [{"name": key, "type": kind} for key, kind in types.items()]
        config = {"path": str(path), "id_column": "id"}
        register(admin, {"name": name, "kind": "table", "config": config, "fields": fields})


def test_from_a_starter_pack_to_a_signed_report(tables, operator, reviewer, visit, violations):
    page = as_visitor(visit, operator)
    page.goto("/packs/")
    page.get_by_role("link", name="Install Accounts payable").click()
    page.get_by_label("Tool for the payments").select_option("payments")
    expect(page.get_by_label("IDs of payments")).to_be_visible()
    page.get_by_label("Tool for the list of suppliers").select_option("suppliers")
    page.get_by_label("Supplier of a payment").select_option("supplier")
    page.get_by_label("Same field in the list").select_option(label="the ID")
    page.get_by_label("Amount").select_option("amount")
    page.get_by_label("Date of payment").select_option("paid")
    page.get_by_role("button", name="Install the pack").click()
    expect(page.get_by_text("The pack and its 4 contracts are saved.")).to_be_visible()

    page.get_by_role("button", name="Run").click()
    expect(page.get_by_label("limit")).to_have_value("10000")
    page.get_by_role("button", name="Run it").click()
    expect(page.get_by_role("heading", name="3 clean, 1 with matches")).to_be_visible()
    expect(page.get_by_text("No reviewer has signed it off.")).to_be_visible()

    signer = as_visitor(visit, reviewer)
    signer.goto(page.url)
    signer.get_by_label("Comment").fill("The repeat is being recovered.")
    signer.get_by_role("button", name="Sign this run off").click()
    signer.get_by_text("Report", exact=True).click()
    signer.get_by_role("link", name="Open it, to read or print").click()
    expect(signer.get_by_text("The repeat is being recovered.")).to_be_visible()
    expect(signer.locator(".verdict.main")).to_have_css("border-left-width", "5px")
    assert violations(signer) == []
    assert signer.pdf().startswith(b"%PDF")


def test_the_form_asks_for_the_values_of_the_ticked_contracts(source, admin, operator, visit):
    register(admin, source.tool())
    limit = [{"name": "limit", "type": "number"}]
    write(operator, "Large", 10, "amount > param.limit", parameters=limit)
    page = as_visitor(visit, operator)
    page.goto("/new/pack/")
    page.get_by_label("Name").fill("Month end")
    page.get_by_label("Large").check()
    page.get_by_label("limit").fill("many")
    page.get_by_role("button", name="Save the pack").click()
    expect(page.get_by_role("alert")).to_contain_text("limit")
    page.get_by_label("limit").fill("10")
    page.get_by_role("button", name="Save the pack").click()
    expect(page.get_by_text("limit = 10")).to_be_visible()
