"""Saving and editing packs."""

from collections.abc import Collection

from django.db import IntegrityError, transaction
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from scanbase.actors import Actor, Conflict
from scanbase.audiences import require_member
from scanloop.contracts.pack import Pack
from scanloop.contracts.shared_values import check_values
from scanloop.errors import Problems, suggest
from scans.models import PackSchedule, PackVersion, SavedContract, SavedPack


def require_operator(actor: Actor, pack: SavedPack) -> None:
    actor.require("scans.operate")
    require_member(actor.person, *pack.tool_names, hidden="A part of this pack")


def written(version: PackVersion) -> Pack:
    """With the names that its contracts have now."""
    pack = version.definition
    found = SavedContract.objects.filter(pk__in=pack.contracts).values_list("pk", "name")
    names = {str(key): name for key, name in found}
    return pack.model_copy(update={"contracts": [names.get(key, key) for key in pack.contracts]})


def as_stored(actor: Actor, pack: Pack, already: Collection[object] = ()) -> Pack:
    """With IDs in place of names. Only contracts that it `already` has may be archived."""
    visible = SavedContract.objects.visible_to(actor.person).filter(listed=True)
    found = {saved.name: saved for saved in visible.filter(name__in=pack.contracts)}
    problems = Problems()
    for number, name in enumerate(pack.contracts):
        key = f"contracts.{number}"
        if name not in found:
            advice = suggest(name, visible.in_use().values_list("name", flat=True))
            problems.add(f"There is no contract {name!r:.210}. {advice}", key)
        elif found[name].pk not in already:
            with problems.noting():
                found[name].require_in_use(key)
    problems.refuse_if_any()
    return pack.model_copy(update={"contracts": [str(found[name].pk) for name in pack.contracts]})


@transaction.atomic
def create(actor: Actor, pack: Pack) -> SavedPack:
    actor.require("scans.operate")
    saved = SavedPack()
    _add_version(actor, saved, as_stored(actor, pack), "pack.saved")
    return SavedPack.objects.get(pk=saved.pk)


@transaction.atomic
def edit(actor: Actor, saved: SavedPack, pack: Pack, based_on: int | None = None) -> SavedPack:
    """Makes a new version, unless nothing changed. Its schedule passes to the editor."""
    saved = SavedPack.objects.select_for_update(no_key=True).get(pk=saved.pk)
    require_operator(actor, saved)
    saved.require_in_use()
    saved.require_current(based_on)
    stored = as_stored(actor, pack, saved.contract_ids)
    if saved.differs_from(stored):
        PackSchedule.objects.filter(pack=saved).update(owner=actor.person)
        _add_version(actor, saved, stored, "pack.edited")
    return SavedPack.objects.get(pk=saved.pk)


def _add_version(actor: Actor, saved: SavedPack, stored: Pack, action: str) -> None:
    # The lock keeps each from being deleted meanwhile.
    found = SavedContract.objects.filter(pk__in=stored.contracts).order_by("pk")
    contracts = list(found.select_for_update(no_key=True).with_current())
    if len(contracts) < len(stored.contracts):
        raise Conflict("One of its contracts has just been deleted.", "contracts")
    require_member(actor.person, *{name for one in contracts for name in one.tool_names})
    definitions = [one.current.definition for one in contracts]
    check_values(definitions, stored.parameters, timezone.now(), whole=False)
    saved.name = stored.name
    saved.contract_ids = stored.contracts
    try:
        saved.save()
    except IntegrityError:
        raise Conflict(
            f"A pack called {stored.name!r} exists, and may be archived. "
            "Choose another name, or edit that one.",
            "name",
        ) from None
    version = saved.add_version(actor, stored)
    ledger.append(actor, action, saved.subject, name=Erasable(saved.name), **version.ledger_detail)
