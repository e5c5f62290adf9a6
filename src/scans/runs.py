"""Starting, cancelling and retrying runs."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, Self

from django.db import transaction
from django.utils import timezone

from receipts import ledger
from receipts.erasing.steps import prevents_a_retry
from receipts.models import Receipt
from scanbase.actors import Actor, Conflict, Idempotency
from scanbase.audiences import require_member
from scanloop.contracts.contract import OWN, Contract
from scanloop.contracts.parameters import read_parameters
from scanloop.contracts.plan import Plan
from scanloop.errors import Refusal
from scanloop.records.erased import is_erased
from scanloop.records.values import Values, canonical
from scans import contracts, id_sets, sides, tools
from scans.models import ContractVersion, IdSet, RegisteredTool, Run, SavedContract
from scans.work.waking import wake


class Occasion(NamedTuple):
    """What the runs of a pack, or a run and its retries, have in common."""

    as_of: datetime
    as_of_given: bool
    began_at: datetime

    @classmethod
    def now(cls, as_of: datetime | None = None) -> Self:
        now = timezone.now()
        return cls(as_of or now.replace(microsecond=0), as_of is not None, now)


@transaction.atomic
def start(
    actor: Actor,
    contract: SavedContract | Contract,
    as_of: datetime | None = None,
    once: Idempotency | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> Run:
    """Freezes the versions of the contract and its tools, the IDs, the parameters and the time."""
    actor.require("scans.operate")
    if isinstance(contract, SavedContract):
        require_member(actor.person, *contract.tool_names)
    earlier = _started_with(actor, once) if once else None
    if earlier:
        return earlier
    if isinstance(contract, Contract):
        contract = contracts.create(actor, contract, listed=False, as_of=as_of)
    return start_at(actor, contract, Occasion.now(as_of), parameters, once)


def start_at(
    actor: Actor,
    saved: SavedContract,
    occasion: Occasion,
    parameters: Mapping[str, Any] | None,
    once: Idempotency | None = None,
) -> Run:
    """Call it inside a transaction, once the actor's rights are checked."""
    version = saved.current
    values = read_parameters(version.definition.parameters, parameters)
    return _open(actor, version, version.id_set, occasion, values, once=once)


@transaction.atomic
def retry(actor: Actor, run: Run, once: Idempotency | None = None) -> Run:
    """Scans what failed or was not reached.

    It takes the newest version of the tool, which may hold the cure.
    """
    actor.require("scans.operate")
    require_member(actor.person, *run.receipt.tool_names)
    earlier = _started_with(actor, once) if once else None
    if earlier:
        return earlier
    run = Run.objects.select_for_update(no_key=True).get(pk=run.pk)  # Orders a double click.
    receipt = run.receipt
    if not run.finished_at:
        raise Conflict("The run has not ended. Wait for its receipt, or cancel it.")
    if not (receipt.failed or receipt.not_scanned):
        advice = (
            " Its list of IDs is incomplete, so run the contract again." if receipt.gaps else ""
        )
        raise Conflict(f"No ID failed or was left unscanned, so there is nothing to retry.{advice}")
    under_way = Run.objects.active().filter(receipt__retry_of=receipt).first()
    if under_way:
        # That run cannot hold this key too, so a repeat of the request would start another.
        if once:
            raise Conflict(
                f"A retry is already under way, as {under_way.pk}. Wait for its receipt."
            )
        return under_way
    _require_unerased(receipt)
    sides.require_room(receipt)
    id_set = id_sets.for_retry(run.tool, receipt)
    return _open(
        actor,
        run.contract_version,
        id_set,
        Occasion(receipt.as_of, receipt.as_of_given, run.chain_began_at),
        receipt.parameter_values,
        once=once,
        retry_of=receipt,
    )


@transaction.atomic
def cancel(actor: Actor, run: Run) -> None:
    """Workers stop within a second, and the receipt keeps what they had.

    A run that has ended is left as it is.
    """
    actor.require("scans.operate")
    require_member(actor.person, *run.receipt.tool_names)
    going = Run.with_sides.active().filter(interrupted=None)
    if going.filter(pk=run.pk).update(interrupted="cancelled"):
        going.filter(side_of=run).update(interrupted="cancelled")
        wake()
        ledger.append(actor, "run.cancelled", f"receipt:{run.id}")


def _require_unerased(receipt: Receipt) -> None:
    if prevents_a_retry(receipt):
        raise Conflict("Some of what a retry needs has been erased. Run the contract again.")


