"""Starting, cancelling and retrying the runs of a pack."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q

from receipts import ledger
from scanbase.actors import Actor, Conflict, Idempotency
from scanbase.audiences import require_member
from scanloop.contracts.shared_values import check_values, share_of
from scanloop.errors import Refusal
from scanloop.records.jsondata import encode
from scans import examples, runs
from scans.models import PackPart, PackRun, Run, SavedContract, SavedPack
from scans.packs.saving import require_operator
from scans.packs.turns import advance
from scans.runs import Occasion
from scans.work.waking import wake


class Calendar(NamedTuple):
    """What a schedule works relative dates out from, in place of the as-of time."""

    moment: datetime
    zone: str


class _Wanted(NamedTuple):
    saved: SavedContract
    run: Callable[[], Run]  # Starts it, or gives the one that is kept. Raises Refusal.


@transaction.atomic
def start(
    actor: Actor,
    pack: SavedPack,
    as_of: datetime | None = None,
    once: Idempotency | None = None,
    parameters: Mapping[str, Any] | None = None,
    dates: Calendar | None = None,
) -> PackRun:
    """Freezes the pack's version, and one as-of time."""
    pack = SavedPack.objects.get(pk=pack.pk)
    require_operator(actor, pack)
    earlier = _started_with(actor, once)
    if earlier:
        return earlier
    pack.require_in_use()
    occasion = Occasion.now(as_of)
    definitions = [saved.current.definition for saved in pack.contracts]
    given = dict(parameters or {})
    check_values(definitions, given, occasion.as_of, whole=False)
    pack_run = PackRun(
        pack=pack,
        version=pack.current,
        as_of=occasion.as_of,
        as_of_given=occasion.as_of_given,
        parameters_json=encode(pack.current.definition.parameters | given).decode(),
        dates_from=dates.moment if dates else occasion.as_of,
        timezone=dates.zone if dates else "",
        chain_began_at=occasion.began_at,
    )
    wanted = [_Wanted(saved, partial(_afresh, actor, pack_run, saved)) for saved in pack.contracts]
    return _open(actor, pack_run, wanted, once)


@transaction.atomic
def retry(actor: Actor, earlier: PackRun, once: Idempotency | None = None) -> PackRun:
    """It keeps each receipt that is complete, and the as-of time and values for the rest."""
    parts = _require_operator_of_run(actor, earlier)
    repeat = _started_with(actor, once)
    if repeat:
        return repeat
    earlier = PackRun.objects.select_for_update(no_key=True).get(pk=earlier.pk)
    earlier.pack.require_in_use()
    if not earlier.sealed_at:
        raise Conflict("The pack's run has not ended. Wait for it, or cancel it.")
    later = PackRun.objects.filter(retry_of=earlier).first()
    if later and (once or later.sealed_at):
        raise Conflict(f"It has been retried already, as {later.pk}. Go on from that one.")
    if later:
        return later
    if all(part.run and part.run.receipt.verdict.tone != "incomplete" for part in parts):
        raise Conflict("Every contract has a complete receipt, so there is nothing to retry.")
    _lock(Q(pack_parts__pack_run=earlier))
    frozen = ("pack", "version", "as_of", "as_of_given", "parameters_json")
    pack_run = PackRun(
        **{name: getattr(earlier, name) for name in frozen},
        dates_from=earlier.dates_from,
        timezone=earlier.timezone,
        chain_began_at=earlier.chain_began_at,
        retry_of=earlier,
    )
    wanted = [_Wanted(part.contract, partial(_again, actor, pack_run, part)) for part in parts]
    return _open(actor, pack_run, wanted, once)


@transaction.atomic
def cancel(actor: Actor, pack_run: PackRun) -> None:
    """Each contract still gets a receipt. A run that has ended is left as it is."""
    _require_operator_of_run(actor, pack_run)
    if PackRun.objects.active().filter(pk=pack_run.pk, cancelled=False).update(cancelled=True):
        wholes = pack_run.parts.values("run")
        for run in _lock(Q(pk__in=wholes) | Q(side_of__in=wholes), Q(finished_at=None)):
            if not run.side_of_id:
                runs.cancel(actor, run)
        ledger.append(actor, "pack_run.cancelled", pack_run.subject)


