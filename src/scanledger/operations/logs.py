"""What goes into the log.

An address can hold an ID, a search or a one-time link, so only its pattern does.
"""

import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

logger = logging.getLogger("scanledger.requests")

View = Callable[[HttpRequest], HttpResponse]


def _route(request: HttpRequest) -> str | None:
    return f"/{request.resolver_match.route}" if request.resolver_match else None


class OwnFieldsOnly(logging.Filter):
    """Django attaches the request to an error, and Celery the task."""

    def filter(self, record: logging.LogRecord) -> bool:
        vars(record).pop("data", None)
        request = vars(record).pop("request", None)
        if record.name == "django.request" and request:
            record.msg = "%s %s failed."
            record.args = (request.method, _route(request))
        return True


def log_requests(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        began = time.monotonic()
        response = get_response(request)
        if logger.isEnabledFor(logging.INFO) and request.path != "/healthz":
            user = getattr(getattr(request, "auth", None), "person", None) or getattr(
                request, "user", None
            )
            fields = {
                "method": request.method,
                "route": _route(request),
                "status": response.status_code,
            }
            fields |= {
                "ms": round(1000 * (time.monotonic() - began)),
                "user": (user and user.get_username()) or None,
            }
            logger.info("%(method)s %(route)s %(status)s", fields, extra=fields)
        return response

    return middleware
