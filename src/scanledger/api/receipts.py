from typing import Any
from uuid import UUID

import pydantic
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema, Status

from receipts import items, sampling
from receipts.browsing.selections import Selection
from receipts.browsing.stored_selections import StoredSelection
from receipts.documents import item_page, receipt_document
from receipts.exports.work import ItemExport, items_file
from receipts.models import Receipt
from receipts.results import Results
from scanbase.background.work import Progress
from scanbase.web.downloads import MEDIA_TYPES, Format, download
from scanledger.api.jobs import OR_A_JOB, PREFER, accepted, wants_a_job
from scanledger.api.paging import page_start
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call, file_reply
from scanledger.audit.bundles.writing import Bundle
from scanledger.reports import writing
from scanloop.engine.data_age import Copy
from scanloop.engine.receipt import NextAction
from scanloop.engine.stopping import StopReason
from scanloop.errors import Code
from scanloop.records.documents import Document
from scanloop.records.outcomes import Outcome, item_document

router = Router(tags=["Receipts"], exclude_unset=True)

_WHERE: Any = Query(  # type: ignore[type-arg]
    [], description="Conditions such as total>=1000, region=North or shipped is null."
)


class Counts(pydantic.BaseModel):
    requested: int
    scanned: int
    matched: int
    not_matched: int
    failed: int
    not_scanned: int
    not_found: int
    borderline: int
    truncated: bool
    next_safe_action: NextAction


class Listed(pydantic.BaseModel):
    item_id: str
    label: str | None = None
    source_ref: str | None = None
    source_version: str | None = None
    erased: bool = False
    erased_at: str | None = None


class Match(Listed):
    evidence: str


class Failure(Listed):
    code: Code
    reason: str


class WarningReply(pydantic.BaseModel):
    code: str
    message: str


class DataAgeReply(pydantic.BaseModel):
    of: Copy
    since: str
    seconds: int


class Coverage(Schema):
    tool: str
    requested: int
    read: int
    failed: int
    not_scanned: int
    not_found: int
    truncated: bool
    unrelated: int | None


class ReceiptReply(Counts):
    id: UUID
    tool: str
    as_of: str
    parameters: dict[str, Any]
    related: dict[str, Coverage]
    stop_reason: StopReason
    notes: list[str]
    warnings: list[WarningReply]
    data_ages: list[DataAgeReply]
    reads: int
    erased: int = 0
    summary: dict[str, Any] | None
    matches: list[Match]
    failures: list[Failure]
    matches_omitted: int
    failures_omitted: int
    digest: str
    digest_version: int
    retry_of: UUID | None = None
    combined: Counts | None = None


class ItemReply(Listed):
    outcome: Outcome
    values: dict[str, Any] | None
    inputs: dict[str, Any] | None = None
    read_at: str | None
    borderline: bool = False
    evidence: str | None = None
    code: Code | None = None
    reason: str | None = None


class ItemPage(Schema):
    items: list[ItemReply]
    next_cursor: str | None


def find_receipt(request: Call, receipt_id: UUID) -> Receipt:
    return get_object_or_404(Receipt.objects.visible_to(request.auth.person), public_id=receipt_id)


@router.get("/receipts/{receipt_id}", response={200: ReceiptReply, **PROBLEMS})
def get_receipt(request: Call, receipt_id: UUID, chain: bool = False) -> dict[str, Any]:
    """The receipt, with at most 20 matches and 20 failures. With chain, a retry takes in the runs
    before it.
    """
    return receipt_document(find_receipt(request, receipt_id), chain)


@router.get("/receipts/{receipt_id}/items", response={200: ItemPage, **PROBLEMS})
def list_items(
    request: Call,
    receipt_id: UUID,
    outcome: Outcome | None = None,
    limit: int = 100,
    cursor: str = "",
    chain: bool = False,
    where: list[str] = _WHERE,
    sort: str = "",
    q: str = "",
) -> dict[str, Any]:
    """Items in the order of the ID set, or by sort. For more, pass next_cursor as cursor."""
    start = page_start(limit, cursor)
    results = Results(find_receipt(request, receipt_id), chain)
    return item_page(Selection(results, outcome, where=where, sort=sort, search=q), start, limit)


@router.get(
    "/receipts/{receipt_id}/export",
    response=OR_A_JOB,
    openapi_extra=file_reply(*MEDIA_TYPES.values()),
)
def export_items(
    request: Call,
    receipt_id: UUID,
    format: Format = "csv",
    outcome: Outcome | None = None,
    chain: bool = False,
    where: list[str] = _WHERE,
    sort: str = "",
    q: str = "",
    prefer: str = PREFER,
) -> HttpResponseBase:
    """The items as a file: all, or those that outcome, where and q leave."""
    results = Results(find_receipt(request, receipt_id), chain)
    selection = Selection(results, outcome, where=where, sort=sort, search=q)
    which = outcome or "items"
    if wants_a_job(prefer):
        return accepted(request, ItemExport(StoredSelection.of(selection), format, which))
    return download(request, items_file(request.auth, selection, format, which))


@router.get(
    "/receipts/{receipt_id}/bundle", response=OR_A_JOB, openapi_extra=file_reply("application/zip")
)
def get_bundle(request: Call, receipt_id: UUID, prefer: str = PREFER) -> HttpResponseBase:
    """The audit bundle, which `scanledger verify` checks."""
    work = Bundle(find_receipt(request, receipt_id).public_id)
    if wants_a_job(prefer):
        return accepted(request, work)
    return download(request, work.run(request.auth, Progress()))


@router.get(
    "/receipts/{receipt_id}/report", response=PROBLEMS, openapi_extra=file_reply("text/html")
)
def get_report(request: Call, receipt_id: UUID) -> HttpResponse:
    """The evidence report, as one HTML file."""
    return writing.of_receipt(request.auth, find_receipt(request, receipt_id)).response()


class SampleRequest(Document):
    size: int
    outcome: Outcome | None = None
    seed: str = ""


class SampleReply(Schema):
    entry: int
    seed: str
    items: list[ItemReply]


@router.post("/receipts/{receipt_id}/samples", response={201: SampleReply, **PROBLEMS})
def draw_sample(request: Call, receipt_id: UUID, body: SampleRequest) -> Status[Any]:
    """A random sample of its items. The ledger records the seed, which gives it again."""
    receipt = find_receipt(request, receipt_id)
    made = sampling.draw(request.auth, receipt, body.size, body.outcome, body.seed)
    drawn = items.at(receipt.pk, sampling.drawn(receipt, made))
    documents = [item_document(receipt.tool_name, item) for item in drawn]
    return Status(201, {"entry": made.number, "seed": made.detail["seed"], "items": documents})
