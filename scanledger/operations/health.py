"""`/healthz`."""

import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

from scanledger.operations import pulses


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        pulses.client(settings.REDIS_URL).ping()
    except (Error, redis.RedisError) as error:
        down = "PostgreSQL" if isinstance(error, Error) else "Redis"
        return HttpResponse(f"{down} does not answer.", "text/plain", status=503)
    return HttpResponse("ok", "text/plain")
