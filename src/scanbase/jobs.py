"""Leased jobs: background work that is done in turns, and survives its worker.

A job is a row with a column that says when it is next due. A worker claims it by putting that
time off, so the job comes back by itself if the worker dies. The same time is the fence: a write
under a lease counts only while the row still holds the time that this worker put there.

The slices of a scan are a hot path, and have a lease of their own in `scans.work.leases`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from django.db import connection, transaction
from django.db.models import F, Model, QuerySet
from django.db.models.functions import Now

from scanbase.faults import DATABASE_LOST
from scanbase.repeating import repeating

HEARTBEAT_SECONDS = 2.0
HOLD = timedelta(seconds=8)  # For what `renewing` keeps alive.

M = TypeVar("M", bound=Model)


class LeaseLost(Exception):
    """The job has ended, has been given a new due time, or is with another worker."""


def renewing(renew: Callable[[], object]) -> AbstractContextManager[None]:
    """Keeps a short hold alive through work of any length, and only while this process runs."""

    def step() -> None:
        with suppress(LeaseLost, *DATABASE_LOST):
            renew()
        connection.close()  # Back to the pool.

    return repeating(step, HEARTBEAT_SECONDS)


@dataclass(frozen=True)
class JobQueue(Generic[M]):
    """All the jobs of one kind."""

    unfinished: QuerySet[M]
    lease_time: timedelta
    due_field: str = "due_at"
    # Adds 1 to the row's `tries` with each claim, so that a cap on tries counts crashes too.
    counts_tries: bool = False

    def due(self) -> QuerySet[M]:
        """The longest overdue comes first."""
        found = self.unfinished.filter(**{f"{self.due_field}__lte": Now()})
        return found.order_by(self.due_field, "pk")

    def claim(self) -> "Lease[M] | None":
        """None if no job is due."""
        with transaction.atomic():
            free = self.due().select_for_update(of=["self"], no_key=True, skip_locked=True)
            job = free.first()
            if job is None:
                return None
            lease = Lease(self, job)
            if self.counts_tries:
                lease.renew(tries=F("tries") + 1)
                job.refresh_from_db(fields=["tries"])
            else:
                lease.renew()
        return lease


class Lease(Generic[M]):
    """One worker's hold on one job. Each write raises LeaseLost if the hold has gone."""

    def __init__(self, queue: JobQueue[M], job: M) -> None:
        self.job = job
        self._queue = queue
        self._until: datetime = getattr(job, queue.due_field)
        self._one_at_a_time = threading.RLock()  # Each write moves the fence, as does `renewing`.

    def _held(self) -> QuerySet[M]:
        return self._queue.unfinished.filter(pk=self.job.pk, **{self._queue.due_field: self._until})

    @contextmanager
    def writing(self, due_in: timedelta | None = None, **changes: object) -> Iterator[None]:
        """A transaction that holds the job's row, applies `changes` to it, and renews the lease."""
        due_field = self._queue.due_field
        if due_in is None:
            due_in = self._queue.lease_time
        with self._one_at_a_time:
            with transaction.atomic():
                if not self._held().update(**{due_field: Now() + due_in}, **changes):
                    raise LeaseLost
                row = type(self.job)._default_manager.filter(pk=self.job.pk)
                until = row.values_list(due_field, flat=True).get()
                yield
            # Not before now, since a rollback leaves the row with the old time.
            self._until = until

    def renew(self, due_in: timedelta | None = None, **changes: object) -> None:
        with self.writing(due_in, **changes):
            pass

    def release(self, due_in: timedelta = timedelta(0), **changes: object) -> None:
        """End the turn. Any worker may take the next one, once `due_in` has passed."""
        with self._one_at_a_time:
            old_time = self._until
            self.renew(due_in, **changes)
            self._until = old_time  # So that no later write under this lease counts.

    def delete(self) -> None:
        with self.writing():
            self.job.delete()
