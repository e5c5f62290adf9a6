"""Jobs, for a caller that would rather not wait for heavy work."""

from typing import Any, Literal
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from ninja import Header, Router, Schema

from scanbase.actors import Conflict
from scanbase.background import asking
from scanbase.background.models import Job
from scanbase.background.pages import result_download
from scanbase.background.work import Work
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call, file_reply
from scanloop.records.jsondata import encode
from scanloop.records.times import instant

router = Router(tags=["Jobs"])

PREFER: Any = Header(  # type: ignore[type-arg]
    "", alias="Prefer", description="With respond-async, the reply is 202 and a job."
)


class JobReply(Schema):
    id: UUID
    title: str
    state: Literal["waiting", "running", "done", "failed", "cancelled"]
    done: int
    total: int | None
    problem: str | None
    result_url: str | None
    created_at: str
    expires_at: str | None


OR_A_JOB: dict[Any, Any] = {202: JobReply, **PROBLEMS}


def _address(path: str) -> str:
    return f"{settings.SITE_URL}/api/v1/{path}"


def _result_url(job: Job) -> str | None:
    if job.made_id:
        return _address(f"proposals/{job.made_id}")
    return _address(f"jobs/{job.pk}/result") if job.file_name else None


def _reply(job: Job) -> dict[str, Any]:
    return {
        "id": job.pk,
        "title": job.title,
        "state": str(job.state),
        "done": job.done,
        "total": job.total or None,
        "problem": job.problem or None,
        "result_url": _result_url(job),
        "created_at": instant(job.created_at),
        "expires_at": instant(job.expires_at) if job.expires_at else None,
    }


def wants_a_job(prefer: str) -> bool:
    """As in RFC 7240."""
    return "respond-async" in (one.partition(";")[0].strip() for one in prefer.lower().split(","))


def accepted(request: Call, work: Work) -> HttpResponse:
    job = asking.start(request.auth, work)
    headers = {"Location": _address(f"jobs/{job.pk}"), "Preference-Applied": "respond-async"}
    return HttpResponse(encode(_reply(job)), "application/json", 202, headers=headers)


@router.get("/jobs", response={200: list[JobReply], **PROBLEMS})
def list_jobs(request: Call) -> list[dict[str, Any]]:
    """Your own that have not expired, newest first."""
    return list(map(_reply, asking.visible_to(request.auth)))


@router.get("/jobs/{job_id}", response={200: JobReply, **PROBLEMS})
def get_job(request: Call, job_id: UUID) -> dict[str, Any]:
    """How far it has come. Once it is done, get result_url."""
    return _reply(asking.find(request.auth, job_id))


@router.post("/jobs/{job_id}/cancel", response={200: JobReply, **PROBLEMS})
def cancel_job(request: Call, job_id: UUID) -> dict[str, Any]:
    """Stop it, unless it has ended."""
    job = asking.find(request.auth, job_id)
    asking.cancel(job)
    return _reply(job)


@router.get(
    "/jobs/{job_id}/result", response=PROBLEMS, openapi_extra=file_reply("application/octet-stream")
)
def get_job_result(request: Call, job_id: UUID) -> HttpResponseBase:
    """What the route would have answered, had you waited."""
    job = asking.find(request.auth, job_id)
    if not job.file_name:
        raise Conflict(f"This job is {job.state}, and has no file. Wait for its result_url.")
    return result_download(request, job)
