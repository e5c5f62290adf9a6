"""Placing and releasing legal holds."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from approvals.gate import written
from receipts import ledger
from receipts.erasing import stages
from receipts.ledger import Erasable
from receipts.models import Receipt
from receipts.proofs.erasures import Authority
from scanbase.actors import Actor, Conflict
from scanledger.audit.subjects import names_of
from scanledger.erasure.audiences import tools_of
from scanledger.erasure.carrying import task_for
from scanledger.erasure.copies.base import Found
from scanledger.erasure.listing import closed_names
from scanledger.erasure.models import Erasure, ErasureState, Task
from scanloop.errors import Refusal
from scans.id_sets import as_uuid
from scans.models import Hold, PackRun, SavedContract
from scans.work.waking import wake

_SOON = timedelta(minutes=1)


def visible_to(user: Any) -> QuerySet[Hold]:
    holds = Hold.objects.select_related(
        "placed_by", "released_by", "contract", "pack_run", "receipt"
    )
    return holds.order_by("-released_at", "-pk") if user.has_perm("erasure.read") else holds.none()


class Described(NamedTuple):
    hold: Hold
    name: str | None  # None if what it holds is closed to the person.
    reason: str | None


def described(user: Any, holds: Sequence[Hold]) -> list[Described]:
    closed = closed_names(user)
    names = names_of(hold.subject for hold in holds)

    def one(hold: Hold) -> Described:
        is_open = not closed or closed.isdisjoint(tools_of(hold.subject))
        may_read = is_open or hold.placed_by_id == user.pk
        return Described(
            hold, names[hold.subject] if is_open else None, hold.reason if may_read else None
        )

    return list(map(one, holds))


def _thing(key: str) -> dict[str, Any]:
    """An administrator may hold what is closed to them, and learns nothing by it."""
    wanted = as_uuid(key)
    found = {
        "contract": SavedContract.objects.filter(pk=wanted).first(),
        "pack_run": PackRun.objects.filter(pk=wanted).first(),
        "receipt": Receipt.objects.filter(public_id=wanted).first(),
    }
    if not any(found.values()):
        raise Refusal("No contract, pack run or receipt has this ID. Check it.", "on")
    return found


@transaction.atomic
def place(actor: Actor, key: str, reason: str) -> Hold:
    """`key` is the ID of a contract, a pack's run or a receipt."""
    actor.require("erasure.manage")
    thing = _thing(key)
    reason = written(reason, "reason", "Say why it must be kept, such as which case needs it.")
    hold = Hold.objects.create(**thing, reason=reason, placed_by=actor.person)
    ledger.append(actor, "hold.placed", hold.subject, hold=hold.pk, reason=Erasable(reason))
    return Hold.objects.get(pk=hold.pk)


@transaction.atomic
def release(actor: Actor, hold: Hold) -> None:
    """What it alone has kept is then erased at once."""
    actor.require("erasure.manage")
    in_force = Hold.objects.filter(pk=hold.pk, released_at=None)
    if not in_force.update(released_at=Now(), released_by=actor.person):
        raise Conflict("It has been released already.")
    Task.objects.filter(due_at__gt=Now()).update(due_at=Now())
    # One that is due within a minute may be with a worker.
    resting = Erasure.objects.filter(state=ErasureState.DONE, due_at__gt=Now() + _SOON)
    resting.update(due_at=Now())
    Task.objects.bulk_create(_kept_against_their_contract(hold))
    wake("erasure.work")
    ledger.append(actor, "hold.released", hold.subject, hold=hold.pk)


def _kept_against_their_contract(hold: Hold) -> list[Task]:
    """The non-matches of the receipts that were sealed while it was in force."""
    under_it = Q(run__contract_version__contract=hold.contract_id) if hold.contract else Q()
    receipts = Receipt.objects.filter(
        under_it,
        sealed_at__gte=hold.placed_at,
        contract_json__contains='"keep_non_matches":false',
        erasures=None,
    )
    return [
        task_for(Found(place), Authority("contract"), due_at=Now())
        for receipt in receipts
        if not receipt.contract.keep_non_matches
        for part in (receipt, *receipt.sides.values())
        for place in stages.places_of(part, "values")
    ]
