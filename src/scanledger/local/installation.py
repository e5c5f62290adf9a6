"""Bringing an installation up, and joining one that is running."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NoReturn

import django
import psycopg
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from filelock import Timeout

from scanbase.disks import DATABASE
from scanledger.environment import READ_ELSEWHERE, Environment
from scanledger.local import services
from scanledger.local.archives import UNFINISHED
from scanledger.local.home import Home
from scanledger.local.processes import Processes
from scanledger.local.servers import start_postgres, start_redis
from scanledger.operations.heartbeats import QUEUES
from scanloop.errors import Refusal

_RUNNING = "running.json"  # What other commands need to join `up`.
_SHARED = {*Environment.model_fields, *READ_ELSEWHERE} - {
    "SCANLEDGER_SECRET_KEY",
    "SCANLEDGER_HOME",
}
_MIGRATING = 0x5CA9_0001
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt(*_: object) -> NoReturn:
    for number in _STOP_SIGNALS:  # A second Ctrl-C must not cut the clearing up short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _take(home: Home) -> dict[str, str] | None:
    """Take the home's lock, or else give the settings of the `up` that holds it."""
    give_up = time.monotonic() + 120
    while time.monotonic() < give_up:
        try:
            home.lock.acquire(timeout=0.3)
            (home.path / _RUNNING).unlink(missing_ok=True)
            return None
        except Timeout:
            if (home.path / _RUNNING).exists():
                return dict(json.loads((home.path / _RUNNING).read_text()))
    raise Refusal(f"Another scanledger command is using {home.path}. Wait for it to end.")


@contextmanager
def _holding(home: Home) -> Iterator[Processes]:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    try:
        with Processes(home) as processes:
            try:
                yield processes
            finally:
                (home.path / _RUNNING).unlink(missing_ok=True)
                _close_pool()
    finally:
        home.lock.release()


def _by_default(name: str, value: str) -> None:
    os.environ[name] = os.environ.get(name) or value


def _holds(folder: Path, name: str) -> bool:
    try:
        (folder.expanduser() / name).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise Refusal(f"{folder} cannot be read: {error.strerror}.", "SCANLEDGER_HOME") from None
    return True


def _require_an_installation() -> None:
    """Whatever the settings leave to the home must be there, or it would be made anew."""
    folder = Home.default_path()
    signs = ("postgres", _RUNNING)
    has_database = os.environ.get("DATABASE_URL") or any(_holds(folder, name) for name in signs)
    has_key = os.environ.get("SCANLEDGER_SECRET_KEY") or _holds(folder, "secret-key")
    if not has_database:
        advice = "Correct this, or set DATABASE_URL."
        if _holds(folder, "demo/postgres"):
            advice = f"For the demo's, set this to {folder / 'demo'}."
        raise Refusal(f"There is no installation in {folder}. {advice}", "SCANLEDGER_HOME")
    if not has_key:
        advice = "Correct this, or set SCANLEDGER_SECRET_KEY."
        raise Refusal(f"There is no secret key in {folder}. {advice}", "SCANLEDGER_HOME")


def _start_servers(home: Home, processes: Processes) -> None:
    if not os.environ.get("DATABASE_URL"):
        if not _holds(home.path, "postgres"):
            print(f"Making a new installation in {home.path}.", file=sys.stderr)
        _by_default("SCANLEDGER_ALLOWED_NETWORKS", "127.0.0.0/8,::1/128")
        os.environ["DATABASE_URL"] = start_postgres(home, processes)
        _by_default("SCANLEDGER_DATABASE_FOLDER", str((home.path / "postgres").resolve()))
    if not os.environ.get("REDIS_URL"):
        os.environ["REDIS_URL"] = start_redis(home, processes)


def _set_up_django(*, checked: bool = True, may_create: bool = True) -> None:
    if not os.environ.get("SCANLEDGER_SECRET_KEY"):
        os.environ["SCANLEDGER_SECRET_KEY"] = Home(Home.default_path()).secret("secret-key")
    try:
        psycopg.connect(os.environ["DATABASE_URL"], connect_timeout=10).close()
    except psycopg.Error as error:
        cause = "it is not a valid URL"
        if isinstance(error, psycopg.OperationalError):
            cause = str(error).split("\n")[0]
        raise Refusal(f"PostgreSQL cannot be reached: {cause}", "DATABASE_URL") from None
    os.environ["DJANGO_SETTINGS_MODULE"] = "scanledger.settings"
    django.setup()
    if not (may_create or connection.introspection.table_names()):
        raise Refusal("The database is empty. Check SCANLEDGER_HOME or DATABASE_URL.")
    if checked:
        _require_a_sound_start()


