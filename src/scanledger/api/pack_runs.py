from typing import Any, Literal
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from receipts.documents import receipt_document
from receipts.verdicts import Tone
from scanbase.background.work import Progress
from scanbase.web.downloads import download
from scanledger.api.jobs import OR_A_JOB, PREFER, accepted, wants_a_job
from scanledger.api.life_cycle import find
from scanledger.api.paging import narrowed, newest_first
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import KEY, Bearer, Call, file_reply, once
from scanledger.api.receipts import ReceiptReply
from scanledger.api.runs import seconds_to_wait
from scanledger.audit.bundles.pack_writing import PackBundle
from scanledger.reports import writing
from scanloop.contracts.contract import AsOf
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode
from scanloop.records.times import instant
from scans.findings.lists import accepted_in
from scans.models import PackRun
from scans.packs import running
from scans.packs.results import PackResult, Part, result_for, results_for
from scans.progress import wait_for_pack

router = Router(tags=["Packs"], exclude_unset=True)

_OPERATOR = Bearer("scans.operate")


class PackRunRequest(Document):
    as_of: AsOf | None = None
    parameters: dict[str, Any] | None = None


class Verdicts(Schema):
    clean: int
    matches: int
    incomplete: int


class PackRunRow(Schema):
    id: UUID
    pack_id: UUID
    name: str
    version: int
    state: Literal["running", "done"]
    verdict: Tone | None
    summary: str
    counts: Verdicts
    size: int
    hidden: int
    as_of: str
    started_by: str
    started_at: str
    cancelled: bool
    retry_of: UUID | None
    url: str


class PartReply(Schema):
    contract_id: UUID
    name: str
    state: Literal["queued", "running", "done", "could_not_start"]
    verdict: Tone | None
    result: str | None
    run_id: UUID | None
    seconds: float | None
    accepted: int
    receipt: ReceiptReply | None


class SignOffReply(Schema):
    person: str
    at: str
    comment: str


class PackRunReply(PackRunRow):
    contracts: list[PartReply]
    sign_offs: list[SignOffReply]


class PackRunPage(Schema):
    items: list[PackRunRow]
    next_cursor: str | None


def _row(result: PackResult) -> dict[str, Any]:
    run = result.run
    return {
        "id": run.pk,
        "pack_id": run.pack_id,
        "name": run.title,
        "version": run.version.number,
        "state": "done" if run.sealed_at else "running",
        "verdict": result.verdict and result.verdict.tone,
        "summary": result.summary,
        "counts": {tone: result.tones[tone] for tone in Verdicts.model_fields},
        "size": result.size,
        "hidden": result.hidden,
        "as_of": instant(run.as_of),
        "started_by": run.started_by.username,
        "started_at": instant(run.created_at),
        "cancelled": run.cancelled,
        "retry_of": run.retry_of_id,
        "url": settings.SITE_URL + run.get_absolute_url(),
    }


def _part(part: Part, with_receipt: bool) -> dict[str, Any]:
    receipt = part.receipt if with_receipt else None
    return {
        "contract_id": part.contract_id,
        "name": part.name,
        "state": part.state,
        "verdict": part.verdict and part.verdict.tone,
        "result": part.verdict and str(part.verdict),
        "run_id": part.run and part.run.pk,
        "seconds": round(part.run.seconds, 3) if part.run else None,
        "accepted": accepted_in(receipt).count() if receipt and receipt.combined.matched else 0,
        "receipt": receipt and receipt_document(receipt, chain=True),
    }


def _reply(request: Call, run: PackRun) -> dict[str, Any]:
    result = result_for(request.auth.person, run)
    sign_offs = [] if result.hidden else run.sign_offs.select_related("person").order_by("pk")
    return _row(result) | {
        "contracts": [_part(part, run.sealed_at is not None) for part in result.parts],
        "sign_offs": [
            {"person": one.person.username, "at": instant(one.at), "comment": one.comment}
            for one in sign_offs
        ],
    }


def _find(request: Call, run_id: UUID) -> PackRun:
    return get_object_or_404(PackRun.objects.visible_to(request.auth.person), pk=run_id)


@router.post("/packs/{pack_id}/runs", response={202: PackRunReply, **PROBLEMS}, auth=_OPERATOR)
def start_pack_run(
    request: Call, pack_id: UUID, body: PackRunRequest | None = None, key: str | None = KEY
) -> Status[Any]:
    """Run every contract of the pack, as of one time. It takes an Idempotency-Key."""
    pack = find(request, "pack", pack_id)
    body = body or PackRunRequest()
    repeat = once(key, key and [pack_id, decode(request.body or b"{}")])
    run = running.start(request.auth, pack, body.as_of, repeat, body.parameters)
    return Status(202, _reply(request, run))


@router.get("/pack-runs", response={200: PackRunPage, **PROBLEMS})
def list_pack_runs(
    request: Call,
    pack_id: UUID | None = None,
    state: Literal["running", "done"] | None = None,
    since: AsOf | None = None,
    until: AsOf | None = None,
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """Newest first."""
    found = narrowed(
        PackRun.objects.visible_to(request.auth.person).for_lists(),
        pack=pack_id,
        sealed_at__isnull=state and state == "running",
        created_at__gte=since,
        created_at__lt=until,
    )
    page = newest_first(found, "created_at", limit, cursor)
    results = results_for(request.auth.person, page.rows)
    return {"items": list(map(_row, results)), "next_cursor": page.next_cursor}


@router.get("/pack-runs/{run_id}", response={200: PackRunReply, **PROBLEMS})
def get_pack_run(request: Call, run_id: UUID, wait: float = 0) -> dict[str, Any]:
    """Its verdict and, once it is done, each receipt. `wait` holds the reply for up to 60 s."""
    return _reply(request, wait_for_pack(_find(request, run_id), seconds_to_wait(wait)))


@router.post("/pack-runs/{run_id}/cancel", response={202: PackRunReply, **PROBLEMS}, auth=_OPERATOR)
def cancel_pack_run(request: Call, run_id: UUID) -> Status[Any]:
    """Stop it. Each contract still gets a receipt."""
    running.cancel(request.auth, _find(request, run_id))
    return Status(202, _reply(request, _find(request, run_id)))


@router.post("/pack-runs/{run_id}/retry", response={202: PackRunReply, **PROBLEMS}, auth=_OPERATOR)
def retry_pack_run(request: Call, run_id: UUID, key: str | None = KEY) -> Status[Any]:
    """Start a run of what was incomplete. It keeps the other receipts, and the as-of time."""
    run = running.retry(request.auth, _find(request, run_id), once(key, ["retry", run_id]))
    return Status(202, _reply(request, run))


@router.get("/pack-runs/{run_id}/report", response=PROBLEMS, openapi_extra=file_reply("text/html"))
def get_pack_report(request: Call, run_id: UUID) -> HttpResponse:
    """The evidence report, as one HTML file."""
    return writing.of_pack_run(request.auth, _find(request, run_id)).response()


@router.get(
    "/pack-runs/{run_id}/bundle", response=OR_A_JOB, openapi_extra=file_reply("application/zip")
)
def get_pack_bundle(request: Call, run_id: UUID, prefer: str = PREFER) -> HttpResponseBase:
    """One bundle for the whole run, which `scanledger verify` checks."""
    work = PackBundle(_find(request, run_id).pk)
    if wants_a_job(prefer):
        return accepted(request, work)
    return download(request, work.run(request.auth, Progress()))
