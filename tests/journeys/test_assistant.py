import pytest
from playwright.sync_api import expect

from scanledger.accounts.models import Token
from scanledger.local import services
from scans.models import SavedContract
from tests.support.model import KEY, says, use
from tests.support.scanning import register
from tests.support.servers import running
from tests.support.sources import Reply
from tests.support.talking import scan, submits

pytestmark = pytest.mark.usefixtures("workers")


def test_from_turning_it_on_to_a_contract_in_the_builder(sign_in, processes, model, source, admin):
    register(admin, source.tool())
    source.slow_down(2)
    source.replies["2"] = Reply(status=403)
    model.begin(
        says(use("ask_user", question="Above which amount?")),
        says(scan()),
        submits("3 accounts match."),
    )
    page = sign_in("both", "admin", "operator")
    page.get_by_role("link", name="Agents").click()
    page.get_by_role("link", name="Give it a key and a model").click()
    page.get_by_label("API key").fill(KEY)
    page.get_by_label("Model", exact=True).fill("sample-model")
    page.get_by_label("accounts").check()
    page.get_by_role("button", name="Turn the assistant on").click()

    with running(processes, services.worker("assistant", 2)):
        page.get_by_label("Your question").fill("Which accounts are large?")
        page.get_by_role("button", name="Ask").click()
        expect(page.get_by_text("Above which amount?")).to_be_visible()
        page.get_by_label("Your reply").fill("Above 7")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".step:has(.running) .rule")).to_have_text("amount > 7")
        expect(
            page.get_by_role("heading", name="3 of 10 matched. 1 could not be checked.")
        ).to_be_visible()
    expect(page.get_by_text("3 accounts match.")).to_be_visible()
    page.get_by_role("button", name="Save and open in the builder").click()
    expect(page.get_by_text("amount is more than 7")).to_be_visible()
    assert SavedContract.objects.get(listed=True).name == "Large accounts"


def test_the_settings_for_a_client_hold_a_new_narrowed_token(sign_in, web, source, admin):
    register(admin, source.tool())
    page = sign_in("operator")
    page.goto("/agents/")
    page.get_by_label("Name of a new token").fill("My editor")
    page.get_by_label("It may only read").check()
    page.get_by_label("accounts").check()
    page.get_by_role("button", name="Make a token").click()
    token = page.get_by_role("status").get_by_role("button").inner_text()
    expect(page.get_by_text("claude mcp add")).to_contain_text(
        f"{web}/mcp --header 'Authorization: Bearer {token}'"
    )
    assert Token.objects.get().narrowing == (True, ["accounts"], [])