def _lock(*which: Q) -> list[Run]:
    """All before the ledger's lock, which a worker takes while it holds a run's."""
    found = Run.with_sides.filter(*which).order_by("pk")
    return list(found.select_for_update(of=["self"], no_key=True))


def _require_operator_of_run(actor: Actor, pack_run: PackRun) -> list[PackPart]:
    actor.require("scans.operate")
    return wholly_seen(actor, pack_run)


def wholly_seen(actor: Actor, pack_run: PackRun) -> list[PackPart]:
    """Its parts. Raises PermissionDenied if one is hidden from the actor."""
    found = pack_run.parts.select_related("contract__tool", "run__receipt")
    parts = list(found.order_by("position"))
    names = {name for part in parts for name in part.contract.tool_names}
    require_member(actor.person, *names, hidden="A part of this pack")
    return parts


def _started_with(actor: Actor, once: Idempotency | None) -> PackRun | None:
    theirs = PackRun.objects.filter(started_by=actor.person)
    return once.earlier(actor.person, theirs) if once else None


def _afresh(actor: Actor, pack_run: PackRun, saved: SavedContract) -> Run:
    saved.require_in_use()
    unproven = examples.unproven(saved) if actor.route == "schedule" else None
    if unproven:
        raise Conflict(unproven)
    contract = saved.current.definition
    given = share_of(contract, pack_run.parameters, pack_run.dates_from, pack_run.timezone)
    occasion = Occasion(pack_run.as_of, pack_run.as_of_given, pack_run.chain_began_at)
    return runs.start_at(actor, saved, occasion, given)


def _again(actor: Actor, pack_run: PackRun, part: PackPart) -> Run:
    """A retry of single IDs cures no gap or warning, and cannot use an edit of the contract."""
    run = part.run
    if run is None:
        return _afresh(actor, pack_run, part.contract)
    receipt = run.receipt
    is_edited = run.contract_version_id != part.contract.current.pk
    if receipt.verdict.tone != "incomplete" and not is_edited:
        return run
    only_ids = (receipt.failed or receipt.not_scanned) and not (receipt.gaps or receipt.warnings)
    try:
        with transaction.atomic():
            if only_ids and not is_edited:
                return runs.retry(actor, run)
            return _afresh(actor, pack_run, part.contract)
    except Refusal:
        if receipt.verdict.tone != "incomplete":
            raise  # Its verdict is that of a rule which has been replaced.
        return run  # It is as incomplete as one that cannot start, and has what it found.


def _open(
    actor: Actor, pack_run: PackRun, wanted: list[_Wanted], once: Idempotency | None
) -> PackRun:
    pack_run.started_by = actor.person
    pack_run.via = actor.via
    if once:
        pack_run.idempotency_key = once.key
        pack_run.request_hash = once.request_hash
    pack_run.save()
    parts = [_part(pack_run, position, one) for position, one in enumerate(wanted)]
    PackPart.objects.bulk_create(parts)
    own = Run.objects.filter(pack_parts__pack_run=pack_run, created_at__gte=pack_run.created_at)
    with_sides = Run.with_sides.filter(Q(pk__in=own) | Q(side_of__in=own))
    with_sides.update(pack_run=pack_run, held=True)
    ledger.append(
        actor,
        "pack_run.started",
        pack_run.subject,
        pack=str(pack_run.pack_id),
        **pack_run.version.ledger_detail,
        as_of=pack_run.as_of,
        retry_of=pack_run.retry_of_id and str(pack_run.retry_of_id),
        receipts=[part.run_id and str(part.run_id) for part in parts],
    )
    advance(pack_run)
    wake()
    return pack_run


def _part(pack_run: PackRun, position: int, wanted: _Wanted) -> PackPart:
    saved = wanted.saved
    part = PackPart(pack_run=pack_run, position=position, contract=saved, name=saved.name)
    try:
        with transaction.atomic():
            part.run = wanted.run()
    except Refusal as refusal:
        part.obstacle = " ".join(problem.message for problem in refusal.problems)
    return part
