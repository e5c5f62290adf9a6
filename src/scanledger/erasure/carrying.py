"""Carrying out one task, in one transaction: all of it that nothing keeps."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from receipts import ledger
from receipts.erasing.steps import Step
from receipts.proofs import Broken
from receipts.proofs.erasures import Authority, Place, packed, unpacked
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.stalls import staying_awake
from scanledger.erasure.copies import KINDS
from scanledger.erasure.copies.base import Copy, Found, Kept, Stale, size_of
from scanledger.erasure.models import Task, TaskState

_SOONEST = timedelta(seconds=5)
_LATEST = timedelta(hours=1)


class _Claimed(Exception):
    """Something came to keep it while it was being erased."""


class Split(NamedTuple):
    free: Place | None
    kept: list[tuple[Place, str]]  # Each with its reason.


def task_for(found: Found, authority: Authority, **columns: Any) -> Task:
    return Task(
        place_json=msgspec.json.encode(found.place).decode(),
        authority_json=msgspec.json.encode(authority).decode(),
        tool_names=list(found.tool_names),
        size=size_of(found.place),
        state=TaskState.LASTING if found.lasting else TaskState.FOUND,
        note=found.note,
        why_kept=found.lasting,
        **columns,
    )


def pause_since(moment: datetime) -> timedelta:
    """The longer something has waited, the less often it is looked at."""
    return min(_LATEST, max(_SOONEST, (timezone.now() - moment) / 10))


def split(place: Place, reasons: Iterable[Kept]) -> Split:
    left = set(unpacked(place.members))
    kept: list[tuple[Place, str]] = []
    for reason in reasons:
        if reason.members is None:
            return Split(None, [*kept, (_only(place, left), reason.why)])
        some = left.intersection(reason.members)
        if some:
            kept.append((_only(place, some), reason.why))
            left -= some
        if kept and not left:
            return Split(None, kept)
    return Split(_only(place, left) if kept else place, kept)


def _only(place: Place, members: set[int]) -> Place:
    ids = members.intersection(unpacked(place.ids))
    return replace(place, members=packed(members), ids=packed(ids))


def as_things_stand(place: Place) -> Split:
    with suppress(ObjectDoesNotExist):
        copy = KINDS[place.kind](place)
        return split(place, [*copy.claims(), *copy.needs()])
    return Split(place, [])


def carry_out(task: Task, is_still_due: Callable[[], bool] = lambda: True) -> int:
    """Gives how much it erased. Raises Stale. A task that fails waits, and holds up no other."""
    try:
        with transaction.atomic(), staying_awake():
            if not Task.objects.filter(pk=task.pk).select_for_update(skip_locked=True).exists():
                return 0
            return _erase(task, is_still_due)
    except _Claimed:
        return 0
    except ObjectDoesNotExist:
        task.delete()
    except Broken as broken:
        _settle(task, Split(None, [(task.place, f"It does not verify. {broken}")]))
    except (Stale, *DATABASE_LOST):
        raise
    except Exception as error:
        _settle(task, Split(None, [(task.place, log_unforeseen(f"erasing:{task.pk}", error))]))
    return 0


def _erase(task: Task, is_still_due: Callable[[], bool]) -> int:
    authority = task.authority
    copy = KINDS[task.place.kind](task.place)
    copy.lock()
    if authority.restored:
        copy.end_claims()
    claims = _claims(copy, authority)
    parts = split(task.place, [*claims, *(() if authority.restored else copy.needs())])
    if parts.free is None:
        _settle(task, parts)
        return 0
    step = Step(parts.free, authority)
    further = copy.erase(step) or ()
    _settle(task, parts, step)
    if step.has_begun:
        # Whatever could claim it takes this lock too, so it has either committed or will see this.
        ledger.lock()
        if _claims(copy, authority) != claims or not is_still_due():
            raise _Claimed
    for one in (step, *further):
        one.record()
    return step.count


def _claims(copy: Copy, authority: Authority) -> list[Kept]:
    return [one for one in copy.claims() if one.is_in_use or not authority.restored]


@transaction.atomic
def _settle(task: Task, parts: Split, step: Step | None = None) -> None:
    """It becomes a task for each reason to keep some of it, and a line of its request's result."""
    Task.objects.bulk_create(_successors(task, parts, step))
    Task.objects.filter(pk=task.pk).delete()


def _successors(task: Task, parts: Split, step: Step | None) -> Iterator[Task]:
    same = {"erasure_id": task.erasure_id, "limit": task.limit, "key": task.key}
    due_at = task.due_at and timezone.now() + pause_since(task.made_at)
    for place, why in parts.kept:
        found = Found(place, task.tool_names, task.note)
        waiting = task_for(found, task.authority, **same, made_at=task.made_at, due_at=due_at)
        waiting.state = TaskState.WAITING
        waiting.why_kept = why
        yield waiting
    if step and step.has_begun and task.erasure_id:
        done = task_for(Found(step.place, task.tool_names, task.note), task.authority, **same)
        done.state = TaskState.ERASED
        done.erased_at = step.at
        yield done
