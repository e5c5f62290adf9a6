"""Prometheus metrics.

Each is read from PostgreSQL or Redis when asked for, so every web server gives the same.
"""

from collections.abc import Iterator, Mapping

from django.db.models import Count, Sum
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from receipts.models import Receipt
from scanledger.operations import heartbeats, status

_OUTCOMES = ("matched", "not_matched", "failed", "not_scanned")


def _by(label: str, name: str, about: str, values: Mapping[str, float]) -> Metric:
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
        name, about, labels=[label]
    )
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        now = status.now()
        sealed = Receipt.objects.exclude(sealed_at=None)
        alive = {one.name: len(one.hosts) for one in now.services} or dict.fromkeys(
            heartbeats.SERVICES, 0
        )
        messages = {one.name: one.messages for one in now.services if one.messages is not None}
        runs = {"queued": now.queued_runs, "running": now.running_runs}
        waited = (timezone.now() - now.queued_since).total_seconds() if now.queued_since else 0
        stops = dict(sealed.values_list("stop_reason").annotate(Count("pk")))
        items = sealed.aggregate(**{name: Sum(name, default=0) for name in _OUTCOMES})
        yield _by(
            "service", "scanledger_alive", "Instances that have been heard from lately.", alive
        )
        yield _by("queue", "scanledger_queued_messages", "Messages that wait in Redis.", messages)
        yield _by("state", "scanledger_runs", "Runs that have not ended.", runs)
        yield GaugeMetricFamily(
            "scanledger_longest_wait_seconds", "The age of the oldest queued run.", waited
        )
        yield _by("stop_reason", "scanledger_receipts_total", "Sealed receipts.", stops)
        yield _by("outcome", "scanledger_items_total", "The items of sealed receipts.", items)
        yield GaugeMetricFamily(
            "scanledger_pending_requests", "Requests that wait for review.", now.pending_requests
        )
        yield _by("state", "scanledger_sends", "Approved sends that are not settled.", now.sends)
        yield _by("state", "scanledger_jobs", "Background jobs that have not ended.", now.jobs)
        yield CounterMetricFamily(
            "scanledger_ledger_entries_total", "Entries in the ledger.", now.ledger_entries
        )
        yield GaugeMetricFamily(
            "scanledger_database_bytes", "The size of the database.", now.database_bytes
        )
        free = {one.disk.name: one.room.free for one in now.disks if one.room}
        low = {one.disk.name: one.is_low or one.is_full for one in now.disks}
        full = {one.disk.name: one.is_full for one in now.disks}
        yield _by("disk", "scanledger_disk_free_bytes", "The room that is left.", free)
        yield _by("disk", "scanledger_disk_low", "1 if it is full, or nearly.", low)
        yield _by("disk", "scanledger_disk_full", "1 if work waits for room.", full)


def exposition() -> bytes:
    return generate_latest(_Installation())
