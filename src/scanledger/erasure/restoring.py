"""Saving the file of erasures, and applying one to a backup that has been restored."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone
from msgspec.structs import replace

from receipts import ledger, signing
from receipts.models import ErasureStep, LedgerEntry, SigningKey
from receipts.proofs.chain import Mark
from receipts.proofs.erasures import APPLIED, Authority
from scanbase.actors import COMMAND, Actor
from scanledger.erasure import journal, space
from scanledger.erasure.audiences import tools_of
from scanledger.erasure.carrying import carry_out, task_for
from scanledger.erasure.copies.base import Found, Stale
from scanledger.erasure.models import Erasure, ErasureState, Task, TaskState
from scanloop.errors import Refusal

_MAY_HAVE_KEPT = (
    "It was applied again in a restore, which knows only what had been erased. "
    "If it had to keep any place, ask for it again."
)


class Reapplied(NamedTuple):
    erased: int  # Places.
    waiting: int


def export(actor: Actor) -> Iterator[bytes]:
    """It says where each erasure was, and holds nothing that was erased."""
    actor.require_or_command("erasure.manage")
    key = signing.current()
    entry = ledger.note(actor, "erasure.exported", "erasure:")
    entries = LedgerEntry.objects.filter(number__lt=entry.number)
    backups = entries.filter(action="backup.made").values_list("number", "hash")
    keys = SigningKey.objects.order_by("pk").values_list("introduction", flat=True)
    applied = chain.from_iterable(ledger.batches(entries.filter(action=APPLIED)))
    lines = chain(list(keys), (one.detail["statement"] for one in applied))
    return journal.written(lines, [Mark(*one) for one in backups], entry.at, key)


def reapply(given: journal.Journal) -> Reapplied:
    """Before anything else is written, since a place names rows by their numbers."""
    known = list(SigningKey.objects.values_list("fingerprint", flat=True))
    if known and given.signer not in given.keyring.descended_from(known):
        raise Refusal("The file of erasures is not signed by a key of this backup's installation.")
    erased = 0
    for one in given.erasures:
        if ErasureStep.objects.filter(pk=one.step).exists():
            continue
        authority = replace(one.authority, restored=True)
        erasure = _request_for(authority) if authority.request else None
        found = Found(one.place, list(tools_of(one.place.subject)))
        task = task_for(found, authority, erasure=erasure, due_at=timezone.now())
        task.save()
        try:
            erased += bool(carry_out(Task.objects.get(pk=task.pk)))
        except Stale:  # An earlier try of this restore has erased it.
            task.delete()
    if erased:
        space.wipe(most_bytes=float("inf"))
    waiting = Task.objects.filter(state=TaskState.WAITING, authority_json__contains='"restored"')
    return Reapplied(erased, waiting.count())


@transaction.atomic
def _request_for(authority: Authority) -> Erasure:
    """The backup may have it as undecided, or not at all."""
    made = {"asked_by": authority.asked_by, "reason": "It was made after the backup."}
    erasure, _ = Erasure.objects.get_or_create(pk=str(authority.request), defaults=made)
    if LedgerEntry.objects.filter(subject=erasure.subject, action="erasure.restored").exists():
        return erasure
    if erasure.state == ErasureState.PENDING:
        erasure.tasks.all().delete()
        Erasure.objects.filter(pk=erasure.pk).update(
            state=ErasureState.DONE,
            decided_by=authority.approved_by,
            decided_at=Now(),
            done_at=Now(),
            sought=None,
            learnt={},
            problem=_MAY_HAVE_KEPT,
            unwiped=[],
        )
    people = {"asked_by": authority.asked_by, "approved_by": authority.approved_by}
    ledger.append(COMMAND, "erasure.restored", erasure.subject, **people)
    return erasure
