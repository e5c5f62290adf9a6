"""Taking a lock that much else waits for, so that a frozen process cannot cause a long wait."""

from collections.abc import Callable
from typing import TypeVar

from django.db import OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

T = TypeVar("T")

# How long a process may be silent inside a transaction, before PostgreSQL hangs up on it.
STALL_SECONDS = 15
_LIMITS = (
    f"SET LOCAL idle_in_transaction_session_timeout = '{STALL_SECONDS}s'; "
    "SET LOCAL lock_timeout = '2s'"
)


def taken(lock: Callable[[], T]) -> T:
    """Calls `lock` until it succeeds, leaving the queue and joining again every two seconds.

    Otherwise each frozen process in the queue would stall the rest in its turn.
    """
    while True:
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute(_LIMITS)
                held = lock()
                cursor.execute("SET LOCAL lock_timeout TO DEFAULT")
            return held
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
