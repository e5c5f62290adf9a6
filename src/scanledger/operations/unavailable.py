"""The answer to a request that cannot be served for now: 503, the cause, and when to come back."""

import sys
from collections.abc import Callable
from typing import Any

from django.core.signals import got_request_exception
from django.db import connection
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from redis import RedisError

from scanbase import disks
from scanbase.faults import is_database_away, was_cut_off

View = Callable[[HttpRequest], HttpResponse]

RETRY_SECONDS = 5
BUSY = "Scanledger is busy, and did not start on this request."
_NO_DATABASE = "PostgreSQL does not answer."
_NO_REDIS = (
    "Redis does not answer. It guards against guessing, so no password or code can be checked."
)
_FAILURE = "scanledger.failure"


def response(path: str, cause: str) -> HttpResponse:
    """It needs neither PostgreSQL nor Redis."""
    headers = {"Retry-After": str(RETRY_SECONDS), "Cache-Control": "no-store"}
    if path == "/healthz":
        return HttpResponse(cause, "text/plain", status=503, headers=headers)
    if path.startswith(("/api/", "/mcp")):
        problem = {
            "type": "about:blank",
            "title": "Service Unavailable",
            "status": 503,
            "detail": f"{cause} Try again shortly.",
        }
        return JsonResponse(
            problem, status=503, content_type="application/problem+json", headers=headers
        )
    return HttpResponse(render_to_string("503.html", {"cause": cause}), status=503, headers=headers)


def cause_of(error: BaseException) -> str | None:
    """None unless it comes of something that Scanledger depends on."""
    disk = disks.note_if_full(error)
    if disk:
        return disk.is_full
    if is_database_away(error):
        # It stops when it cannot write its log.
        is_full = disks.DATABASE.has_no_room()
        return f"{_NO_DATABASE} {disks.DATABASE.is_full}" if is_full else _NO_DATABASE
    return _NO_REDIS if isinstance(error, RedisError) else None


def note_failure(request: HttpRequest, error: BaseException | None) -> None:
    request.META[_FAILURE] = error


@receiver(got_request_exception)
def _note_failure(request: HttpRequest | None = None, **_: Any) -> None:
    """Django has made a 500 of an error by the time that any middleware sees it."""
    if request:
        note_failure(request, sys.exception())


def naming_outages(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        answer = get_response(request)
        error = request.META.pop(_FAILURE, None)
        if error and request.method in ("GET", "HEAD") and was_cut_off(error):
            connection.close()  # The next comes from the pool, which waits for a restart.
            answer = get_response(request)
            error = request.META.pop(_FAILURE, None)
        cause = error and cause_of(error)
        return response(request.path, cause) if cause else answer

    return middleware
