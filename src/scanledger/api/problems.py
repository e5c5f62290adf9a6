"""Every error as RFC 9457 problem JSON."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja import NinjaAPI, Schema
from ninja.errors import AuthenticationError, HttpError, ValidationError

from scanbase.actors import Conflict
from scanbase.versioned import Stale
from scanledger.operations import unavailable
from scanloop.errors import Refusal
from scanloop.records.documents import refusal_from
from scans.uploads import TooLarge

logger = logging.getLogger(__name__)


class KeyProblem(Schema):
    key: str
    message: str


class Problem(Schema):
    title: str
    status: int
    detail: str
    errors: list[KeyProblem] = []


PROBLEMS = {frozenset({401, 403, 404, 409, 412, 413, 422, 503}): Problem}


def problem(status: int, detail: str, **more: Any) -> HttpResponse:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        **more,
    }
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JsonResponse(
        body, status=status, content_type="application/problem+json", headers=headers
    )


def _refused(refusal: Refusal) -> HttpResponse:
    errors = [one._asdict() for one in refusal.problems]
    return problem(
        409 if isinstance(refusal, Conflict) else 413 if isinstance(refusal, TooLarge) else 422,
        str(refusal),
        errors=errors,
    )


def _invalid(error: ValidationError) -> HttpResponse:
    # Ninja starts each place with where the value came from and, for a body, the name of the view's
    # argument.
    places = [
        one | {"loc": one["loc"][2 if one["loc"][0] == "body" else 1 :]} for one in error.errors
    ]
    if any(one["loc"][0] == "path" for one in error.errors):
        return problem(404, "Nothing has this ID. Use the id from an earlier reply.")
    if places[0]["type"] == "missing" and not places[0]["loc"]:
        return problem(422, "The request has no body. Send a JSON object.")
    return _refused(refusal_from(places))


def _unparsed(error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, ValueError):
        return problem(422, f"The body is not JSON: {error.__cause__}.")
    return problem(error.status_code, str(error))


def _unreadable(_: Exception) -> HttpResponse:
    """Django reads a form or a query only when it is asked for, which is inside the route."""
    advice = (
        "Send a file as multipart/form-data, with a boundary, a short name, "
        "and only the keys of the route."
    )
    return problem(422, f"The request's form or query cannot be read. {advice}")


def _crashed(request: HttpRequest, error: Any) -> HttpResponse:
    unavailable.note_failure(request, error)
    logger.error("The API could not answer.", exc_info=error)
    return problem(500, "Scanledger could not answer. Try again. Its log has the cause.")


def install(api: NinjaAPI) -> None:
    no_token = "Send a valid token as Authorization: Bearer TOKEN. Make one on your account page."
    answers: dict[type[Exception], Callable[[Any], HttpResponse]] = {
        AuthenticationError: lambda _: problem(401, no_token),
        PermissionDenied: lambda error: problem(403, str(error)),
        Http404: lambda _: problem(
            404, "Nothing that you may see has this ID. Use the id from an earlier reply."
        ),
        Refusal: _refused,
        Stale: lambda _: problem(412, "It has changed since you read it. Read it again."),
        ValidationError: _invalid,
        HttpError: _unparsed,
        **dict.fromkeys((MultiPartParserError, BadRequest, SuspiciousOperation), _unreadable),
    }
    for kind, answer in answers.items():
        api.add_exception_handler(kind, _handler(answer))
    api.add_exception_handler(Exception, _crashed)


def _handler(answer: Callable[[Any], HttpResponse]) -> Callable[[Any, Any], HttpResponse]:
    return lambda _request, error: answer(error)


def no_route(request: HttpRequest) -> HttpResponse:
    return problem(404, "There is no such route. /api/v1/openapi.json lists them.")
