"""Retention: making tasks for what has passed a limit, and doing those that are due."""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import CharField, Exists, F, OuterRef, QuerySet
from django.db.models.functions import Cast, Now

from receipts import ledger
from receipts.proofs.erasures import Authority
from scanbase.actors import WORKER, Actor
from scanbase.background.models import Job, JobState
from scanbase.background.work import Work
from scanledger.erasure import downloads
from scanledger.erasure.carrying import carry_out, task_for
from scanledger.erasure.copies.base import Stale
from scanledger.erasure.limits import Limit, limits_under, periods_of_tools
from scanledger.erasure.models import Planned, StoredPolicy, Task
from scanledger.erasure.policy import Policy
from scans import uploads

_PLANNED_AT_ONCE = 20


@transaction.atomic
def set_policy(actor: Actor, policy: Policy) -> None:
    actor.require("erasure.manage")
    if policy != StoredPolicy.current():
        document = policy.model_dump()
        StoredPolicy.objects.update_or_create(pk=1, defaults={"document": document})
        ledger.append(actor, "retention.set", "installation:retention", **document)


def current_limits() -> dict[str, Limit]:
    return limits_under(StoredPolicy.current(), periods_of_tools())


def unplanned(limit: Limit) -> QuerySet[Any]:
    planned = Planned.objects.filter(limit=limit.name, key=Cast(OuterRef("pk"), CharField()))
    return limit.due().filter(~Exists(planned))


def due_tasks() -> QuerySet[Task]:
    return Task.objects.filter(due_at__lte=Now()).order_by("due_at", "pk")


def has_work() -> bool:
    limits = current_limits().values()
    return due_tasks().exists() or any(unplanned(limit).exists() for limit in limits)


def _plan_some() -> bool:
    """False if nothing more has passed a limit."""
    has_planned = False
    for limit in current_limits().values():
        for thing in unplanned(limit).order_by("pk")[:_PLANNED_AT_ONCE]:
            authority = Authority("retention", days=limit.days_for(thing))
            columns = {"limit": limit.name, "key": str(thing.pk), "due_at": Now()}
            tasks = [task_for(found, authority, **columns) for found in limit.places(thing)]
            with transaction.atomic():
                _, is_new = Planned.objects.get_or_create(limit=limit.name, key=str(thing.pk))
                Task.objects.bulk_create(tasks if is_new else [])
            has_planned = True
    return has_planned


def _is_still_due(task: Task) -> bool:
    """A period may have been made longer since the task was made."""
    if not task.limit:
        return True
    limit = current_limits()[task.limit]
    thing = limit.due().filter(pk=task.key).first()
    return thing is not None and limit.days_for(thing) == task.authority.days


@transaction.atomic
def _unplan(task: Task) -> None:
    Task.objects.filter(limit=task.limit, key=task.key).delete()
    Planned.objects.filter(limit=task.limit, key=task.key).delete()


def work_until(deadline: float, note_freed: Callable[[int], object]) -> bool:
    """Does at least one task. False once nothing is left."""
    while True:
        task = due_tasks().first()
        if task is None and not _plan_some():
            return False
        if task:
            note_freed(_do(task))
        if time.monotonic() > deadline:
            return True


def _do(task: Task) -> int:
    if not _is_still_due(task):
        _unplan(task)
        return 0
    try:
        count = carry_out(task, partial(_is_still_due, task))
    except Stale:
        task.delete()
        return 0
    if count:
        downloads.discard_of(task.place.subject)
    return count


def tidy() -> None:
    """Prepared downloads, and uploads that nothing came to use, are no part of history."""
    kept_for = timedelta(hours=StoredPolicy.current().download_hours)
    latest = F("started_at") + kept_for
    if kept_for < Work.kept_for:
        Job.objects.filter(state=JobState.DONE, expires_at__gt=latest).update(expires_at=latest)
    with transaction.atomic():
        for key in uploads.delete_unused():
            ledger.append(WORKER, "upload.deleted", f"upload:{key}")
