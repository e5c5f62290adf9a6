import gzip
import os
import subprocess

import psycopg

from tests.support.commands import PROGRAM


def migrated(postgres, dump, name, folder, before="SELECT"):
    """Loads a dump into a new database, runs the SQL `before`, and migrates it.

    Gives its address, and a way to run `manage` on it.
    """
    with psycopg.connect(postgres, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    url = f"{postgres.rpartition('/')[0]}/{name}"
    with psycopg.connect(url) as old:
        old.execute(gzip.decompress(dump.read_bytes()))
        old.execute(before)

    def manage(*words):
        environment = os.environ | {"DATABASE_URL": url}
        return subprocess.check_output(
            [PROGRAM, "manage", *words], env=environment, cwd=folder, text=True
        )

    manage("migrate")
    return url, manage
