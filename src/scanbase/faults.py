"""Errors that nobody foresaw, and those that say only that PostgreSQL is away."""

import logging
import traceback

import psycopg
from django.db import InterfaceError, InternalError, OperationalError
from psycopg_pool import PoolTimeout

logger = logging.getLogger(__name__)

# PostgreSQL is away, or has hung up on a stall. That says nothing of the work, which is taken up
# again.
DATABASE_LOST = (OperationalError, InterfaceError, InternalError)
# The connection failed, the server is stopping or starting, or it has too many connections.
_AWAY = ("08", "57P", "53300")


def causes(error: BaseException) -> list[BaseException]:
    """The error, and those that led to it."""
    found = [error]
    for one in found:
        members = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
        for earlier in (*members, one.__cause__ or one.__context__):
            if earlier is not None and earlier not in found:
                found.append(earlier)
    return found


def is_database_away(error: BaseException) -> bool:
    return isinstance(error, DATABASE_LOST) and any(
        one.sqlstate is None or one.sqlstate.startswith(_AWAY)
        for one in causes(error)
        if isinstance(one, psycopg.OperationalError)
    )


def was_cut_off(error: BaseException) -> bool:
    """Whether it had a connection and lost it."""
    return is_database_away(error) and not any(
        isinstance(one, PoolTimeout) for one in causes(error)
    )


def log_unforeseen(subject: str, error: BaseException) -> str:
    """Gives a sentence for people.

    The error's message may quote a secret or a record, so only its place is logged.
    """
    logger.error(
        "%s: %s\n%s",
        subject,
        type(error).__name__,
        "".join(traceback.format_tb(error.__traceback__)),
    )
    if is_database_away(error):
        return "PostgreSQL did not answer, which stopped the work."
    return f"A fault in Scanledger ({type(error).__name__}) stopped the work. See the worker's log."