def _require_as_read(version: ContractVersion, sets: list[IdSet], retry_of: Receipt | None) -> None:
    """Under the ledger's lock. An erasure that ends later will see the run, and wait for it."""
    if retry_of:
        _require_unerased(retry_of)
    same = [IdSet.objects.filter(pk=one.pk, count=one.count, erased_at=None) for one in sets]
    same_version = ContractVersion.objects.filter(pk=version.pk, json=version.json)
    if not all(rows.exists() for rows in (*same, same_version)):
        raise Conflict("An erasure has just changed the contract or its IDs. Run it again.")


def _started_with(actor: Actor, once: Idempotency) -> Run | None:
    earlier: Run | None = once.earlier(actor.person, Run.objects.filter(started_by=actor.person))
    if earlier:
        require_member(actor.person, *earlier.receipt.tool_names)
    return earlier


def _open(
    actor: Actor,
    version: ContractVersion,
    id_set: IdSet | None,
    occasion: Occasion,
    parameters: Values,
    *,
    once: Idempotency | None,
    retry_of: Receipt | None = None,
) -> Run:
    SavedContract.objects.get(pk=version.contract_id).require_in_use()
    if id_set:
        id_set.require_whole()
    if any(isinstance(value, str) and is_erased(value) for value in parameters.values()):
        raise Conflict("The value of a parameter has been erased. Start a new run.")
    contract = version.definition
    run_id = uuid.uuid4()
    tool = tools.find(actor, contract.tool)
    others = tools.related_to(actor, contract)
    as_of = occasion.as_of
    plan = _plan(tool, others, contract, as_of, parameters)
    if retry_of:
        sides.require_same_types(plan, retry_of)
    readings = sides.other_readings(actor, plan, others, version.created_at, retry_of)
    origins = sides.origins(readings) | (id_set.tool_names if id_set else set())
    has_sides = bool(plan.relations)
    receipt = Receipt.objects.create(
        public_id=run_id,
        title=contract.name,
        tool_name=tool.name,
        origins=sorted(origins - {tool.name}),
        parameters_json=canonical(parameters).decode() if parameters else None,
        tool_json=tool.current.json,
        contract_json=version.json,
        as_of=as_of,
        as_of_given=occasion.as_of_given,
        started_by=actor.person,
        retry_of=retry_of,
    )
    run = Run.objects.create(
        id=run_id,
        receipt=receipt,
        contract_version=version,
        tool=tool,
        tool_version=tool.current,
        id_set=id_set,
        end=min(id_set.count, contract.limits.max_items) if id_set else 0,
        needs_snapshot=plan.tool.settings.needs_snapshot and not has_sides,
        has_sides=has_sides,
        needs_join=has_sides,
        chain_began_at=occasion.began_at,
        observed=sides.inherited(retry_of, plan).stored() if retry_of and not has_sides else None,
        started_by=actor.person,
        via=actor.via,
        idempotency_key=once.key if once else None,
        request_hash=once.request_hash if once else None,
    )
    detail = {}
    if has_sides:
        own = sides.Reading(plan.side(OWN), tool, id_set, retry_of.sides[OWN] if retry_of else None)
        readings = {OWN: own, **readings}
        for name, reading in readings.items():
            sides.open_run(run, name, reading)
        used = [reading.tool for reading in readings.values()]
        detail["tool_versions"] = {one.name: one.current.number for one in used}
    wake()
    ledger.append(
        actor,
        "run.started",
        f"receipt:{run_id}",
        contract=str(version.contract_id),
        contract_version=version.number,
        tool=tool.name,
        tool_version=tool.current.number,
        as_of=as_of,
        retry_of=retry_of and str(retry_of.public_id),
        **detail,
    )
    sets = [id_set, *(reading.id_set for reading in readings.values())]
    _require_as_read(version, list(filter(None, sets)), retry_of)
    return run


def _plan(
    tool: RegisteredTool,
    others: Mapping[str, RegisteredTool],
    contract: Contract,
    as_of: datetime,
    parameters: Values,
) -> Plan:
    for one in (tool, *others.values()):
        obstacle = one.current.definition.obstacle
        if obstacle:
            raise Refusal(f"{one.name} cannot be read. {obstacle}")
    definitions = tools.definitions(others)
    try:
        return Plan(
            tool.current.definition, contract, as_of, others=definitions, parameters=parameters
        )
    except Refusal as refusal:
        which = "the newest versions of its tools"
        if not others:
            which = f"version {tool.current.number} of its tool"
        words = " ".join(problem.message for problem in refusal.problems)
        raise Refusal(f"The contract does not fit {which}. Edit it. {words}") from None
