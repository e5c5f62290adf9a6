"""Forms keep what was typed, ask before harm, and act once."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from scanledger.accounts.models import User
from scans.models import NamedSet, SavedContract
from tests.support.browser import PASSWORD, as_visitor, settled
from tests.support.scanning import register
from tests.support.servers import person


@pytest.fixture
def page(admin, source, visit):
    """A contract's form, filled in."""
    register(admin, source.tool())
    register(admin, source.tool(name="others", fields=[{"name": "name", "type": "text"}]))
    page = as_visitor(visit, person("writer", "operator", password=PASSWORD))
    page.goto("/new/contract/?tool=accounts")
    page.locator("#id_name").fill("Large")
    page.locator("#id_pasted").fill("1\n2")
    page.locator("#rule-editor select[name$=subject]").select_option("field:amount")
    page.locator("#rule-editor input[name*=value]").fill("10,000")
    expect(page.locator(".rule-check")).to_have_text(
        "A record matches when amount is more than 10,000."
    )
    page.locator("[name=fields][value=amount]").check()
    page.locator("[name='summary.totals']").check()
    page.get_by_label("Group by").select_option("amount")
    return page


def assert_saves_whole(page):
    settled(page)
    page.get_by_role("button", name="Save contract").click()
    expect(page.get_by_text("Saved as version 1.")).to_be_visible()
    saved = SavedContract.objects.get().current
    contract = saved.definition
    assert (contract.rule, contract.fields, saved.id_set.count) == ("amount > 10000", ["amount"], 2)
    assert (contract.summary.totals, contract.summary.group_by) == (["amount"], "amount")


def test_a_change_of_tool_loses_nothing(page):
    page.get_by_label("Tool", exact=True).select_option("others")
    expect(page.get_by_label("Rule", exact=True)).to_have_value("amount > 10000")
    expect(page.locator(".rule-check.error")).to_contain_text("amount")
    settled(page)
    page.get_by_label("Tool", exact=True).select_option("accounts")
    expect(page.locator("[name=fields][value=amount]")).to_be_checked()
    assert_saves_whole(page)


def test_going_back_after_a_preview_loses_nothing(page):
    page.get_by_role("button", name="Preview on a few IDs").click()
    expect(page.locator("#trial")).not_to_be_empty()
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Runs")
    with page.expect_response(lambda reply: reply.request.method == "POST"):
        page.go_back()
    expect(page.locator("#rule-editor input[name*=value]")).to_have_value("10,000")
    assert_saves_whole(page)


def test_a_session_that_has_ended_loses_nothing(page, violations):
    settled(page)
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    page.get_by_role("button", name="Save contract").click()
    expect(page.get_by_role("heading", name="You are signed out")).to_be_visible()
    assert violations(page) == []
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in, in a new tab").click()
    tab = opened.value
    tab.get_by_label("Username").fill("writer")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Overview")
    page.get_by_role("button", name="Back to the form").click()
    assert_saves_whole(page)


def test_text_with_a_space_at_its_end_gets_a_hint(page):
    page.locator("#rule-editor select[name$=subject]").select_option("field:name")
    settled(page)
    page.locator("#rule-editor input[name*=value]").fill("North ")
    expect(page.get_by_text("begins or ends with a space")).to_be_visible()


def test_a_form_that_is_sent_twice_makes_one_set(sign_in):
    page = sign_in("operator")
    page.goto("/new/id-set/")
    page.get_by_label("Or paste the list").fill("1\n2")
    page.locator("[data-after-upload]").click()
    page.locator("#id_name").fill("Twice")
    page.locator("[name=save]").dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text("Twice")
    assert NamedSet.objects.count() == 1


def test_switching_a_user_off_asks_first(sign_in, violations):
    leaver = person("leaver", "operator").person
    page = sign_in("admin")
    page.goto(leaver.get_absolute_url())
    page.get_by_role("button", name="Switch off").click()
    expect(page.get_by_role("dialog")).to_contain_text("Switch leaver off?")
    assert violations(page) == []
    page.get_by_role("button", name="Cancel").click()
    assert User.objects.get(pk=leaver.pk).is_active
    page.get_by_role("button", name="Switch off").click()
    page.get_by_role("dialog").get_by_role("button", name="Switch off").click()
    expect(page.get_by_text("This user is switched off.")).to_be_visible()
