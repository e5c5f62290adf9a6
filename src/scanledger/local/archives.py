"""A backup's file: a tar of a manifest, the secret key and a dump of the database.

Nothing here needs Django.
"""

import os
import shutil
import subprocess
import tarfile
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec
from psycopg import connect
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from receipts.proofs.chain import Mark
from scanledger.local import programs
from scanloop.errors import Refusal

VERSION = 1
MANIFEST = "manifest.json"
KEY = "secret-key"
DUMP = "database.dump"
# A table that stands from before the load until nothing can be sent twice.
UNFINISHED = "restore_unfinished"


class Manifest(msgspec.Struct):
    version: int
    made_at: datetime
    ledger: Mark  # The backup's own entry.


def _run(program: str, url: str, *arguments: str | Path) -> None:
    """The password stays off the command line, where any user could read it."""
    with connect(url) as database:
        path = programs.find_client(program, database.info.server_version // 10_000)
    parts = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    secret = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
    command = [
        path,
        "--no-owner",
        "--no-privileges",
        "--no-password",
        f"--dbname={make_conninfo(**parts)}",
        *arguments,
    ]
    done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if done.returncode:
        raise Refusal(f"{program} failed: {done.stderr.strip().splitlines()[0]}")


def write(file: IO[bytes], scratch: Path, manifest: Manifest, secret_key: str, url: str) -> None:
    (scratch / MANIFEST).write_bytes(msgspec.json.encode(manifest))
    (scratch / KEY).write_text(secret_key)
    _run(
        "pg_dump",
        url,
        "--format=custom",
        "--exclude-table-data=django_session",
        "--exclude-table-data=background_*",
        "--file",
        scratch / DUMP,
    )
    with tarfile.open(fileobj=file, mode="w|") as archive:
        for name in (MANIFEST, KEY, DUMP):
            (scratch / name).chmod(0o600)
            archive.add(scratch / name, name)


def unpack(file: IO[bytes], scratch: Path) -> tuple[Manifest, str]:
    """Gives the manifest and the secret key."""
    try:
        with tarfile.open(fileobj=file, mode="r|*") as archive:
            for member in archive:
                if member.name not in (MANIFEST, KEY, DUMP) or not member.isfile():
                    continue
                content = archive.extractfile(member)
                if content:
                    with (scratch / member.name).open("wb") as copy:
                        shutil.copyfileobj(content, copy)
        (scratch / DUMP).stat()
        manifest = msgspec.json.decode((scratch / MANIFEST).read_bytes(), type=Manifest)
        secret_key = (scratch / KEY).read_text()
    except (tarfile.TarError, EOFError, FileNotFoundError, msgspec.DecodeError, UnicodeError):
        raise Refusal(
            "This is not a Scanledger backup, or not a whole one. Copy it again."
        ) from None
    if manifest.version > VERSION:
        raise Refusal("A newer Scanledger made this backup. Upgrade first.")
    return manifest, secret_key


def load(scratch: Path, manifest: Manifest, url: str) -> None:
    """All of it or none. What an interrupted restore of the same backup has loaded is kept."""
    with connect(url) as database:
        found = database.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        )
        tables = {name for (name,) in found}
        if tables - {UNFINISHED}:
            if UNFINISHED in tables:
                loaded = database.execute(f"TABLE {UNFINISHED}").fetchall()
                if loaded == [(manifest.ledger.hash,)]:
                    return
            raise Refusal(
                "The database is not empty, so nothing was changed. "
                "Restore into a new home or database."
            )
        database.execute(
            f"DROP TABLE IF EXISTS {UNFINISHED}; CREATE TABLE {UNFINISHED} (backup text)"
        )
        database.execute(f"INSERT INTO {UNFINISHED} VALUES (%s)", [manifest.ledger.hash])
    _run("pg_restore", url, "--single-transaction", scratch / DUMP)


def finish(url: str) -> None:
    with connect(url) as database:
        database.execute(f"DROP TABLE {UNFINISHED}")
