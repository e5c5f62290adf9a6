"""The four changes, each under the thing's lock and each in the ledger."""

from django.db import transaction
from django.db.models import ProtectedError
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from scanbase.actors import Conflict
from scanledger.lifecycle.base import A, Managed


def lock(managed: Managed[A]) -> None:
    managed.require_rights()
    rows = type(managed.thing)._default_manager.filter(pk=managed.thing.pk)
    found = rows.select_for_update(no_key=True).first()
    if found is None:
        raise Conflict("It has been deleted meanwhile.")
    managed.thing = found


def _record(managed: Managed[A], verb: str) -> None:
    ledger.append(
        managed.actor, f"{managed.kind}.{verb}", managed.subject, name=Erasable(managed.name)
    )


@transaction.atomic
def rename(managed: Managed[A], name: str) -> None:
    lock(managed)
    managed.thing.require_in_use()
    obstacle = managed.why_name_stays()
    if obstacle:
        raise Conflict(obstacle, "name")
    if name.strip() != managed.name:
        before = managed.name
        subject = managed.subject
        managed.rename(name)
        action = f"{managed.kind}.renamed"
        ledger.append(
            managed.actor, action, subject, name=Erasable(before), to=Erasable(managed.name)
        )


@transaction.atomic
def archive(managed: Managed[A]) -> None:
    lock(managed)
    if managed.thing.archived_at is None:
        managed.thing.archived_at = timezone.now()
        managed.thing.save(update_fields=["archived_at"])
        managed.after_archiving()
        _record(managed, "archived")


@transaction.atomic
def restore(managed: Managed[A]) -> None:
    lock(managed)
    if managed.thing.archived_at:
        managed.thing.archived_at = None
        managed.thing.save(update_fields=["archived_at"])
        managed.after_restoring()
        _record(managed, "restored")


@transaction.atomic
def delete(managed: Managed[A]) -> None:
    lock(managed)
    obstacle = managed.why_kept()
    if obstacle:
        raise Conflict(f"{obstacle} Archive it instead.")
    name = managed.name
    subject = managed.subject
    try:
        managed.delete()
    except ProtectedError:
        raise Conflict("It has just come into use. Archive it instead.") from None
    ledger.append(managed.actor, f"{managed.kind}.deleted", subject, name=Erasable(name))
