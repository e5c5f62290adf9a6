"""`/healthz`."""

import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

from scanbase import disks
from scanledger.operations import heartbeats, space, unavailable


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        heartbeats.client(settings.REDIS_URL).ping()
    except (Error, redis.RedisError) as error:
        return unavailable.response("/healthz", " ".join([_trouble(error), *_about_disks()]))
    if disks.DATABASE in disks.full():
        return unavailable.response("/healthz", disks.DATABASE.is_full)
    return HttpResponse("\n".join(["ok", *_about_disks()]), "text/plain")


def _about_disks() -> list[str]:
    """Anyone may read this, so it has no figures."""
    said = []
    for state in space.states():
        if state.is_full:
            said.append(state.disk.is_full)
        elif state.is_low:
            said.append(f"{state.disk.title} is nearly full.")
    return said


def _trouble(error: Exception) -> str:
    server = "PostgreSQL" if isinstance(error, Error) else "Redis"
    if "certificate verify failed" in str(error):
        return f"The TLS certificate of {server} is not trusted."
    return f"{server} does not answer."
