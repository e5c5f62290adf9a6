"""Searching for a person, asking to erase them, and the second person's decision."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import NamedTuple

import msgspec
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models.functions import Now

from approvals.gate import require_reviewer, written
from receipts import ledger
from receipts.ledger import Erasable
from receipts.proofs.erasures import Authority
from scanbase.actors import WORKER, Actor, Conflict
from scanledger.erasure.carrying import as_things_stand, task_for
from scanledger.erasure.copies import KINDS
from scanledger.erasure.copies.base import Found
from scanledger.erasure.copies.findings import NEEDED_BY_FINDING
from scanledger.erasure.ending import known_from
from scanledger.erasure.known import Known
from scanledger.erasure.models import Erasure, ErasureState, StoredPolicy, Task, TaskState
from scanledger.erasure.search import Search
from scanledger.erasure.wanted import Wanted
from scanloop.errors import Refusal
from scans.work.waking import wake

LIFETIME = timedelta(days=30)  # Of a request that nobody decides, since it holds the person's name.
_NOT_APPROVED = Authority("request")


class Looked(NamedTuple):
    search: Search
    tasks: list[Task]  # Not saved.


def places_of(search: Search) -> list[Found]:
    return [found for kind in KINDS.values() for found in kind.find(search)]


def search_for(wanted: Wanted, earlier: Known) -> Search:
    return Search(wanted, StoredPolicy.current().most_records, earlier)


def look(actor: Actor, wanted: Wanted) -> Looked:
    """Each place that holds it, and whether an erasure would have to keep that."""
    actor.require("erasure.manage")
    wanted.check()
    counts = {"ids": len(wanted.item_ids), "values": len(wanted.values)}
    ledger.note(actor, "erasure.searched", "erasure:", **counts)
    return _look(wanted)


def _look(wanted: Wanted) -> Looked:
    search = search_for(wanted, Known())
    return Looked(search, [task for one in places_of(search) for task in _foreseen(one, wanted)])


def _foreseen(found: Found, wanted: Wanted) -> Iterator[Task]:
    if found.lasting:
        yield task_for(found, _NOT_APPROVED)
        return
    parts = as_things_stand(found.place)
    if parts.free:
        yield task_for(found._replace(place=parts.free), _NOT_APPROVED)
    for place, why in parts.kept:
        task = task_for(found._replace(place=place), _NOT_APPROVED)
        if not (wanted.end_findings and why == NEEDED_BY_FINDING):
            task.state = TaskState.WAITING
            task.why_kept = why
        yield task


def ask(actor: Actor, wanted: Wanted, reason: str) -> Erasure:
    actor.require("erasure.manage")
    reason = written(reason, "reason", "Say why, such as who asked and when. A reviewer reads it.")
    search, tasks = _look(wanted)
    if all(task.state == TaskState.LASTING for task in tasks):
        advice = "It has been erased already." if search.records else "Check the spelling."
        raise Refusal(
            f"This would touch 0 records: nothing that can be erased holds it. {advice}",
            "item_ids" if wanted.item_ids else "values",
        )
    with transaction.atomic():
        erasure = Erasure.objects.create(
            sought=wanted.model_dump(),
            learnt=msgspec.to_builtins(known_from(search)),
            tool_name=wanted.tool,
            kept_ids=[] if wanted.erase_ids else [one for one in wanted.ids if _stays(one, search)],
            records=search.count,
            reason=reason,
            asked_by=actor.person.username,
        )
        for task in tasks:
            task.erasure = erasure
        Task.objects.bulk_create(tasks)
        counts = {"records": erasure.records, "places": len(tasks)}
        ledger.append(actor, "erasure.asked", erasure.subject, **counts, reason=Erasable(reason))
    return Erasure.objects.get(pk=erasure.pk)


def _stays(item_id: str, search: Search) -> bool:
    return not search.values.are_in(item_id)


@contextmanager
def _deciding(erasure: Erasure) -> Iterator[Erasure]:
    with transaction.atomic():
        erasure = Erasure.objects.select_for_update(no_key=True).get(pk=erasure.pk)
        if erasure.state != ErasureState.PENDING:
            raise Conflict(f"It has been decided meanwhile: {erasure.state_name.lower()}.")
        yield erasure


def _record(actor: Actor, erasure: Erasure, state: ErasureState, comment: str) -> None:
    erasure.state = state
    erasure.decided_by = actor.person and actor.person.username
    erasure.decided_at = Now()
    erasure.comment = comment
    if state != ErasureState.APPROVED:
        erasure.sought = None
        erasure.learnt = {}
        erasure.tasks.all().delete()
    erasure.save()
    ledger.append(actor, f"erasure.{state}", erasure.subject, comment=Erasable(comment))


def _require_second_person(actor: Actor, erasure: Erasure) -> None:
    require_reviewer(actor, ())
    if actor.person.username == erasure.asked_by:
        raise PermissionDenied("Nobody decides on their own request. Another reviewer must.")


def approve(actor: Actor, erasure: Erasure, comment: str = "") -> None:
    _require_second_person(actor, erasure)
    comment = comment.strip() and written(comment, "comment", "")
    with _deciding(erasure) as erasure:
        erasure.due_at = Now()
        erasure.needs_search = True
        wake("erasure.work")
        _record(actor, erasure, ErasureState.APPROVED, comment)


def reject(actor: Actor, erasure: Erasure, comment: str) -> None:
    _require_second_person(actor, erasure)
    comment = written(comment, "comment", "Say why you reject it.")
    with _deciding(erasure) as erasure:
        _record(actor, erasure, ErasureState.REJECTED, comment)


def withdraw(actor: Actor, erasure: Erasure) -> None:
    actor.require("erasure.manage")
    with _deciding(erasure) as erasure:
        _record(actor, erasure, ErasureState.WITHDRAWN, "")


def expire_overdue() -> None:
    overdue = Erasure.objects.filter(state=ErasureState.PENDING, asked_at__lt=Now() - LIFETIME)
    for found in overdue:
        with suppress(Conflict), _deciding(found) as erasure:
            _record(WORKER, erasure, ErasureState.EXPIRED, "")
