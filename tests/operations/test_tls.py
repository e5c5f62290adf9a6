"""The site's own TLS clients, against real servers with a private authority's certificates."""

import json
import ssl
import subprocess
import sys
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from scanledger.local import programs
from scanledger.local.processes import Child, free_port
from tests.support.commands import environment
from tests.support.mail import Mailbox
from tests.support.servers import running

_EVERY_REDIS_CLIENT = """
import django, json
django.setup()
from django.conf import settings
from django.core.cache import cache
from scanledger.celery import app
from scanledger.operations import heartbeats

def outcome(call):
    try:
        call()
    except Exception as error:
        return "untrusted" if "certificate verify failed" in str(error) else repr(error)
    return "connected"

print(json.dumps({
    "sending": outcome(lambda: app.send_task("scans.sweep")),
    "working": outcome(lambda: app.connection_for_read().channel()),
    "cache": outcome(lambda: cache.get("any")),
    "heartbeats": outcome(lambda: heartbeats.alive(settings.REDIS_URL)),
}))
"""
_HEALTH = """
import django
django.setup()
from scanledger.operations.health import healthz
print(healthz(None).text)
"""
_NOTICE = """
import django
django.setup()
from django.core.mail import send_mail
send_mail("A notice", "Its text", None, ["reviewer@example.com"])
"""


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.file = tmp_path / "private authority.pem"
    authority.cert_pem.write_to_path(authority.file)
    return authority


def run(script, folder, **settings):
    given = environment(folder, SCANLEDGER_SECRET_KEY="a sample key", **settings)
    return subprocess.run([sys.executable, "-c", script], env=given, capture_output=True, text=True)


@contextmanager
def redis_named(name, authority, processes, folder):
    file = folder / "redis.pem"
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(file)
    port = free_port()
    command = [programs.find("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", ""]
    command += ["--tls-port", str(port), "--tls-auth-clients", "no"]
    command += ["--tls-cert-file", file, "--tls-key-file", file]
    child = Child("Redis with TLS", command, options={"cwd": folder}, ports=[port])
    with running(processes, child):
        processes.wait_until(child.name)
        yield f"rediss://127.0.0.1:{port}/0"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("127.0.0.1", "", "untrusted"),
        ("127.0.0.1", "?ssl_ca_certs={file}", "connected"),
        ("redis.example", "?ssl_ca_certs={file}", "untrusted"),
        ("redis.example", "?ssl_cert_reqs=none", "connected"),
    ],
)
def test_every_redis_client_checks_chain_and_name(
    authority,
    processes,
    tmp_path,
    name,
    options,
    expected,
):
    with redis_named(name, authority, processes, tmp_path) as url:
        url += options.format(file=authority.file)
        done = run(_EVERY_REDIS_CLIENT, tmp_path, REDIS_URL=url)
    clients = ["sending", "working", "cache", "heartbeats"]
    assert json.loads(done.stdout) == dict.fromkeys(clients, expected)


def test_the_health_check_blames_the_certificate(authority, processes, postgres, tmp_path):
    with redis_named("127.0.0.1", authority, processes, tmp_path) as url:
        done = run(_HEALTH, tmp_path, REDIS_URL=url, DATABASE_URL=postgres)
    assert done.stdout == "The TLS certificate of Redis is not trusted.\n"


@pytest.mark.parametrize(
    ("scheme", "option"),
    [("smtps", "ssl_context"), ("smtp+starttls", "tls_context")],
)
@pytest.mark.parametrize(
    ("name", "trusted", "arrives"),
    [("127.0.0.1", False, False), ("127.0.0.1", True, True), ("mail.example", True, False)],
)
def test_a_notice_goes_only_to_a_verified_server(
    authority,
    tmp_path,
    scheme,
    option,
    name,
    trusted,
    arrives,
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    trust = {"SSL_CERT_FILE": str(authority.file)} if trusted else {}
    with Mailbox(**{option: context}) as mailbox:
        url = f"{scheme}://127.0.0.1:{mailbox.port}"
        done = run(_NOTICE, tmp_path, SCANLEDGER_SMTP_URL=url, **trust)
    assert bool(mailbox.mails) == arrives
    assert ("certificate verify failed" in done.stderr) != arrives


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize(("password", "arrives"), [("p%40ss%20word", True), ("wrong", False)])
def test_a_notice_signs_in_after_starttls(authority, tmp_path, password, arrives):
    def check(server, session, envelope, mechanism, login):
        is_right = (login.login, login.password) == (b"notices", b"p@ss word")
        return AuthResult(success=is_right and session.ssl is not None, handled=False)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    strict = {"require_starttls": True, "auth_required": True}
    with Mailbox(tls_context=context, authenticator=check, **strict) as mailbox:
        url = f"smtp+starttls://notices:{password}@127.0.0.1:{mailbox.port}"
        run(_NOTICE, tmp_path, SCANLEDGER_SMTP_URL=url, SSL_CERT_FILE=str(authority.file))
    assert bool(mailbox.mails) == arrives
