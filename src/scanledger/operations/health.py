"""`/healthz`."""

import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

from scanledger.operations import heartbeats


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        heartbeats.client(settings.REDIS_URL).ping()
    except (Error, redis.RedisError) as error:
        return HttpResponse(_trouble(error), "text/plain", status=503)
    return HttpResponse("ok", "text/plain")


def _trouble(error: Exception) -> str:
    server = "PostgreSQL" if isinstance(error, Error) else "Redis"
    if "certificate verify failed" in str(error):
        return f"The TLS certificate of {server} is not trusted."
    return f"{server} does not answer."
