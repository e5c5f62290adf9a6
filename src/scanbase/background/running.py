"""Doing a job under its lease, and storing its result. A job that is taken over starts afresh."""

import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import Any, cast

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.db import connection, transaction
from django.db.models import Count
from django.db.models.functions import Now
from django.utils import timezone
from psycopg.errors import DiskFull

from scanbase import disks
from scanbase.actors import Actor, Route
from scanbase.background.asking import ENDING_KEPT_FOR
from scanbase.background.models import UNFINISHED, Job, JobState, Part
from scanbase.background.work import Fragment, Made, Progress, Result
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import JobQueue, Lease, LeaseLost
from scanbase.repeating import repeating
from scanbase.tables.zipping import gathered
from scanloop.errors import Refusal

LEASE = timedelta(seconds=30)  # A process must start within it, however busy its machine is.
HEARTBEAT_SECONDS = 0.5
MAX_TRIES = 3
MAX_RUNNING = 2  # For one person, so that they cannot take every worker.
PART_BYTES = 2**20
MAX_STORED_BYTES = 2 * 2**30  # Of one result, once it is compressed.

JOBS = JobQueue(Job.objects.filter(state__in=UNFINISHED), LEASE, counts_tries=True)


def claim() -> Job | None:
    """Its `due_at` is the lease, which another process may take up."""
    running = Job.objects.filter(state__in=UNFINISHED, due_at__gt=Now()).values("person")
    busy = running.annotate(count=Count("pk")).filter(count__gte=MAX_RUNNING).values("person")
    queue = JobQueue(JOBS.unfinished.exclude(person__in=busy), LEASE, counts_tries=True)
    with transaction.atomic():
        lease = queue.claim()
        if lease is None:
            return None
        job = Job.objects.get(pk=lease.job.pk)
        if job.tries <= MAX_TRIES:
            return job
        problem = f"It was started {MAX_TRIES} times, and never ended. See the worker's log."
        Lease(JOBS, job).renew(**_failure(problem))
    return claim()


def delete_expired() -> None:
    """A job that ended with no result keeps none of what it had written."""
    Part.objects.filter(job__state__in=[JobState.FAILED, JobState.CANCELLED]).delete()
    Job.objects.filter(expires_at__lte=Now()).only("pk").delete()


def _failure(problem: str) -> dict[str, Any]:
    return {"state": JobState.FAILED, "problem": problem, "expires_at": Now() + ENDING_KEPT_FOR}


def _actor_of(job: Job) -> Actor:
    """With the rights that they have now."""
    person = job.person
    if job.token:
        person.narrowing = person.tokens.get(pk=job.token, revoked_at=None).narrowing
    token = str(job.token) if job.token else None
    return Actor(person, cast(Route, job.route), token, job.via)


class Turn:
    """`when_lost` is called on another thread, if the job is cancelled or taken over."""

    def __init__(self, job: Job, when_lost: Callable[[], object] = lambda: None) -> None:
        self._job = job
        self._lease = Lease(JOBS, job)
        self._when_lost = when_lost
        self._progress = Progress()
        self._writing = threading.Lock()  # Each write moves the lease, so two must not overlap.
        self._has_ended = False

    def take(self) -> None:
        with suppress(LeaseLost):
            with self._lease.writing(state=JobState.RUNNING, started_at=Now(), done=0):
                self._job.parts.all().delete()
            with repeating(self._heartbeat, HEARTBEAT_SECONDS):
                problem = self._attempt()
            if problem:
                self._lease.renew(**_failure(problem))

    def _heartbeat(self) -> None:
        progress = self._progress
        try:
            with self._writing, suppress(*DATABASE_LOST):
                if not self._has_ended:
                    self._lease.renew(done=progress.done, total=progress.total)
        except LeaseLost:
            progress.is_stopped = True
            self._when_lost()
        finally:
            connection.close()  # Back to the pool.

    def _attempt(self) -> str | None:
        """Gives the problem, if there is one."""
        try:
            self._work()
        except LeaseLost:
            raise
        except Refusal as refusal:
            return " ".join(problem.message for problem in refusal.problems)
        except (PermissionDenied, ObjectDoesNotExist):
            return "You may no longer ask for this, or what it was about has gone."
        except Exception as error:
            disk = disks.note_if_full(error)
            if disk:
                return f"{disk.is_full} Ask again once an administrator has made room."
            if isinstance(error, DATABASE_LOST):
                raise
            return log_unforeseen(f"job:{self._job.pk}", error)
        return None

    def _work(self) -> None:
        work = self._job.work
        actor = _actor_of(self._job)
        work.about(actor)
        together = transaction.atomic() if work.makes_changes else nullcontext()
        with timezone.override(self._job.time_zone), together:
            stored = self._store(work.run(actor, self._progress))
            with self._writing:
                self._lease.renew(
                    state=JobState.DONE,
                    done=self._progress.total,
                    total=self._progress.total,
                    expires_at=Now() + work.kept_for,
                    **stored,
                )
                self._has_ended = True

    def _store(self, result: Result) -> dict[str, Any]:
        """Gives what the job's row must say of it."""
        if isinstance(result, Made):
            return {"made_url": result.url, "made_id": result.id}
        if isinstance(result, Fragment):
            return {"size": self._store_parts([result.html.encode()])}
        size = self._store_parts(result.pieces)
        return {"size": size, "file_name": result.name, "media_type": result.media_type}

    def _store_parts(self, pieces: Iterable[bytes]) -> int:
        size = 0
        stored = 0
        for number, part in enumerate(gathered(pieces, PART_BYTES)):
            content = zlib.compress(part, 1)
            size += len(part)
            stored += len(content)
            if stored > MAX_STORED_BYTES:
                raise Refusal(
                    f"The file passes the limit of {MAX_STORED_BYTES >> 30} GB, compressed. "
                    "Choose fewer items, or stream it from the REST API."
                )
            if disks.DATABASE.has_no_room():
                raise DiskFull
            with self._writing, self._lease.writing():
                Part.objects.create(job=self._job, number=number, content=content)
        return size
