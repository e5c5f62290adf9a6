"""Errors in a worker that nobody foresaw."""

import logging
import traceback

from django.db import InterfaceError, InternalError, OperationalError

logger = logging.getLogger(__name__)

# PostgreSQL is away, or has hung up on a stall. That says nothing of the work, which is taken up
# again.
DATABASE_LOST = (OperationalError, InterfaceError, InternalError)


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
    return f"A fault in Scanledger ({type(error).__name__}) stopped the work. See the worker's log."
