"""Telling a worker that there may be work."""

import logging

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

logger = logging.getLogger(__name__)


def wake() -> None:
    transaction.on_commit(_send)


def _send() -> None:
    try:
        current_app.send_task("scans.work")
    except (OperationalError, RedisError, OSError):
        logger.warning("Redis did not take a message. The sweeper will send it again.")
