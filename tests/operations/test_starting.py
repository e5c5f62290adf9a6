"""A command makes no installation by mistake, and claims no port that it did not get."""

import os
import socket
import subprocess
import sys

import pytest

from scanledger.local.processes import Child, free_port
from scanloop.errors import Refusal
from tests.support.commands import PROGRAM, command, environment, started
from tests.support.servers import open_url, reachable_folder, running

_LISTENER = """
import socket, sys, time
time.sleep(0.3)
held = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:]]
time.sleep(60)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["backup", "-"],
        ["token", "operator"],
        ["key"],
        ["key", "--rotate"],
        ["user", "admin", "--invite"],
    ],
    ids=" ".join,
)
def test_a_mistyped_home_is_refused_and_nothing_is_made(tmp_path, words):
    for home in (tmp_path / "mistyped", tmp_path):
        done = command(home, *words)
        assert (done.returncode, done.stdout) == (2, "")
        assert f"SCANLEDGER_HOME: There is no installation in {home}." in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_backup_is_never_given_a_new_secret_key(site, tmp_path):
    servers = {name: os.environ[name] for name in ("DATABASE_URL", "REDIS_URL")}
    done = command(tmp_path / "mistyped", "backup", tmp_path / "backup.tar", **servers)
    assert (done.returncode, "There is no secret key in" in done.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_an_empty_database_is_refused(site, tmp_path):
    empty = os.environ["DATABASE_URL"].removesuffix("scanledger") + "postgres"
    given = {name: os.environ[name] for name in ("REDIS_URL", "SCANLEDGER_SECRET_KEY")}
    done = command(tmp_path, "token", "operator", DATABASE_URL=empty, **given)
    assert (done.returncode, "The database is empty" in done.stderr) == (2, True)


def test_the_first_user_may_come_before_the_first_start():
    with reachable_folder() as home:
        made = command(home, "user", "first", "--role", "admin")
        assert (made.returncode, made.stderr) == (0, f"Making a new installation in {home}.\n")
        again = command(home, "token", "first")
        assert (again.stdout[:4], again.stderr) == ("slt_", "")


def listener(*ports):
    words = [sys.executable, "-c", _LISTENER, *map(str, ports)]
    return Child("The listener", words, ports=ports)


def test_a_reserved_port_is_kept_for_its_child(processes):
    port = processes.reserve()
    for take in (processes.reserve, lambda port: socket.create_server(("127.0.0.1", port))):
        with pytest.raises(OSError, match="in use"):
            take(port)
    early = socket.create_connection(("127.0.0.1", port), timeout=30)
    with early, running(processes, listener(port)):
        with pytest.raises(ConnectionResetError):
            early.recv(1)
        processes.wait_until("The listener")
        socket.create_connection(("127.0.0.1", port)).close()


def test_another_programs_answer_is_not_taken_for_a_childs(processes):
    with socket.create_server(("127.0.0.1", 0)) as other:
        child = listener(free_port(), other.getsockname()[1])
        with running(processes, child), pytest.raises(Refusal, match="did not start"):
            processes.wait_until(child.name)


@pytest.mark.rewrites_history  # Migrating puts back Django's own rows, which `site` removed.
def test_a_web_server_that_cannot_have_its_port_fails(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = [PROGRAM, "serve", "web", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert (bool(done.returncode), done.stdout) == (True, "")
    assert "address already in use" in done.stderr


@pytest.mark.slow
def test_the_demo_prints_the_address_that_it_serves():
    with reachable_folder() as home:
        port = free_port()
        (home / "demo").mkdir(0o711)
        (home / "demo/receiver-port").write_text(str(port))
        given = environment(home, SCANLEDGER_URL="http://scanledger.example")
        with started(home, "demo", "--port", port, env=given) as (_, _, greeting):
            assert f"running at http://127.0.0.1:{port}\n" in greeting
            assert f"seen at http://127.0.0.1:{port}\n" not in greeting
            assert "Sign in" in open_url(f"http://127.0.0.1:{port}/").read().decode()
