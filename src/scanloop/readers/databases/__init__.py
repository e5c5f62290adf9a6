"""The databases that the `sql` kind can read."""

from scanloop.readers.databases.base import Database
from scanloop.readers.databases.postgres import Postgres
from scanloop.readers.databases.sqlite import Sqlite


def database_for(url: str) -> type[Database]:
    if url.startswith(("postgresql://", "postgres://")):
        return Postgres
    if url.startswith("sqlite:///"):
        return Sqlite
    raise ValueError(
        "Write postgresql://user@host/database, "
        "sqlite:///relative/path or sqlite:////absolute/path."
    )
