from datetime import date

import pytest
from playwright.sync_api import expect

from tests.support.browser import review_and_run, write_rule
from tests.support.files import workbook

pytestmark = pytest.mark.usefixtures("workers")


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_a_spreadsheet_from_upload_to_receipt(sign_in):
    rows = [
        ["Supplier No", "Name", "Owed", "Due", "Bank"],
        *([(n, "000"), f"Supplier {n}", n * 400.5, date(2026, 1, n), "x"] for n in range(1, 6)),
    ]
    admin = sign_in("admin")
    admin.goto("/tools/")
    admin.get_by_role("link", name="Register a tool").click()
    admin.get_by_role("link", name="Spreadsheet or table").click()
    admin.get_by_label("File", exact=True).set_input_files(
        file("Suppliers.xlsx", workbook(Owed=[["Sample data"], [], *rows]))
    )
    expect(admin.get_by_label("ID column")).to_have_value("Supplier No")
    for name in ("name", "owed", "due"):
        admin.get_by_label(f"Allow {name}").check()
    admin.get_by_role("button", name="Register tool").click()
    expect(admin.get_by_text("suppliers_get_row is registered")).to_be_visible()

    page = sign_in("operator")
    page.goto("/tools/suppliers_get_row/")
    expect(page.get_by_text("bank")).to_have_count(0)
    page.get_by_role("link", name="New contract").click()
    page.locator("#id_name").fill("Large debts")
    write_rule(page, "owed > 1500 and due < date '2026-01-05'")
    review_and_run(page)
    expect(page.get_by_role("heading", name="1 of 5 matched")).to_be_visible()
    expect(page.get_by_role("button", name="004", exact=True).first).to_be_visible()

    page.goto("/new/id-set/")
    page.get_by_label("File").set_input_files(
        file("limits.csv", b"No;Limit\n001;100,5\n002;1.000\n001;100,50\n")
    )
    expect(page.get_by_text("2 IDs. 1 repeat dropped.")).to_be_visible()
    page.get_by_label("Limit (number)").check()
    expect(page.get_by_role("cell", name="1000")).to_be_visible()
    page.get_by_role("button", name="Save the set").click()
    page.get_by_role("link", name="New contract").click()
    page.locator("#id_name").fill("Over the limit")
    write_rule(page, "owed > input.limit")
    review_and_run(page)
    expect(page.get_by_role("heading", name="1 of 2 matched")).to_be_visible()


def test_the_forms_show_what_is_doubtful_in_a_file(sign_in):
    export = b"id;owner;amount;price\n1;NULL;12.500;4,95\n2;ops;950;12,50\n\n3;ops"
    page = sign_in("admin")
    page.goto("/new/tool/table/")
    page.get_by_label("File", exact=True).set_input_files(file("Export.csv", export))
    for words in (
        "Row 5 is the last",
        "values of amount have two readings",
        "The sample has NULL for owner",
    ):
        expect(page.get_by_text(words)).to_be_visible()
    owner = page.get_by_role("group", name="Field", exact=True).filter(
        has=page.get_by_label("Allow owner")
    )
    expect(owner.get_by_label("Texts that mean null")).to_have_value("NULL")
    page.get_by_label("Allow owner").check()
    page.get_by_role("button", name="Register tool").click()
    expect(page.get_by_text("export_get_row is registered")).to_be_visible()
    page.goto("/tools/export_get_row/edit/")
    expect(page.get_by_label("Texts that mean null")).to_have_value("NULL")

    page = sign_in("operator")
    page.goto("/new/id-set/")
    page.get_by_label("File").set_input_files(file("Export.csv", export))
    expect(page.get_by_text("The file may be cut short")).to_be_visible()
    expect(page.get_by_text("1 blank dropped")).to_be_visible()
    expect(page.get_by_label("owner (text, NULL is null)")).to_be_visible()
    page.get_by_role("button", name="Save the set").click()
    expect(page.get_by_role("heading", name="Export.csv")).to_be_visible()
    expect(page.get_by_text("The file may be cut short")).to_be_visible()
    expect(page.get_by_text("1 blank dropped")).to_be_visible()


def test_a_typed_token_outlasts_fetching_a_sample(sign_in, source):
    page = sign_in("admin")
    page.goto("/new/tool/http/")
    page.get_by_label("Address of one record").fill(source.url + "/accounts/{id}")
    expect(page.get_by_label("Token", exact=True)).to_be_hidden()
    page.get_by_label("Authentication").select_option("Bearer token")
    page.get_by_label("Token", exact=True).fill("a sample token")
    page.get_by_label("ID of a sample").fill("7")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Tick all").click()
    page.get_by_role("button", name="Register tool").click()
    page.get_by_label("ID to read").fill("8")
    page.get_by_role("button", name="Test").click()
    expect(page.get_by_text("Every field was read")).to_be_visible()
    assert [call.headers["Authorization"] for call in source.calls] == ["Bearer a sample token"] * 2
