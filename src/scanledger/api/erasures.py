from typing import Any, Literal
from uuid import UUID

from django.conf import settings
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from scanbase.web.downloads import File, download
from scanledger.api.paging import newest_first
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call, file_reply
from scanledger.erasure import listing, requesting, restoring
from scanledger.erasure.ending import known_from
from scanledger.erasure.models import Erasure, Task
from scanledger.erasure.wanted import Wanted
from scanloop.records.times import instant

router = Router(tags=["Privacy"], exclude_unset=True)
ADMIN = Bearer("erasure.manage")
READER = Bearer("erasure.read")
_BYTES = "application/octet-stream"


class ErasureRequest(Wanted):
    reason: str


class PlaceReply(Schema):
    kind: str
    what: str
    where: str
    subject: str | None
    size: int
    state: Literal["found", "erased", "waiting", "lasting"]
    why_kept: str
    note: str
    holds: list[str] = []


class RecordId(Schema):
    tool: str
    item_id: str


class SearchReply(Schema):
    records: int
    theirs: list[RecordId]
    mentions: list[RecordId]
    ending: list[RecordId]
    unknown_ids: list[str]
    places: list[PlaceReply]


class ErasureReply(Schema):
    id: UUID
    state: Literal["pending", "approved", "done", "rejected", "withdrawn", "expired", "stopped"]
    url: str
    tool: str | None
    item_ids: list[str]
    records: int
    reason: str
    asked_by: str
    asked_at: str
    decided_by: str | None
    done_at: str | None
    problem: str | None
    places: list[PlaceReply] = []


class ErasurePage(Schema):
    items: list[ErasureReply]
    next_cursor: str | None


def _places(
    request: Call, tasks: list[Task], *, with_contents: bool = False
) -> list[dict[str, Any]]:
    places = []
    for task, row in zip(tasks, listing.rows_of(request.auth.person, tasks), strict=True):
        holds = {"holds": list(listing.contents_of(task, row))} if with_contents else {}
        places.append(row._asdict() | holds)
    return places


def _brief(erasure: Erasure) -> dict[str, Any]:
    same = ("id", "state", "records", "reason", "asked_by", "decided_by")
    return {key: getattr(erasure, key) for key in same} | {
        "url": settings.SITE_URL + erasure.get_absolute_url(),
        "tool": erasure.tool_name,
        "item_ids": erasure.wanted.ids if erasure.wanted else erasure.kept_ids,
        "asked_at": instant(erasure.asked_at),
        "done_at": erasure.done_at and instant(erasure.done_at),
        "problem": erasure.problem or None,
    }


def _whole(request: Call, key: UUID) -> dict[str, Any]:
    erasure = get_object_or_404(Erasure, pk=key)
    return _brief(erasure) | {"places": _places(request, list(erasure.tasks.order_by("pk")))}


@router.post("/erasures/search", response={200: SearchReply, **PROBLEMS}, auth=ADMIN)
def find_person(request: Call, body: Wanted) -> dict[str, Any]:
    """Each place that holds these IDs or values, with what it holds. It changes nothing."""
    search, tasks = requesting.look(request.auth, body)
    places = _places(request, tasks, with_contents=True)
    known = listing.readable(request.auth.person, known_from(search))
    return {
        "records": search.count,
        "theirs": [one._asdict() for one in known.records],
        "mentions": [one._asdict() for one in known.mentions],
        "ending": [one._asdict() for one in known.ending],
        "unknown_ids": search.unknown_ids,
        "places": places,
    }


@router.get("/erasures/file", response=PROBLEMS, auth=ADMIN, openapi_extra=file_reply(_BYTES))
def get_erasures_file(request: Call) -> HttpResponseBase:
    """The signed file with which a restore applies the erasures that came after its backup."""
    lines = restoring.export(request.auth)
    return download(request, File("erasures.jsonl", _BYTES, lines))


@router.post("/erasures", response={201: ErasureReply, **PROBLEMS}, auth=ADMIN)
def ask_for_erasure(request: Call, body: ErasureRequest) -> Status[Any]:
    """Nothing is erased until another person, who is a reviewer, approves at url."""
    erasure = requesting.ask(request.auth, body.only(Wanted), body.reason)
    return Status(201, _whole(request, erasure.pk))


@router.get("/erasures", response={200: ErasurePage, **PROBLEMS}, auth=READER)
def list_erasures(request: Call, limit: int = 100, cursor: str = "") -> dict[str, Any]:
    """Newest first, without their places."""
    page = newest_first(Erasure.objects.all(), "asked_at", limit, cursor)
    return {"items": list(map(_brief, page.rows)), "next_cursor": page.next_cursor}


@router.get("/erasures/{erasure_id}", response={200: ErasureReply, **PROBLEMS}, auth=READER)
def get_erasure(request: Call, erasure_id: UUID) -> dict[str, Any]:
    """With what was erased, what was kept, and why."""
    return _whole(request, erasure_id)


@router.post(
    "/erasures/{erasure_id}/withdraw", response={200: ErasureReply, **PROBLEMS}, auth=ADMIN
)
def withdraw_erasure(request: Call, erasure_id: UUID) -> dict[str, Any]:
    requesting.withdraw(request.auth, get_object_or_404(Erasure, pk=erasure_id))
    return _whole(request, erasure_id)
