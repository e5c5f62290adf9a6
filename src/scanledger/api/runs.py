from typing import Any, Literal, Self
from uuid import UUID

import pydantic
from django.shortcuts import get_object_or_404
from ninja import Router, Status

from receipts.documents import receipt_document
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import KEY, Bearer, Call, once
from scanledger.api.receipts import ReceiptReply
from scanloop.contracts.contract import AsOf, Contract
from scanloop.errors import Refusal
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode
from scans import runs
from scans.models import Run, SavedContract
from scans.progress import progress_of, wait_for

router = Router(tags=["Runs"], exclude_unset=True)

MAX_WAIT_SECONDS = 60
_OPERATOR = Bearer("scans.operate")


class RunRequest(Document):
    contract: Contract | None = None
    contract_id: UUID | None = None
    as_of: AsOf | None = None
    parameters: dict[str, Any] | None = None

    @pydantic.model_validator(mode="after")
    def _one_contract(self) -> Self:
        if (self.contract is None) == (self.contract_id is None):
            raise ValueError("Give exactly one of contract and contract_id.")
        return self


class ProgressReply(pydantic.BaseModel):
    scanned: int
    requested: int


class RunReply(pydantic.BaseModel):
    id: UUID
    state: Literal["queued", "running", "done"]
    progress: ProgressReply
    receipt: ReceiptReply | None


def _reply(run: Run, chain: bool = False) -> dict[str, Any]:
    counts = progress_of(run).counts
    return {
        "id": run.id,
        "state": run.state,
        "progress": {"scanned": counts.scanned, "requested": counts.requested},
        "receipt": receipt_document(run.receipt, chain) if run.finished_at else None,
    }


def seconds_to_wait(asked: float) -> float:
    if not asked >= 0:
        raise Refusal("Give a number of seconds, 0 or more.", "wait")
    return min(asked, MAX_WAIT_SECONDS)


def _find(request: Call, run_id: UUID) -> Run:
    return get_object_or_404(Run.objects.visible_to(request.auth.person), pk=run_id)


@router.post("/runs", response={202: RunReply, **PROBLEMS}, auth=_OPERATOR)
def start_run(request: Call, body: RunRequest, key: str | None = KEY) -> Status[Any]:
    """Start a run. The same Idempotency-Key with the same body gives the same run."""
    contract = body.contract or get_object_or_404(
        SavedContract.objects.visible_to(request.auth.person), pk=body.contract_id
    )
    repeat = once(key, key and decode(request.body))
    run = runs.start(request.auth, contract, body.as_of, repeat, body.parameters)
    return Status(202, _reply(run))


@router.get("/runs/{run_id}", response={200: RunReply, **PROBLEMS})
def get_run(request: Call, run_id: UUID, wait: float = 0, chain: bool = False) -> dict[str, Any]:
    """A run and, once it is done, its receipt. With wait, the reply is held until then, for up to
    60 seconds.
    """
    return _reply(wait_for(_find(request, run_id), seconds_to_wait(wait)), chain)


@router.post("/runs/{run_id}/cancel", response={202: RunReply, **PROBLEMS}, auth=_OPERATOR)
def cancel_run(request: Call, run_id: UUID) -> Status[Any]:
    """Stop a run. It still ends with a receipt, which keeps what was scanned."""
    runs.cancel(request.auth, _find(request, run_id))
    return Status(202, _reply(_find(request, run_id)))


@router.post("/runs/{run_id}/retry", response={202: RunReply, **PROBLEMS}, auth=_OPERATOR)
def retry_run(request: Call, run_id: UUID, key: str | None = KEY) -> Status[Any]:
    """Start a run over just the IDs that failed or were not scanned. Its receipt adds combined."""
    return Status(
        202, _reply(runs.retry(request.auth, _find(request, run_id), once(key, ["retry", run_id])))
    )
