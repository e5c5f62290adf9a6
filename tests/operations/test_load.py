"""The real web server, with more requests than it can serve at once."""

import json
import os
import select
from contextlib import contextmanager

import psycopg
import pytest
from django.db import connection

from scanbase.admission import MAX_UNFINISHED
from scans import endings, progress, runs
from scans.models import Run
from scans.packs import running as packs
from scans.work.worker import take_turn
from tests.support.calling import ask, by_session, by_token, reply_to, send, sessions, tool_call
from tests.support.packs import ended, pack_of, write
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import eventually, past_the_triggers, person
from tests.support.sources import Reply

pytestmark = pytest.mark.usefixtures("web")

BLOCKED = "wait_event_type = 'Lock'"
LISTENING = "query LIKE 'LISTEN%'"
SHARE = 3


@pytest.fixture(autouse=True)
def _tool(admin, source):
    register(admin, source.tool())


@contextmanager
def locked(table, mode="ACCESS EXCLUSIVE"):
    """Requests that need it are as slow as the test likes."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as other:
        other.execute(f"LOCK {table} IN {mode} MODE")
        yield


def answered(requests):
    return select.select([one.sock for one in requests], [], [], 0)[0]


def test_one_persons_requests_queue_while_others_are_served(operator, auditor):
    tokens = [by_token(operator) for _ in range(10)]
    bystander = by_session(auditor)
    with locked("scans_run", "SHARE"):
        flood = [send("/api/v1/runs", token, {"contract": contract()}) for token in tokens * 4]
        eventually(lambda: sessions(BLOCKED) >= SHARE)
        assert ask("/runs/", bystander).status == 200
        assert ask("/healthz").text == "ok"
        assert not answered(flood)
        assert sessions(BLOCKED) == SHARE
    assert {reply_to(one).status for one in flood} == {202}
    assert Run.objects.count() == 40


def test_previews_of_a_source_that_hangs_stop_none_of_their_owners_pages(operator, source):
    source.replies["1"] = Reply(delay=8)
    token = by_token(operator)
    previews = [send("/api/v1/previews", token, {"contract": contract(1)}) for _ in range(SHARE)]
    eventually(lambda: len(source.calls) == 2)
    assert ask("/api/v1/tools", token).status == 200
    assert (answered(previews), len(source.calls)) == ([], 2)
    del source.replies["1"]
    assert {reply_to(one).status for one in previews} == {200}


def test_past_the_queue_each_door_says_when_to_come_back(operator):
    token = by_token(operator)
    session = by_session(operator)
    assert (ask("/api/v1/tools", token).status, ask("/runs/", session).status) == (200, 200)
    with locked("scans_registeredtool"):
        flood = [send("/api/v1/tools", token) for _ in range(MAX_UNFINISHED + 1)]
        eventually(lambda: answered(flood))
        page = ask("/runs/", session)
        rest = ask("/api/v1/runs", token, {"contract": contract()})
        agent = ask("/mcp", token, tool_call("scanledger_get_receipt"))
        for one in flood:
            one.close()
    for reply in (page, rest, agent):
        assert (reply.status, reply.headers["Retry-After"]) == (503, "5")
        assert "Scanledger is busy" in reply.text
    assert page.headers["Content-Type"].startswith("text/html")
    assert json.loads(rest.text)["status"] == json.loads(agent.text)["status"] == 503
    eventually(lambda: ask("/api/v1/tools", token).status == 200)
    assert not Run.objects.exists()


def test_health_and_static_files_answer_while_every_place_is_taken(site):
    tokens = [by_token(person(f"person{number}", "operator")) for number in range(10)]
    with locked("scans_registeredtool"):
        flood = [send("/api/v1/tools", token) for token in tokens * SHARE]
        eventually(lambda: sessions(BLOCKED) == 14)
        assert (ask("/healthz").status, ask("/static/app.js").status) == (200, 200)
    assert {reply_to(one).status for one in flood} == {200}


def test_waiting_polls_hold_no_place_and_no_connection(operator):
    token = by_token(operator)
    run = start(operator)
    pack_run = packs.start(operator, pack_of(operator, write(operator, "First")))
    waiting = [
        send(*request)
        for request in [
            (f"/api/v1/runs/{run.pk}?wait=60", token),
            (f"/api/v1/pack-runs/{pack_run.pk}?wait=60", token),
            ("/mcp", token, tool_call("scanledger_get_receipt", receipt_id=str(run.pk))),
        ]
        * 21
    ]
    assert ask("/api/v1/tools", token).status == 200
    assert [reply_to(one).text for one in waiting if answered([one])] == []
    assert sessions(LISTENING) == 1
    ended(pack_run)
    assert all('"done' in reply_to(one).text for one in waiting)


def test_the_end_of_a_run_and_of_a_pack_is_announced(operator):
    run = start(operator)
    pack_run = packs.start(operator, pack_of(operator, write(operator, "First")))
    with endings.watching(run.pk) as of_run, endings.watching(pack_run.pk) as of_pack:
        assert of_run.wait(60)  # The listener has connected.
        of_run.clear()
        of_pack.clear()
        ended(pack_run)
        assert (of_run.wait(60), of_pack.wait(60)) == (True, True)


def test_a_lost_notification_only_delays_a_poll(operator):
    token = by_token(operator)
    run = start(operator)
    runs.cancel(operator, run)
    with past_the_triggers() as owner:
        owner.execute("ALTER TABLE scans_run DISABLE TRIGGER USER")
    try:
        poll = send(f"/api/v1/runs/{run.pk}?wait=60", token)
        assert ask("/api/v1/tools", token).status == 200
        assert take_turn()
        eventually(lambda: answered([poll]), seconds=6 * progress.RECHECK_SECONDS)
    finally:
        with past_the_triggers() as owner:
            owner.execute("ALTER TABLE scans_run ENABLE TRIGGER USER")
    assert json.loads(reply_to(poll).text)["state"] == "done"


def test_no_read_fails_when_postgresql_restarts_under_a_full_pool(operator, processes):
    tokens = [by_token(person(f"person{number}", "operator")) for number in range(5)]
    session = by_session(operator)
    run = start(operator)
    poll = send(f"/api/v1/runs/{run.pk}?wait=60", by_token(operator))
    with psycopg.connect(os.environ["DATABASE_URL"]) as other:
        other.execute("LOCK scans_savedpack")
        under_way = [send("/api/v1/packs", token) for token in tokens * SHARE]
        eventually(lambda: sessions(BLOCKED) == 14)
        server = processes.children["PostgreSQL"]
        processes.stop(server.name)
        other.close()
    meanwhile = send("/runs/", session)
    processes.start(server)
    connection.close()
    assert {reply_to(one).status for one in [*under_way, meanwhile]} == {200}
    assert {ask("/runs/", session).status for _ in range(20)} == {200}
    worked(run)
    assert json.loads(reply_to(poll).text)["state"] == "done"


def test_while_postgresql_is_down_each_door_says_so(operator, processes):
    token = by_token(operator)
    requests = [
        ("/runs/", by_session(operator)),
        ("/api/v1/tools", token),
        ("/mcp", token, tool_call("scanledger_get_receipt")),
        ("/healthz",),
    ]
    server = processes.children["PostgreSQL"]
    processes.stop(server.name)
    try:
        replies = [reply_to(one) for one in [send(*request) for request in requests]]
    finally:
        processes.start(server)
        connection.close()
    for reply in replies:
        assert (reply.status, reply.headers["Retry-After"]) == (503, "5")
        assert "PostgreSQL does not answer." in reply.text
    assert ask(*requests[0]).status == 200
