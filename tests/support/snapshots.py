"""Copies of the database's rows, so that a state which many tests share is made only once."""

from django.db import connection

PREFIX = "snapshot_"  # Of the schemas that hold them.
_KEPT = set()


def _tables():
    return [name for name in connection.introspection.table_names() if name != "django_migrations"]


def _run(statements):
    """Past the triggers, which guard history."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"BEGIN; SET LOCAL session_replication_role = replica; {'; '.join(statements)}; COMMIT"
        )


def empty():
    _run(f"DELETE FROM {table}" for table in _tables())


def made_once(name, make):
    """Call it on an empty installation. `make` must leave nothing outside the database."""
    name = PREFIX + name
    if name in _KEPT:
        _run(f"INSERT INTO {table} TABLE {name}.{table}" for table in _tables())
        return
    make()
    copies = (f"CREATE TABLE {name}.{table} AS TABLE {table}" for table in _tables())
    _run([f"CREATE SCHEMA {name}", *copies])
    _KEPT.add(name)
