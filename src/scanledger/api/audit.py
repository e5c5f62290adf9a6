from typing import Any, Literal

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from receipts import signing
from receipts.models import LedgerEntry
from scanledger.api.paging import by_number, narrowed
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call, file_reply
from scanledger.audit import checkpoints, integrity
from scanledger.audit.models import Check
from scanledger.audit.sentences import told
from scanloop.contracts.contract import AsOf
from scanloop.records.times import instant

router = Router(tags=["Audit"])
_AUDITOR = Bearer("audit.inspect")
_PEM = "application/x-pem-file"


@router.get("/keys", response=PROBLEMS, openapi_extra=file_reply(_PEM))
def get_keys(request: Call) -> HttpResponse:
    """The public signing keys as PEM, newest first."""
    return HttpResponse(signing.public_keys(), content_type=_PEM)


@router.post(
    "/checkpoints",
    auth=_AUDITOR,
    response=PROBLEMS,
    openapi_extra=file_reply("application/json"),
)
def make_checkpoint(request: Call) -> HttpResponse:
    """A signed checkpoint of the ledger as it is now, to keep elsewhere."""
    return HttpResponse(checkpoints.make(request.auth).envelope, content_type="application/json")


class EntryReply(Schema):
    number: int
    at: str
    actor: str | None
    action: str
    subject: str
    sentence: str
    hash: str
    body: str


class EntryPage(Schema):
    items: list[EntryReply]
    next_cursor: str | None


@router.get("/ledger", response={200: EntryPage, **PROBLEMS}, auth=_AUDITOR)
def list_ledger(
    request: Call,
    action: str = "",
    subject: str = "",
    actor: str = "",
    since: AsOf | None = None,
    until: AsOf | None = None,
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """Oldest first. `action` is how one begins, such as proposal. A cursor is an entry's number."""
    found = narrowed(
        LedgerEntry.objects.all(),
        action__startswith=action,
        subject=subject,
        actor=actor,
        at__gte=since,
        at__lt=until,
    )
    page = by_number(found, limit, cursor)
    same = ("number", "actor", "action", "subject", "hash", "body")
    items = [
        {key: getattr(one.entry, key) for key in same}
        | {"at": instant(one.entry.at), "sentence": str(one)}
        for one in told(page.rows)
    ]
    return {"items": items, "next_cursor": page.next_cursor}


class CheckReply(Schema):
    id: int
    state: Literal["running", "done", "cancelled"]
    entries: int
    entries_done: int
    erased: int
    not_replayed: int
    faults: list[str]
    more_faults: int


def _check(check: Check) -> dict[str, Any]:
    same = ("id", "entries", "entries_done", "erased", "not_replayed", "more_faults")
    ended = "cancelled" if check.cancelled else "done"
    return {
        **{key: getattr(check, key) for key in same},
        "state": ended if check.finished_at else "running",
        "faults": [fault["text"] for fault in check.faults],
    }


@router.post("/checks", response={202: CheckReply, **PROBLEMS}, auth=_AUDITOR)
def start_check(request: Call) -> Status[Any]:
    """Start an integrity check. It has passed once it is done with no fault."""
    return Status(202, _check(Check.objects.get(pk=integrity.start(request.auth).pk)))


@router.get("/checks/{check_id}", response={200: CheckReply, **PROBLEMS}, auth=_AUDITOR)
def get_check(request: Call, check_id: int) -> dict[str, Any]:
    return _check(get_object_or_404(Check, pk=check_id))
