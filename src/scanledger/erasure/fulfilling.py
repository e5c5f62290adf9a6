"""One turn of an approved request: search again, erase each place, and then clear up.

While anything is kept for now, the request remembers whom it is about. When a reason ends, it
searches again, since a scan may have made new copies meanwhile.
"""

import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import msgspec
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Now

from receipts import ledger
from receipts.proofs.erasures import Place, unpacked
from scanbase.actors import WORKER
from scanbase.jobs import Lease
from scanledger.erasure import downloads, space
from scanledger.erasure.carrying import as_things_stand, carry_out, pause_since, task_for
from scanledger.erasure.copies.base import Stale
from scanledger.erasure.ending import end_findings, known_from
from scanledger.erasure.models import Erasure, ErasureState, Task, TaskState
from scanledger.erasure.requesting import places_of, search_for
from scanledger.erasure.terms import Terms
from scanloop.errors import Refusal
from scans.models import Run

_BETWEEN_LOOKS = timedelta(seconds=2)


class Turn:
    def __init__(self, lease: Lease[Erasure], deadline: float) -> None:
        self._lease = lease
        self._erasure = erasure = lease.job
        self._deadline = deadline
        assert erasure.wanted
        assert erasure.decided_at
        self._wanted = erasure.wanted
        self._approved_at = erasure.decided_at

    def take(self) -> None:
        erasure = self._erasure
        is_first = erasure.state == ErasureState.APPROVED
        if erasure.needs_search and is_first and self._waits_for_runs():
            return
        if erasure.needs_search or (not self._found().exists() and self._any_is_released()):
            try:
                self._search()
            except Refusal as refusal:
                self._stop(refusal, is_first)
                return
        for task in self._found():
            try:
                if carry_out(task):
                    self._lease.renew(unwiped=None)
            except Stale:
                task.delete()
                self._lease.release(needs_search=True)
                return
            if time.monotonic() > self._deadline:
                break
        if self._found().exists():
            self._lease.release()
        else:
            self._finish(is_first)

    def _found(self) -> QuerySet[Task]:
        return self._erasure.tasks.filter(state=TaskState.FOUND).order_by("pk")

    def _waits_for_runs(self) -> bool:
        """What a run has read or staged cannot be searched until it is sealed."""
        runs = Run.objects.active().filter(created_at__lte=self._approved_at)
        tool = self._wanted.tool
        if tool and not self._wanted.values:
            runs = runs.filter(Q(tool__name=tool) | Q(receipt__origins__contains=[tool]))
        count = runs.count()
        if count:
            problem = f"It waits for runs that began before it was approved: {count:,}."
            self._lease.release(_BETWEEN_LOOKS, problem=problem)
        return bool(count)

    def _any_is_released(self) -> bool:
        """Or is now kept for another reason, which the request may be able to end."""
        waiting = self._erasure.tasks.filter(state=TaskState.WAITING)
        return any(
            as_things_stand(task.place) != (None, [(task.place, task.why_kept)]) for task in waiting
        )

    def _search(self) -> None:
        erasure = self._erasure
        search = search_for(self._wanted, erasure.known)
        erasure.learnt = msgspec.to_builtins(known_from(search))
        end_findings(search)
        tasks = [task_for(one, erasure.authority, erasure=erasure) for one in places_of(search)]
        # What has been erased meanwhile may have been the only way to one of the earlier places.
        left = erasure.tasks.filter(state__in=[TaskState.FOUND, TaskState.WAITING])
        missed = _not_among(tasks, left)
        with self._lease.writing(needs_search=False, problem="", learnt=erasure.learnt):
            erasure.tasks.exclude(state=TaskState.ERASED).exclude(pk__in=missed).delete()
            left.update(state=TaskState.FOUND, why_kept="")
            Task.objects.bulk_create(tasks)

    def _stop(self, refusal: Refusal, is_first: bool) -> None:
        """It has become too broad. What it had found before is still erased when it can be."""
        erasure = self._erasure
        problem = f"It could not search again. {refusal.problems[0].message}"
        with self._lease.writing(problem=problem, sought=None, learnt={}):
            if is_first:
                Erasure.objects.filter(pk=erasure.pk).update(state=ErasureState.STOPPED)
            if is_first and not erasure.tasks.filter(state=TaskState.ERASED).exists():
                erasure.tasks.all().delete()
            left = erasure.tasks.filter(state__in=[TaskState.FOUND, TaskState.WAITING])
            left.update(due_at=Now())
            Erasure.objects.filter(pk=erasure.pk).update(due_at=None)
            ledger.append(WORKER, "erasure.stopped", erasure.subject)

    def _finish(self, is_first: bool) -> None:
        erasure = self._erasure
        erasure.refresh_from_db(fields=["unwiped"])
        counts = dict(erasure.tasks.values_list("state").annotate(Count("pk")))
        still_waits = TaskState.WAITING in counts
        has_news = erasure.unwiped is None or not still_waits
        if not has_news:
            self._lease.release(pause_since(self._approved_at))
            return
        tools = {
            name for some in erasure.tasks.values_list("tool_names", flat=True) for name in some
        }
        downloads.discard_near(tools, Terms([*self._wanted.values, *erasure.known.names]))
        if not still_waits:
            self._lease.renew(sought=None, learnt={})
        clear_up(self._lease, is_first)


def _not_among(tasks: list[Task], earlier: Iterable[Task]) -> list[int]:
    """The keys of the earlier tasks that would erase something which none of these would."""
    parts = {part for task in tasks for part in _parts(task.place)}
    return [task.pk for task in earlier if not parts.issuperset(_parts(task.place))]


def _parts(place: Place) -> list[tuple[object, ...]]:
    some = [*unpacked(place.members), *map(tuple, place.paths)]
    return [(place.kind, place.subject, place.key, one) for one in some or [None]]


def clear_up(lease: Lease[Erasure], is_first: bool) -> None:
    """Last, so that the request's own copy of the name is wiped too."""
    erasure = lease.job
    unwiped = space.wipe()
    counts = dict(erasure.tasks.values_list("state").annotate(Count("pk")))
    done: dict[str, Any] = {"state": ErasureState.DONE, "done_at": Now()} if is_first else {}
    assert erasure.decided_at
    with lease.writing(unwiped=unwiped, **done):
        later = Now() + pause_since(erasure.decided_at) if TaskState.WAITING in counts else None
        Erasure.objects.filter(pk=erasure.pk).update(due_at=later)
        places = {state: counts.get(state, 0) for state in ("erased", "waiting", "lasting")}
        ledger.append(WORKER, "erasure.done", erasure.subject, **places)
