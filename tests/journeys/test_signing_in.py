"""Invitations, single sign-on against a real provider, and authenticator codes.

They run on a web server that is set up for them.
"""

import base64
import os
import re
import shutil
import subprocess
import time
from dataclasses import replace

import pytest
from allauth.mfa.models import Authenticator
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings
from playwright.sync_api import expect

from scanbase.actors import COMMAND
from scanledger.accounts import tokens, totp, users
from scanledger.accounts.models import User
from scanledger.local.processes import free_port
from tests.support.browser import PASSWORD
from tests.support.peers import NODE_PROJECT
from tests.support.servers import eventually, is_healthy, running, stop_left_running, web_server


@pytest.fixture(scope="module")
def web(servers, processes, node_modules):
    script = shutil.copy(NODE_PROJECT / "provider.mjs", node_modules.parent)
    port = free_port()
    command = ["node", script, str(port), settings.SITE_URL]
    given = {
        "SCANLEDGER_OIDC_ISSUER": f"http://localhost:{port}",
        "SCANLEDGER_OIDC_CLIENT_ID": "scanledger",
        "SCANLEDGER_OIDC_CLIENT_SECRET": "a sample secret",
        "SCANLEDGER_TOTP_ROLES": "reviewer",
    }
    server = replace(web_server(), options={"env": os.environ | given})
    stop_left_running(processes, server)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider,
        running(processes, server),
    ):
        try:
            assert any("listening" in line for line in provider.stdout)
            eventually(is_healthy)
            yield settings.SITE_URL
        finally:
            provider.kill()


def with_password(page, name):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def through_the_provider(page, subject, path="/"):
    page.route(
        re.compile(r"^https://"), lambda route: route.abort()
    )  # Its sample pages ask for a font.
    page.goto(path)
    page.get_by_role("link", name="Use single sign-on").click()
    page.locator("[name=login]").fill(subject)
    page.locator("[name=password]").fill("anything")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    return page


def heading(page):
    return expect(page.get_by_role("heading", level=1))


def code_for(key, steps_ahead=0):
    return (
        TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time() + 30 * steps_ahead).decode()
    )


def enter_code(page, key, steps_ahead=0):
    code = code_for(key, steps_ahead)
    page.get_by_label("Code", exact=True).fill(code)
    page.keyboard.press("Enter")
    return code


def test_an_administrator_adds_someone_who_chooses_a_password_and_is_later_switched_off(
    sign_in, visit
):
    admin = sign_in("admin")
    admin.get_by_role("link", name="Admin", exact=True).click()
    admin.get_by_role("link", name="Groups").click()
    admin.get_by_label("Name of a new group").fill("Finance")
    admin.get_by_role("button", name="Add group").click()
    admin.goto("/users/")
    admin.get_by_role("link", name="Add a user").click()
    admin.get_by_label("Username").fill("newcomer")
    admin.get_by_label("Operator").check()
    admin.get_by_label("Finance").check()
    admin.get_by_role("button", name="Add user").click()
    admin.get_by_role("button", name="Make a password link").click()
    link = admin.get_by_role("button", name="/welcome/").inner_text()

    page = visit()
    page.goto(link)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Set password").click()
    with_password(page, "newcomer")
    heading(page).to_have_text("Overview")
    late = visit()
    late.goto(link)
    heading(late).to_have_text("This link no longer works")
    assert [group.name for group in User.objects.get(username="newcomer").groups.all()] == [
        "Finance"
    ]

    admin.get_by_role("button", name="Switch off").click()
    admin.get_by_role("dialog").get_by_role("button", name="Switch off").click()
    expect(admin.get_by_text("This user is switched off")).to_be_visible()
    page.reload()
    heading(page).to_have_text("Sign in")


def test_the_provider_signs_in_only_those_whom_an_administrator_has_named(site, visit):
    stranger = through_the_provider(visit(), "verified-1")
    heading(stranger).to_have_text("You are not signed in")
    expect(stranger.get_by_text("No user here signs in as staff@example.com")).to_be_visible()
    user = users.save_user(COMMAND, "staff", ["operator"], sso_identity="Staff@example.com")
    expect(
        through_the_provider(visit(), "unverified").get_by_text("signs in as unverified")
    ).to_be_visible()

    tokens.issue(COMMAND, user, "Made before they came")
    page = through_the_provider(visit(), "verified-1", "/runs/")
    heading(page).to_have_text("Runs")
    assert not tokens.live(user).exists()
    assert page.goto("/account/password/").status == 403
    assert page.goto("/sign-in/sso/callback/?code=forged&state=forged").status == 401
    users.save_user(COMMAND, "staff", ["reviewer"], sso_identity="subject-2")
    heading(through_the_provider(visit(), "subject-2")).to_have_text("Set up an authenticator app")
    users.set_active(COMMAND, user, False)
    heading(through_the_provider(visit(), "subject-2")).to_have_text("This account is switched off")
    assert User.objects.count() == 1


def test_a_reviewer_can_do_nothing_without_a_code(site, visit):
    user = users.save_user(COMMAND, "reviewer", ["reviewer"], PASSWORD)
    page, elsewhere, later = visit(), visit(), visit()
    for one in (page, elsewhere):
        one.goto("/approvals/")
        with_password(one, "reviewer")
        heading(one).to_have_text("Set up an authenticator app")
    key = page.locator("[data-copy]").inner_text()
    enter_code(page, key, steps_ahead=10)
    expect(page.get_by_role("alert")).to_contain_text("Incorrect code")
    enter_code(page, key)
    heading(page).to_have_text("Approvals")
    assert key not in str(Authenticator.objects.get().data)
    page.goto("/account/codes/remove/")
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot")

    elsewhere.goto("/approvals/")
    heading(elsewhere).to_have_text("Enter your code")
    used = enter_code(elsewhere, key, steps_ahead=1)
    heading(elsewhere).to_have_text("Approvals")
    later.goto("/approvals/")
    with_password(later, "reviewer")
    later.get_by_label("Code", exact=True).fill(used)
    later.keyboard.press("Enter")
    expect(later.get_by_role("alert")).to_contain_text("Incorrect code")
    enter_code(later, key, steps_ahead=int(code_for(key) == used))
    heading(later).to_have_text("Approvals")

    totp.reset(COMMAND, user)
    later.reload()
    heading(later).to_have_text("Set up an authenticator app")
