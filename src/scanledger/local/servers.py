"""Private PostgreSQL and Redis: on loopback, on free ports, with generated passwords."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psycopg
import redis

from scanledger.local import programs
from scanledger.local.home import Home, is_root, make_folder
from scanledger.local.processes import Child, Processes, free_port
from scanloop.errors import Refusal

_POSTGRES_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=200",
    "shared_buffers=256MB",
    "max_wal_size=4GB",
    "wal_recycle=off",  # A segment that is kept for reuse would still hold erased values.
    "jit=off",
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",  # The details of an error can quote a row.
)


def _as_postgres_user() -> dict[str, Any]:
    """Options for Popen. PostgreSQL refuses to run as root."""
    options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if is_root():
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return options


def _postgres_folder(home: Home) -> Path:
    folder = home.path / "postgres"
    user = _as_postgres_user()
    if not (folder.exists() or folder.is_symlink()):
        if subprocess.run(["test", "-x", str(home.path)], **user).returncode == 0:
            folder.mkdir(0o700)
        else:
            elsewhere = Path("/var/lib/scanledger-postgres")
            make_folder(elsewhere, 0o711)
            folder.symlink_to(tempfile.mkdtemp(dir=elsewhere))
            print(
                f"PostgreSQL's user cannot reach {home.path}, "
                f"so its data is in {folder.resolve()}.",
                file=sys.stderr,
            )
    if not folder.exists():
        raise Refusal(
            f"{folder} points to {folder.resolve()}, which is gone. Restore it, or remove the link."
        )
    os.chown(folder, user.get("user", -1), user.get("group", -1))
    return folder.resolve()


def _create_cluster(binaries: Path, data: Path, password: str) -> None:
    draft = data.with_name("draft")
    user = _as_postgres_user()
    shutil.rmtree(draft, ignore_errors=True)
    with tempfile.NamedTemporaryFile("w", dir=data.parent) as password_file:
        password_file.write(password)
        password_file.flush()
        os.chown(password_file.name, user.get("user", -1), user.get("group", -1))
        locale = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
        flags = [
            "--username=scanledger",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            f"--locale={locale}",
        ]
        command = [str(binaries / "initdb"), *flags, f"--pwfile={password_file.name}", str(draft)]
        done = subprocess.run(command, capture_output=True, text=True, **user)
    if done.returncode:
        raise Refusal(f"PostgreSQL could not create its data folder: {done.stderr.strip()}")
    draft.rename(data)


def start_postgres(home: Home, processes: Processes, settings: Sequence[str] = ()) -> str:
    """Gives its URL."""
    program = programs.find("postgres")
    data = _postgres_folder(home) / "data"
    password = home.secret("postgres-password")
    if not data.exists():
        _create_cluster(program.parent, data, password)
    # Its last server is known to be gone, but after a crash that process ID may belong to something
    # else.
    (data / "postmaster.pid").unlink(missing_ok=True)
    port = free_port()
    flags = [
        word
        for setting in (*_POSTGRES_SETTINGS, *settings, f"port={port}")
        for word in ("-c", setting)
    ]
    server = f"postgresql://scanledger:{password}@127.0.0.1:{port}"

    def ready() -> bool:
        try:
            with psycopg.connect(
                f"{server}/postgres", autocommit=True, connect_timeout=5
            ) as connection:
                if not connection.execute(
                    "SELECT FROM pg_database WHERE datname = 'scanledger'"
                ).rowcount:
                    connection.execute("CREATE DATABASE scanledger")
        except psycopg.OperationalError:
            return False
        return True

    options = _as_postgres_user() | _logged(home, "postgres.log")
    processes.start(
        Child("PostgreSQL", [str(program), "-D", str(data), *flags], signal.SIGINT, options)
    )
    processes.wait_until("PostgreSQL", ready, f"in {home.path / 'postgres.log'}")
    return f"{server}/scanledger"


def start_redis(home: Home, processes: Processes) -> str:
    """Gives its URL. It saves nothing to disk, since it holds nothing that cannot be lost."""
    port = free_port()
    password = home.secret("redis-password")
    lines = [
        "bind 127.0.0.1",
        f"port {port}",
        f"requirepass {password}",
        'save ""',
        "maxmemory-policy noeviction",
    ]
    command = [str(programs.find("redis-server")), str(home.write("redis.conf", "\n".join(lines)))]
    url = f"redis://:{password}@127.0.0.1:{port}/0"
    processes.start(
        Child("Redis", command, options={"cwd": home.path, **_logged(home, "redis.log")})
    )

    def ready() -> bool:
        try:
            with redis.Redis.from_url(url, socket_timeout=2) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False

    processes.wait_until("Redis", ready, f"in {home.path / 'redis.log'}")
    return url


def _logged(home: Home, name: str) -> dict[str, Any]:
    """The file stays open, for when the server is restarted."""
    log = os.open(home.path / name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    return {"stdout": log, "stderr": log}
