"""Accepting a risk: for a reason, until a day, and for the values as they were."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from receipts import items
from receipts.models import Receipt
from receipts.related.stored import stored_lookups
from scanbase.actors import WORKER, Actor, Conflict
from scanloop.contracts.related.lists import Partners, WithLists
from scanloop.errors import Problems, Refusal
from scanloop.records.fields import walk
from scanloop.records.times import instant
from scanloop.records.values import canonical
from scans.findings import history
from scans.findings.triage import batches, finish, written
from scans.models import ChangeKind, Finding, FindingChange, SavedContract
from scans.models.findings import FindingQuerySet

MAX_YEARS = 5
NOT_ACCEPTED = {
    "acceptance": None,
    "accepted": False,
    "accepted_until": None,
    "accepted_receipt": None,
    "accepted_position": None,
}
_BATCH = 1_000


@transaction.atomic
def accept(
    actor: Actor,
    chosen: FindingQuerySet,
    reason: str,
    until: datetime | None,
    seen_at: datetime | None = None,
) -> int:
    """For the values as they were at `seen_at`. If a second person must agree, this only asks.

    One that is accepted already is given the new reason and expiry, in the same way.
    """
    actor.require("scans.operate")
    _check(reason, until)
    assert until
    changes = []
    for batch in batches(actor, chosen.open()):
        if seen_at and batch.findings.filter(receipt__sealed_at__gt=seen_at).exists():
            raise Conflict(
                "A scan has read this again since you saw it. Check it, and accept again."
            )
        asks = batch.saved.current.definition.accepting_needs_review
        kind = ChangeKind.ACCEPTANCE_ASKED if asks else ChangeKind.ACCEPTED
        change = history.new_change(
            actor, batch.saved, kind, batch.ids, reason.strip(), until=instant(until)
        )
        batch.findings.update(
            acceptance=change,
            accepted=not asks,
            accepted_until=until,
            accepted_receipt=F("receipt"),
            accepted_position=F("position"),
        )
        history.tally(batch.saved)
        changes.append(change)
    return finish(actor, changes)


def _check(reason: str, until: datetime | None) -> None:
    problems = Problems()
    with problems.noting():
        written(reason, "reason", "Say why the risk is acceptable.")
    now = timezone.now()
    if until is None or not now < until <= now + timedelta(days=366 * MAX_YEARS):
        problems.add(f"Choose a day from today to {MAX_YEARS} years ahead.", "until")
    problems.refuse_if_any()


@transaction.atomic
def decide(
    actor: Actor, chosen: FindingQuerySet, seen: int, comment: str, *, approves: bool
) -> int:
    """The second person's verdict, on what had been asked up to the change `seen`."""
    actor.require("approvals.review")
    if actor.route != "page" or actor.token:
        raise PermissionDenied("Only a person who is signed in may do this. No token can.")
    if comment.strip() or not approves:
        comment = written(comment, "comment", "Say why you reject it.")
    waiting = chosen.awaiting_review().filter(acceptance__lte=seen)
    kind = ChangeKind.ACCEPTANCE_APPROVED if approves else ChangeKind.ACCEPTANCE_REJECTED
    changes = []
    for batch in batches(actor, waiting):
        askers = sorted(set(batch.findings.values_list("acceptance__person__username", flat=True)))
        if actor.person.username in askers:
            raise Refusal("You asked for some of these yourself. Another reviewer must decide.")
        batch.findings.update(**({"accepted": True} if approves else NOT_ACCEPTED))
        history.tally(batch.saved)
        changes.append(
            history.new_change(
                actor, batch.saved, kind, batch.ids, comment.strip(), asked_by=askers
            )
        )
    return finish(actor, changes)


@transaction.atomic
def end(actor: Actor, chosen: FindingQuerySet) -> int:
    """It ends a request too."""
    actor.require("scans.operate")
    changes = []
    for batch in batches(actor, chosen.exclude(acceptance=None)):
        changes += clear(actor, batch.saved, batch.ids, ChangeKind.ACCEPTANCE_ENDED)
        history.tally(batch.saved)
    return finish(actor, changes)


def clear(
    actor: Actor, saved: SavedContract, ids: list[int], kind: ChangeKind, **detail: object
) -> list[FindingChange]:
    if not ids:
        return []
    Finding.objects.filter(pk__in=ids).update(**NOT_ACCEPTED)
    return [history.new_change(actor, saved, kind, ids, "", **detail)]


def expire_overdue() -> None:
    """They count as open from the moment that they expire. This only records it."""
    expired = Finding.objects.filter(acceptance__isnull=False, accepted_until__lte=Now())
    for contract_id in set(expired.values_list("contract", flat=True)):
        with transaction.atomic():
            free = SavedContract.objects.select_for_update(no_key=True, skip_locked=True)
            for saved in free.filter(pk=contract_id):
                ids = list(expired.filter(contract=saved).values_list("pk", flat=True))
                changes = clear(WORKER, saved, ids, ChangeKind.ACCEPTANCE_EXPIRED)
                history.tally(saved)
                history.enter(WORKER, changes)


def with_other_values(saved: SavedContract, receipt: Receipt) -> Iterator[int]:
    """The findings that still match in this receipt, but not with the values that were accepted."""
    accepted = saved.findings.open().filter(receipt=receipt, acceptance__isnull=False)
    for earlier in accepted.receipts("accepted_receipt"):
        places = accepted.filter(accepted_receipt=earlier)
        rows = list(places.values_list("pk", "accepted_position", "position"))
        if _what_decides(receipt) - _what_was_stored(earlier):
            yield from (row[0] for row in rows)
            continue
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            then = _facts_at(earlier, [row[1] or 0 for row in batch])
            now = _facts_at(receipt, [row[2] for row in batch])
            # A field that was only allowed since then changes nothing that was accepted.
            yield from (pk for pk, old, new in batch if not then[old or 0] <= now[new])


def _what_decides(receipt: Receipt) -> set[str]:
    return {*receipt.judge.reads, *receipt.contract.related}


def _what_was_stored(receipt: Receipt) -> set[str]:
    return {*(name for name, _ in walk(receipt.judge.fields)), *receipt.contract.related}


def _facts_at(receipt: Receipt, positions: list[int]) -> dict[int, set[bytes]]:
    found = stored_lookups(receipt).each(items.at(receipt.pk, positions))
    return {one.item.position: _facts(one) for one in found}


def _facts(one: WithLists) -> set[bytes]:
    """Each value, input and related list, in a form that is the same for equal ones."""
    if one.item.erased_at:  # Nothing can be shown to be the same.
        return {b"erased"}
    named = one.values | {f"input.{name}": value for name, value in one.inputs.items()}
    facts = {canonical({name: value}) for name, value in named.items()}
    for name, found in one.lists.items():
        records = sorted(map(canonical, found)) if isinstance(found, Partners) else []
        facts.add(b"\n".join([name.encode(), *records]))
    return facts
