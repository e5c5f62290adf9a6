"""Telling a worker that there may be work."""

import logging

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

logger = logging.getLogger(__name__)


def wake(task: str = "scans.work", after: float = 0) -> None:
    """`after` is in seconds."""
    transaction.on_commit(lambda: _send(task, after))


def _send(task: str, after: float) -> None:
    try:
        current_app.send_task(task, countdown=after or None)
    except (OperationalError, RedisError, OSError):
        logger.warning("Redis did not take a message. The sweeper will send it again.")
