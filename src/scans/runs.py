"""Starting, cancelling and retrying runs."""

import uuid
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from receipts import ledger
from receipts.models import Receipt
from receipts.tool_changes import reads_alike
from scanbase.actors import Actor, Conflict, Idempotency
from scanbase.audiences import require_member
from scanloop.contracts.contract import Contract
from scanloop.contracts.plan import Plan
from scanloop.engine.observed import Observed
from scanloop.errors import Refusal
from scanloop.readers.snapshots import FileReader
from scans import contracts, id_sets, tools
from scans.models import ContractVersion, IdSet, Run, SavedContract
from scans.work.waking import wake


@transaction.atomic
def start(
    actor: Actor,
    contract: SavedContract | Contract,
    as_of: datetime | None = None,
    once: Idempotency | None = None,
) -> Run:
    """Freezes the contract version, the tool version, the IDs and the as-of time."""
    actor.require("scans.operate")
    if isinstance(contract, SavedContract):
        require_member(actor.person, *contract.tool_names)
    earlier = _started_with(actor, once) if once else None
    if earlier:
        return earlier
    if isinstance(contract, Contract):
        contract = contracts.create(actor, contract, listed=False, as_of=as_of)
    return _open(
        actor, contract.current, contract.current.id_set, as_of, as_of is not None, once=once
    )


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
    id_set = id_sets.for_retry(run.tool, receipt)
    return _open(
        actor,
        run.contract_version,
        id_set,
        receipt.as_of,
        receipt.as_of_given,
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
    if Run.objects.active().filter(pk=run.pk, interrupted=None).update(interrupted="cancelled"):
        wake()
        ledger.append(actor, "run.cancelled", f"receipt:{run.id}")


def _started_with(actor: Actor, once: Idempotency) -> Run | None:
    earlier: Run | None = once.earlier(actor.person, Run.objects.filter(started_by=actor.person))
    if earlier:
        require_member(actor.person, *earlier.receipt.tool_names)
    return earlier


def _inherited(earlier: Receipt, plan: Plan) -> Observed:
    """Which fields the records had says nothing of a tool that now looks elsewhere."""
    observed = Observed.restore(earlier.run.observed)
    if reads_alike(earlier.judge, plan):
        return observed
    return Observed(notes=observed.notes, warnings=observed.warnings, dates=observed.dates)


def _open(
    actor: Actor,
    version: ContractVersion,
    id_set: IdSet | None,
    as_of: datetime | None,
    as_of_given: bool,
    *,
    once: Idempotency | None,
    retry_of: Receipt | None = None,
) -> Run:
    contract = version.definition
    run_id = uuid.uuid4()
    tool = tools.find(actor, contract.tool)
    as_of = as_of or timezone.now().replace(microsecond=0)
    obstacle = tool.current.definition.obstacle
    if obstacle:
        raise Refusal(f"{tool.name} cannot be read. {obstacle}")
    try:
        plan = Plan(tool.current.definition, contract, as_of)
    except Refusal as refusal:
        raise Refusal(
            f"The contract does not fit version {tool.current.number} of its tool. "
            f"Edit it. {refusal}"
        ) from None
    receipt = Receipt.objects.create(
        public_id=run_id,
        title=contract.name,
        tool_name=tool.name,
        origins=sorted(id_set.tool_names - {tool.name}) if id_set else [],
        tool_json=tool.current.json,
        contract_json=version.json,
        as_of=as_of,
        as_of_given=as_of_given,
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
        needs_snapshot=issubclass(tool.current.definition.reader, FileReader),
        chain_began_at=retry_of.run.chain_began_at if retry_of else timezone.now(),
        observed=_inherited(retry_of, plan).stored() if retry_of else None,
        started_by=actor.person,
        via=actor.via,
        idempotency_key=once.key if once else None,
        request_hash=once.request_hash if once else None,
    )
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
    )
    return run
