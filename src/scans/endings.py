"""Hearing that a run, or a pack's run, has ended.

A trigger sends its ID on one channel. While anything in this process waits, one thread listens on
a connection of its own.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

import psycopg
from django.db import connection

from scans.models.announcing import CHANNEL

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 10
_RECONNECT_SECONDS = 1

_lock = threading.Lock()
_watched: dict[threading.Event, str] = {}
_listener: threading.Thread | None = None


@contextmanager
def watching(key: UUID) -> Iterator[threading.Event]:
    """The event is set whenever it may have ended. A notification can be lost, so look anyway."""
    global _listener
    news = threading.Event()
    with _lock:
        _watched[news] = str(key)
        if not (_listener and _listener.is_alive()):
            parameters = connection.get_connection_params()
            _listener = threading.Thread(target=_listen, args=[parameters], daemon=True)
            _listener.start()
    try:
        yield news
    finally:
        with _lock:
            del _watched[news]


def _listen(parameters: dict[str, Any]) -> None:
    while _is_wanted():
        try:
            with psycopg.connect(**parameters, autocommit=True) as session:
                session.execute(f"LISTEN {CHANNEL}")
                _tell(None)  # Any may have ended while nothing listened.
                while _is_wanted():
                    for notification in session.notifies(timeout=_IDLE_SECONDS):
                        _tell(notification.payload)
                    session.execute(f"LISTEN {CHANNEL}")  # This finds a connection that has died.
                return
        except psycopg.Error:
            logger.warning("PostgreSQL cannot say when runs end, so long polls may be late.")
            time.sleep(_RECONNECT_SECONDS)


def _is_wanted() -> bool:
    """Once it is not, the next to wait starts another listener."""
    global _listener
    with _lock:
        if not _watched:
            _listener = None
        return _listener is threading.current_thread()


def _tell(ended: str | None) -> None:
    with _lock:
        for news, key in _watched.items():
            if ended in (None, key):
                news.set()