def _require_a_sound_start() -> None:
    tables = connection.introspection.table_names()
    if UNFINISHED in tables:
        raise Refusal(
            "A restore was interrupted, so things could be sent twice. Run the same restore again."
        )
    if "receipts_signingkey" in tables:
        from receipts import signing  # Needs Django to be set up.

        signing.require_the_secret_key()


def migrate_database() -> None:
    """Web servers that start together take turns."""
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [_MIGRATING])
        call_command("migrate", verbosity=0)


def _close_pool() -> None:
    if apps.ready:
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


@contextmanager
def joined(*, migrate: bool, checked: bool = True, may_create: bool = False) -> Iterator[None]:
    """Django, on the servers that are given, or those of a running `up`, or else private ones for
    this command.

    Only a command that can repair a wrong secret key or an interrupted restore goes without
    `checked`. Only one that makes sense on a new installation has `may_create`.
    """
    Environment.read()
    if not may_create:
        _require_an_installation()
    if not (os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL")):
        home = Home(Home.default_path())
        running = _take(home)
        if running is None:
            with _holding(home) as processes:
                if not may_create:  # Again, now that the record of an `up` that was killed is gone.
                    _require_an_installation()
                _start_servers(home, processes)
                _set_up_django(checked=checked, may_create=may_create)
                if migrate:
                    migrate_database()
                yield
            return
        os.environ.update(
            {name: value for name, value in running.items() if not os.environ.get(name)}
        )
    try:
        _set_up_django(checked=checked, may_create=may_create)
        yield
    finally:
        _close_pool()


@contextmanager
def prepared(
    home: Home,
    port: int,
    configure: Callable[[Processes], None] = lambda _: None,
) -> Iterator[Processes]:
    """The servers running and the database migrated. SIGINT and SIGTERM raise KeyboardInterrupt.

    `configure` may set the environment. It is called once what an earlier start left running is
    gone.
    """
    Environment.read()
    running = _take(home)
    if running:
        raise Refusal(
            f"Scanledger is already running in {home.path}, at {running['SCANLEDGER_URL']}."
        )
    with _holding(home) as processes:
        try:
            processes.reserve(port)
        except OSError as error:
            raise Refusal(
                f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. "
                "Choose another with --port."
            ) from None
        _by_default("SCANLEDGER_URL", f"http://127.0.0.1:{port}")
        configure(processes)
        _start_servers(home, processes)
        _set_up_django()
        migrate_database()
        yield processes


def serve(home: Home, processes: Processes, port: int, greeting: str) -> NoReturn:
    _close_pool()
    home.write(
        _RUNNING, json.dumps({name: os.environ[name] for name in _SHARED if name in os.environ})
    )
    workers = [services.worker(queue) for queue in QUEUES]
    site = services.web(port)
    for child in (*workers, services.beat(), site):
        processes.start(child)
    processes.wait_until(site.name, lambda: _healthy(port))
    address = f"http://127.0.0.1:{port}"
    if os.environ["SCANLEDGER_URL"] != address:
        address += f"\nIts links lead to {os.environ['SCANLEDGER_URL']}, as SCANLEDGER_URL says."
    print(f"\nScanledger is running at {address}\n\n{greeting}", flush=True)
    print("\nPress Ctrl-C to stop.", flush=True)
    while True:
        time.sleep(1)
        processes.restart_dead()


def _healthy(port: int) -> bool:
    client = HTTPConnection("127.0.0.1", port, timeout=15)
    try:
        client.request("GET", "/healthz")
        reply = client.getresponse()
        said = reply.read().decode()
        if said == DATABASE.is_full:  # The site can still be read, and Status says what to do.
            print(said, file=sys.stderr)
            return True
        if reply.status == 503:
            raise Refusal(f"{said} Check DATABASE_URL and REDIS_URL.")
        return reply.status == 200
    except (OSError, HTTPException):
        return False
    finally:
        client.close()
