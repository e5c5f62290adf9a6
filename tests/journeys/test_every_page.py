import pytest
from django.conf import settings
from django.db import connection
from playwright.sync_api import expect

from tests.support.browser import as_visitor


@pytest.mark.slow
def test_axe_finds_nothing_on_any_page(filled, visit, violations):
    """Each as the role that sees most of it, at the widths of a desktop and a phone."""
    order, found, count = ("signed out", "operator", "admin", "auditor"), [], 0
    pages = {name: as_visitor(visit, filled.people.get(name)) for name in order}
    reviewer = as_visitor(visit, filled.people["reviewer"])
    for route in filled.routes:
        page = next((pages[name] for name in order if name in route.allowed), None)
        if not page or route.method != "GET":
            continue
        if "<main" not in page.request.get(route.path).body().decode("latin-1"):
            continue
        is_for_reviewers = route.path.startswith("/approvals") and "reviewer" in route.allowed
        for one in [page, reviewer] if is_for_reviewers else [page]:
            one.goto(route.path)
            for width in (360, 1280):
                one.set_viewport_size({"width": width, "height": 720})
                found += violations(one)
        count += 1
    assert count > 55
    assert found == [], "\n".join(found)


def test_error_pages_say_what_to_do(filled, visit, violations):
    def shows(reply, status, words):
        assert (reply.status, violations(page)) == (status, [])
        expect(page.get_by_role("heading", level=1)).to_have_text(words)
        expect(page.get_by_role("link", name="Go to the overview")).to_be_visible()

    page = as_visitor(visit, filled.people["operator"])
    shows(page.goto("/users/"), 403, "You may not do that")
    shows(page.goto("/no/such/page/"), 404, "There is no such page")
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE scans_run RENAME TO broken")
        try:
            shows(page.goto("/runs/"), 500, "Something went wrong")
        finally:
            cursor.execute("ALTER TABLE broken RENAME TO scans_run")


def test_a_sign_in_that_ends_during_a_poll_leads_to_the_form_and_back(filled, visit):
    path = next(
        route.path
        for route in filled.routes
        if route.path.startswith("/runs/") and len(route.path) > 6
    )
    page = as_visitor(visit, filled.people["operator"])
    page.goto(f"{path}?list_q=kept")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    expect(page.locator("[name=next]")).to_have_value(f"{path}?list_q=kept")
