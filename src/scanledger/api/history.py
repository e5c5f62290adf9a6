"""Lists of runs and of receipts, newest first."""

from typing import Any, Literal
from uuid import UUID

from ninja import Router, Schema

from receipts.models import Receipt
from receipts.verdicts import Tone
from scanledger.api import runs
from scanledger.api.paging import narrowed, newest_first
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call
from scanledger.api.receipts import Counts
from scanloop.contracts.contract import AsOf
from scanloop.records.times import instant
from scans.models import Run

router = Router(tags=["Receipts"], exclude_unset=True)

State = Literal["queued", "running", "done"]

_IN_STATE: dict[State | None, dict[str, object]] = {
    None: {},
    "queued": {"claimed_at__isnull": True, "finished_at__isnull": True},
    "running": {"claimed_at__isnull": False, "finished_at__isnull": True},
    "done": {"finished_at__isnull": False},
}


class RunRow(Schema):
    id: UUID
    state: State
    name: str
    contract_id: UUID
    contract_version: int
    tool: str
    pack_run_id: UUID | None
    started_by: str
    started_at: str
    verdict: Tone | None
    result: str | None


class ReceiptRow(RunRow):
    as_of: str
    sealed_at: str
    digest: str
    is_retry: bool
    counts: Counts


class RunPage(Schema):
    items: list[RunRow]
    next_cursor: str | None


class ReceiptPage(Schema):
    items: list[ReceiptRow]
    next_cursor: str | None


def _run(run: Run) -> dict[str, Any]:
    verdict = run.receipt.verdict if run.finished_at else None
    return {
        "id": run.pk,
        "state": run.state,
        "name": run.receipt.title,
        "contract_id": run.contract_version.contract_id,
        "contract_version": run.contract_version.number,
        "tool": run.receipt.tool_name,
        "pack_run_id": run.pack_run_id,
        "started_by": run.started_by.username,
        "started_at": instant(run.created_at),
        "verdict": verdict and verdict.tone,
        "result": verdict and str(verdict),
    }


def _receipt(run: Run) -> dict[str, Any]:
    receipt = run.receipt
    assert receipt.sealed_at
    return _run(run) | {
        "as_of": instant(receipt.as_of),
        "sealed_at": instant(receipt.sealed_at),
        "digest": receipt.digest,
        "is_retry": receipt.retry_of_id is not None,
        "counts": receipt.combined.document(),
    }


def _visible(request: Call, contract_id: UUID | None, tool: str, pack_run_id: UUID | None) -> Any:
    return narrowed(
        Run.objects.visible_to(request.auth.person).for_lists(),
        contract_version__contract=contract_id,
        tool__name=tool,
        pack_parts__pack_run=pack_run_id,
    )


# One path has one router, which serves all of its methods.
@runs.router.get("/runs", response={200: RunPage, **PROBLEMS})
def list_runs(
    request: Call,
    contract_id: UUID | None = None,
    tool: str = "",
    pack_run_id: UUID | None = None,
    state: State | None = None,
    started_by: str = "",
    since: AsOf | None = None,
    until: AsOf | None = None,
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """By when they started. Pass next_cursor as cursor for the next page."""
    found = narrowed(
        _visible(request, contract_id, tool, pack_run_id),
        started_by__username=started_by,
        created_at__gte=since,
        created_at__lt=until,
        **_IN_STATE[state],
    )
    page = newest_first(found, "created_at", limit, cursor)
    return {"items": list(map(_run, page.rows)), "next_cursor": page.next_cursor}


@router.get("/receipts", response={200: ReceiptPage, **PROBLEMS})
def list_receipts(
    request: Call,
    contract_id: UUID | None = None,
    tool: str = "",
    pack_run_id: UUID | None = None,
    verdict: Tone | None = None,
    since: AsOf | None = None,
    until: AsOf | None = None,
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """By when they were sealed. A retry's verdict and counts take in the runs before it."""
    found = narrowed(
        _visible(request, contract_id, tool, pack_run_id),
        finished_at__isnull=False,
        finished_at__gte=since,
        finished_at__lt=until,
    )
    if verdict:
        found = found.filter(receipt__in=Receipt.objects.with_verdict(verdict))
    page = newest_first(found, "finished_at", limit, cursor)
    return {"items": list(map(_receipt, page.rows)), "next_cursor": page.next_cursor}
