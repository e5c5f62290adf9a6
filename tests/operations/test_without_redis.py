from contextlib import contextmanager

import pytest
from allauth.mfa.totp.internal.auth import TOTP
from django.db import transaction
from django.test import Client

from receipts import ledger
from scanbase.actors import COMMAND
from scanledger.followups.models import DailyMail
from tests.support.servers import eventually, person, signed_in

PASSWORD = "a long and unusual password"

pytestmark = pytest.mark.usefixtures("site", "quick_passwords")


@contextmanager
def without_redis(processes):
    server = processes.children["Redis"]
    processes.stop(server.name)
    try:
        yield
    finally:
        processes.start(server)
        eventually(lambda: Client().get("/healthz").status_code == 200)


def assert_names_redis(reply):
    assert (reply.status_code, reply["Retry-After"]) == (503, "5")
    assert "Redis does not answer." in reply.text


def test_signing_in_says_what_is_down_and_checks_no_password(processes):
    person("operator", password=PASSWORD)
    client = Client(raise_request_exception=False)

    def sign_in(password):
        return client.post("/sign-in/", {"login": "operator", "password": password})

    with without_redis(processes):
        assert client.get("/sign-in/").status_code == 200
        right = sign_in(PASSWORD)
        assert_names_redis(right)
        assert sign_in("wrong").text == right.text
        assert client.get("/").status_code == 302
    assert sign_in(PASSWORD).status_code == 302


def test_no_code_and_no_old_password_is_checked_either(processes):
    coded = person("coded", "operator", password=PASSWORD).person
    with transaction.atomic():
        TOTP.activate(coded, "A" * 32)
        ledger.append(COMMAND, "user.totp_set_up", coded.subject)
    halfway = Client(raise_request_exception=False)
    halfway.post("/sign-in/", {"login": "coded", "password": PASSWORD})
    client = signed_in(person("operator", password=PASSWORD))
    client.raise_request_exception = False
    change = {"oldpassword": PASSWORD, "password1": PASSWORD * 2, "password2": PASSWORD * 2}
    with without_redis(processes):
        assert_names_redis(halfway.post("/sign-in/code/", {"code": "123456"}))
        assert_names_redis(client.post("/account/confirm/", {"password": PASSWORD}))
        assert_names_redis(client.post("/account/password/", change))


def test_someone_who_is_signed_in_goes_on_working(processes):
    client = signed_in(person("admin", "admin", "operator", email="admin@example.com"))
    with without_redis(processes):
        assert "Redis does not answer" in client.get("/").text
        reply = client.post("/daily-mail/", {"on": "", "csrfmiddlewaretoken": "any"})
        assert (reply.status_code, DailyMail.objects.count()) == (302, 1)
        assert client.post("/sign-out/").status_code == 302
