"""How the installation stands, and the page that says so.

It gives counts, and names no tool or contract.
"""

from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from typing import NamedTuple

import redis
from django.conf import settings
from django.db import connection
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals.models import Request, RequestState, Send
from receipts import ledger
from scanbase.actors import Actor
from scanbase.background.models import UNFINISHED, Job
from scanledger.assistant import configuring
from scanledger.operations import heartbeats, space
from scans.models import Run

_ABOUT = {
    "scans": ("Scan workers", "No scan worker is alive, so runs wait in the queue."),
    "deliveries": (
        "Delivery workers",
        "No delivery worker is alive, so nothing that is approved is sent.",
    ),
    "assistant": (
        "Assistant workers",
        "No assistant worker is alive, so the assistant does not answer.",
    ),
    "beat": (
        "Beat",
        "Beat is not alive, so no schedule starts and lost work is not taken up again.",
    ),
}
_NO_REDIS = "Redis does not answer, so no worker hears of new work. Nothing is lost meanwhile."


class Service(NamedTuple):
    name: str
    title: str
    hosts: list[str]
    messages: int | None  # Waiting in its queue.


@dataclass(frozen=True)
class Status:
    services: list[Service]  # Empty if Redis does not answer.
    queued_runs: int
    running_runs: int
    queued_since: datetime | None
    pending_requests: int
    sends: dict[str, int]  # Those that are not settled, by state.
    jobs: dict[str, int]  # Those that have not ended, by state.
    ledger_entries: int
    database_bytes: int
    disks: list[space.State]


def services() -> list[Service]:
    try:
        alive = heartbeats.alive(settings.REDIS_URL)
        broker = heartbeats.client(settings.REDIS_URL)
        waiting = {name: broker.llen(name) for name in heartbeats.QUEUES}
    except redis.RedisError:
        return []
    if not (alive["assistant"] or configuring.current()):  # It is off, so it needs no worker.
        del alive["assistant"]
    return [
        Service(name, _ABOUT[name][0], hosts, waiting.get(name)) for name, hosts in alive.items()
    ]


def troubles(found: list[Service]) -> list[str]:
    return [_ABOUT[one.name][1] for one in found if not one.hosts] if found else [_NO_REDIS]


def now() -> Status:
    queued = Q(claimed_at=None)
    unsettled = ("queued", "sending", "unknown")
    runs = Run.objects.active().aggregate(
        queued_runs=Count("pk", filter=queued),
        running_runs=Count("pk", filter=~queued),
        queued_since=Min("created_at", filter=queued & Q(pack_run=None)),
    )
    sends = dict(
        Send.objects.filter(state__in=unsettled).values_list("state").annotate(Count("pk"))
    )
    jobs = dict(Job.objects.filter(state__in=UNFINISHED).values_list("state").annotate(Count("pk")))
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_database_size(current_database())")
        [(size,)] = cursor
    return Status(
        services(),
        **runs,
        pending_requests=Request.objects.filter(state=RequestState.PENDING).count(),
        sends=dict.fromkeys(unsettled, 0) | sends,
        jobs={str(state): jobs.get(state, 0) for state in UNFINISHED},
        ledger_entries=ledger.head().number,
        database_bytes=size,
        disks=space.states(),
    )


def page(request: HttpRequest) -> HttpResponse:
    Actor.of(request).require("operations.monitor")
    status = now()
    context = {
        "status": status,
        "troubles": space.troubles(status.disks) + troubles(status.services),
        "warnings": space.warnings(status.disks),
        "version": version("scanledger"),
    }
    return render(request, "operations/status.html", context)
