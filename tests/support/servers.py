"""Real PostgreSQL, Redis, workers and web server, started by the code that `scanledger up` uses."""

import os
import tempfile
import time
from contextlib import contextmanager
from ipaddress import ip_network
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import dj_database_url
import psutil
import psycopg
import pytest
import redis
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client

from scanbase.actors import COMMAND, Actor
from scanledger.accounts.roles import ROLES
from scanledger.accounts.users import save_user
from scanledger.celery import app
from scanledger.local import services
from scanledger.local.home import Home
from scanledger.local.processes import Processes, free_port
from scanledger.local.servers import start_postgres, start_redis
from scanloop.net.guard import Guard
from tests.support import recording, snapshots

WITH_WORKERS = pytest.StashKey()  # The files of the tests that use `workers`.
open_url = build_opener(ProxyHandler({})).open


def pytest_collection_modifyitems(config, items):
    """The slow files go first, and then those that can share one start of the workers."""
    config.stash[WITH_WORKERS] = {item.path for item in items if "workers" in item.fixturenames}
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(
        key=lambda item: (item.path not in slow, item.path not in config.stash[WITH_WORKERS])
    )


def eventually(check, seconds=60):
    give_up = time.monotonic() + seconds
    while True:
        result = check()
        if result:
            return result
        assert time.monotonic() < give_up, "It never came true."
        time.sleep(0.03)


@contextmanager
def reachable_folder():
    """Under root, PostgreSQL runs as another user, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="scanledger-test-") as name:
        Path(name).chmod(0o711)
        yield Path(name)


@pytest.fixture(scope="session")
def processes():
    with reachable_folder() as folder:
        home = Home(folder)
        with Processes(home) as processes:
            processes.home = home
            yield processes


@pytest.fixture(scope="session")
def postgres(processes):
    return start_postgres(processes.home, processes, ["fsync=off"])


@pytest.fixture(scope="session")
def servers(processes, postgres, mail_server, model_server, django_db_blocker):
    broker = start_redis(processes.home, processes)
    given = dj_database_url.parse(postgres)
    connection.settings_dict.update(
        {key: given[key] for key in ("NAME", "USER", "PASSWORD", "HOST", "PORT")}
    )
    settings.CACHES["default"]["LOCATION"] = settings.REDIS_URL = settings.CELERY_BROKER_URL = (
        broker
    )
    app.conf.broker_url = broker
    settings.SECRET_KEY = "a key that is only for the tests, and long enough for a service"
    settings.GUARD = Guard(networks=(ip_network("127.0.0.0/8"),), file_roots=(processes.home.path,))
    settings.SITE_URL = f"http://127.0.0.1:{free_port()}"
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mail_server.port
    with pytest.MonkeyPatch.context() as patch, django_db_blocker.unblock():
        for name, value in {
            "DATABASE_URL": postgres,
            "REDIS_URL": broker,
            "SCANLEDGER_SMTP_URL": f"smtp://127.0.0.1:{mail_server.port}",
            "SCANLEDGER_URL": settings.SITE_URL,
            "SCANLEDGER_SECRET_KEY": settings.SECRET_KEY,
            "SCANLEDGER_ALLOWED_NETWORKS": "127.0.0.0/8",
            "SCANLEDGER_FILE_ROOTS": str(processes.home.path),
            "SCANLEDGER_FILE_DROPS": "on",
        }.items():
            patch.setenv(name, value)
        call_command("migrate", verbosity=0)
        recording.watch()
        yield
        connection.close()
        connection.close_pool()


@contextmanager
def past_the_triggers():
    """As a superuser who means to rewrite history."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as other:
        other.execute("SET LOCAL session_replication_role = replica")
        yield other


def unpack_chunks():
    """Gives every item a row, which changes nothing that is signed. SQL can then reach each."""
    from receipts import items, storing
    from receipts.models import Receipt

    columns = f"{items.ROW_COLUMNS}, salt, receipt_id"
    insert = f"INSERT INTO receipts_item ({columns}) VALUES ({', '.join(['%s'] * 16)})"
    rows = [
        (*storing._row(one), receipt.pk)
        for receipt in Receipt.with_sides.all()
        for one in items.salted(receipt)
    ]
    with past_the_triggers() as owner:
        owner.execute("DELETE FROM receipts_chunk; DELETE FROM receipts_item")
        owner.cursor().executemany(insert, rows)


@pytest.fixture
def site(servers, request):
    """An empty installation.

    Transactions really commit, so that workers and second connections see them.
    """
    connection.close()  # An earlier test may have restarted PostgreSQL.
    snapshots.empty()
    with redis.Redis.from_url(settings.REDIS_URL) as broker:
        broker.delete("scans", "deliveries", "assistant", *broker.keys(":1:*"))
    recording.unrecorded()
    yield
    if not request.node.get_closest_marker("rewrites_history"):
        recording.assert_history_holds()


@pytest.fixture
def quick_passwords(settings):
    """The real hash takes a third of a second by design. A web server would not know this one."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def person(name, *roles, password=None, email=None):
    return Actor(save_user(COMMAND, name, roles or [name], password, email), "page")


def signed_in(actor):
    client = Client()
    client.force_login(actor.person)
    return client


def _role_fixture(role):
    return pytest.fixture(name=role)(lambda site: person(role))


_admin, _operator, _reviewer, _auditor = map(_role_fixture, ROLES)


@contextmanager
def running(processes, *children):
    for child in children:
        processes.start(child)
    try:
        yield
    finally:
        for child in children:
            processes.stop(child.name)


def kill(child):
    leader = psutil.Process(child.process.pid)
    for process in [leader, *leader.children(recursive=True)]:
        process.kill()
    child.process.wait()


def _usual_workers():
    return services.worker(), services.worker("deliveries", 2), services.beat()


_left_running = set()


def _keep_running(processes, *children):
    """Starting takes seconds, so they are left for the next test that wants them."""
    for child in children:
        if child.name not in _left_running:
            processes.start(child)
            _left_running.add(child.name)


def stop_left_running(processes, *children):
    for child in children:
        if child.name in _left_running:
            processes.stop(child.name)
            _left_running.remove(child.name)


@pytest.fixture(scope="module", autouse=True)
def _no_workers_unasked(request):
    """A module that takes its turns itself, or starts its own workers, must meet no others."""
    if _left_running and request.path not in request.config.stash[WITH_WORKERS]:
        stop_left_running(request.getfixturevalue("processes"), *_usual_workers())


@pytest.fixture(scope="module")
def workers(servers, processes):
    _keep_running(processes, *_usual_workers())


def is_healthy(url=None):
    try:
        return open_url(f"{url or settings.SITE_URL}/healthz").status == 200
    except OSError:
        return False


def web_server():
    return services.web(int(settings.SITE_URL.rpartition(":")[2]))


@pytest.fixture(scope="module")
def web(servers, processes):
    _keep_running(processes, web_server())
    eventually(is_healthy)
    return settings.SITE_URL
