from typing import Any, Literal
from uuid import UUID

from django.http.response import HttpResponseBase
from ninja import Router, Schema

from receipts.exports.work import RelatedExport
from receipts.related.partners import partner_page
from receipts.related.records import RecordList, State, record_page
from scanbase.background.work import Progress
from scanbase.web.downloads import MEDIA_TYPES, Format, download
from scanledger.api.jobs import OR_A_JOB, PREFER, accepted, wants_a_job
from scanledger.api.paging import page_start
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call, file_reply
from scanledger.api.receipts import Listed, find_receipt
from scanloop.errors import Code
from scanloop.records.outcomes import Outcome

router = Router(tags=["Receipts"], exclude_unset=True)


class RecordReply(Listed):
    state: State
    values: dict[str, Any] | None
    inputs: dict[str, Any] | None = None
    read_at: str | None
    code: Code | None = None
    reason: str | None = None


class RecordPage(Schema):
    items: list[RecordReply]
    next_cursor: str | None


class Partner(RecordReply):
    decided: bool


class PartnerPage(Schema):
    item_id: str
    outcome: Outcome
    state: Literal["complete", "open", "null", "unknown"]
    why: str | None
    key: str | None
    size: int
    items: list[Partner]
    next_cursor: str | None


@router.get("/receipts/{receipt_id}/related/{name}", response={200: RecordPage, **PROBLEMS})
def list_related_records(
    request: Call,
    receipt_id: UUID,
    name: str,
    state: State | None = None,
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """The records that were read for one related list. Pass next_cursor as cursor."""
    start = page_start(limit, cursor)
    return record_page(find_receipt(request, receipt_id), name, state, start, limit)


@router.get(
    "/receipts/{receipt_id}/related/{name}/partners", response={200: PartnerPage, **PROBLEMS}
)
def list_partners(
    request: Call, receipt_id: UUID, name: str, item_id: str, limit: int = 100, cursor: str = ""
) -> dict[str, Any]:
    """The records in one item's list, those that decided it first."""
    start = page_start(limit, cursor)
    return partner_page(find_receipt(request, receipt_id), name, item_id, start, limit)


@router.get(
    "/receipts/{receipt_id}/related/{name}/export",
    response=OR_A_JOB,
    openapi_extra=file_reply(*MEDIA_TYPES.values()),
)
def export_related_records(
    request: Call,
    receipt_id: UUID,
    name: str,
    format: Format = "csv",
    state: State | None = None,
    prefer: str = PREFER,
) -> HttpResponseBase:
    """Every record of one related list, or each in one state, as a file."""
    records = RecordList(find_receipt(request, receipt_id), name)
    work = RelatedExport(receipt_id, records.name, format, state)
    if wants_a_job(prefer):
        return accepted(request, work)
    return download(request, work.run(request.auth, Progress()))
