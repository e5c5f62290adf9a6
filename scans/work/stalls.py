"""A worker that freezes, or whose machine vanishes, inside a transaction must not keep its locks."""

from django.db import connection

from receipts.ledger import STALL_SECONDS

_NAME = "scanledger-worker"
# The server's own timeout does not cover a statement that waits on its client, such as a COPY.
_END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = %s AND datname = current_database() AND usename = current_user
        AND state = 'active' AND wait_event_type = 'Client' AND query_start < now() - make_interval(secs => %s)
"""


def mark_as_worker() -> None:
    """Call it before this process, or any that it forks, connects."""
    options = connection.settings_dict["OPTIONS"]
    options["application_name"] = _NAME
    options["options"] = f"{options.get('options', '')} -c idle_in_transaction_session_timeout={STALL_SECONDS}s"


def allow_a_long_pause() -> None:
    """Call it in a transaction that is about to compute for a while, and send no query."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")


def end_stalled() -> None:
    with connection.cursor() as cursor:
        cursor.execute(_END_STALLED, [_NAME, STALL_SECONDS])
