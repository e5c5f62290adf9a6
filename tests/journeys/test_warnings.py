from playwright.sync_api import expect

from tests.support.browser import review_and_run, write_rule
from tests.support.scanning import register
from tests.support.servers import person


def test_a_warning_is_read_settled_and_unsettled(workers, sign_in, source):
    gone = {"name": "gone", "type": "boolean", "optional": True}
    register(person("admin"), source.tool(fields=[gone], label=None))
    page = sign_in("operator", "operator")
    page.goto("/new/contract/")
    page.get_by_role("textbox", name="Name").fill("Closed accounts")
    page.get_by_label("IDs", exact=True).fill("1\n2\n3")
    write_rule(page, "coalesce(gone, false)")
    review_and_run(page)
    expect(
        page.get_by_role("heading", name="None found in 3 of 3. It has a warning")
    ).to_be_visible()
    expect(page.locator("#warnings")).to_contain_text("No record that was read had the field gone")

    page.get_by_role("button", name="This is normal for this contract").click()
    expect(page.locator("#warnings")).to_contain_text("The contract now expects this")
    page.get_by_role("button", name="Run version 2").click()
    expect(page.locator(".verdict.clean")).to_contain_text("Expected by the contract")

    page.get_by_role("link", name="Open the contract").click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("No record had any of the fields").uncheck()
    page.get_by_role("button", name="Save and run").click()
    expect(page.locator("#warnings")).to_be_visible()
