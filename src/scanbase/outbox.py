"""The outbox: notices that wait in the database until they have arrived.

A notice is written in the transaction that causes it, and is sent as a leased job. It is tried
until it arrives, so a crash in the middle of a send can repeat it. Approved sends must never be
repeated unasked, which is why they keep their own states in `approvals.delivery`.
"""

import logging
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import timedelta
from typing import Generic, TypeVar

from django.db import connection, models
from django.db.models.functions import Now

from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import JobQueue, Lease, LeaseLost

logger = logging.getLogger(__name__)

MAX_TRIES = 8
LEASE = timedelta(minutes=2)  # Longer than a slow mail server takes over one notice.
SHUTDOWN_SECONDS = 10

_senders: dict[object, threading.Thread] = {}  # This process's thread for each outbox.
_shutting_down = threading.Event()


class Outgoing(models.Model):
    """A row of an outbox."""

    due_at = models.DateTimeField(db_default=Now())
    tries = models.IntegerField(default=0)

    class Meta:
        abstract = True


N = TypeVar("N", bound=Outgoing)


class Outbox(ABC, Generic[N]):
    """Each kind of notice has a table, and a subclass that says how to send one."""

    def __init__(self, notices: models.QuerySet[N]) -> None:
        self.queue = JobQueue(notices, LEASE, counts_tries=True)

    @abstractmethod
    def send(self, notice: N) -> str | None:
        """Gives the reason if it did not arrive."""

    def arrived(self, lease: Lease[N]) -> None:
        lease.delete()

    def failed(self, lease: Lease[N], trouble: str) -> None:
        tries = lease.job.tries
        if tries >= MAX_TRIES:
            lease.delete()
        else:
            lease.release(timedelta(minutes=2 ** (tries - 1)))

    def send_due(self) -> None:
        """Send all that is due, and wait for it. A task calls `send_in_background` instead."""
        while not _shutting_down.is_set():
            lease = self.queue.claim()
            if lease is None:
                return
            trouble = self._try(lease.job)
            # A notice that was made due again meanwhile has news, and stays for another send.
            with suppress(LeaseLost):
                if trouble:
                    logger.warning("A notice was not sent: %s", trouble)
                    self.failed(lease, trouble)
                else:
                    self.arrived(lease)

    def _try(self, notice: N) -> str | None:
        try:
            return self.send(notice)
        except DATABASE_LOST:
            raise
        except Exception as error:
            return log_unforeseen(f"{notice._meta.label_lower}:{notice.pk}", error)

    def send_in_background(self) -> None:
        """On a thread, so that a slow receiver takes no process that approved sends need."""
        sender = _senders.get(self)
        if sender and sender.is_alive():
            return
        if self.queue.due().exists():
            _senders[self] = threading.Thread(target=self._send_on_thread, daemon=True)
            _senders[self].start()

    def _send_on_thread(self) -> None:
        try:
            self.send_due()
        except Exception as error:
            log_unforeseen("outbox", error)  # The next sweep starts another thread.
        finally:
            connection.close()


def shut_down() -> None:
    """Let the notices that are on their way finish, since one that is cut off is sent again."""
    _shutting_down.set()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for sender in _senders.values():
        sender.join(max(0, deadline - time.monotonic()))
