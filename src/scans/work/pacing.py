"""A tool's rate limit and pauses, shared by all workers through its gate.

The database's clock is the only one that they agree on, so times cross as seconds from now.
"""

import time
from datetime import timedelta
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connection
from django.db.models import F
from django.db.models.functions import Greatest, Now

from scanloop.net.pacing import MAX_PAUSE_SECONDS, Pacer
from scans.models import Gate

_BOOK = """
    UPDATE scans_gate
    SET booked_until = greatest(booked_until, paused_until, statement_timestamp()) + %(length)s
    WHERE tool_id = %(tool)s
        AND greatest(booked_until, paused_until) <= statement_timestamp() + %(within)s
    RETURNING booked_until - %(length)s - statement_timestamp()
"""


class SharedPacer(Pacer):
    def __init__(self, gate: Gate) -> None:
        super().__init__(gate.calls_per_second)
        self._tool_id = gate.tool_id
        self.refresh()

    def refresh(self) -> None:
        """Learn of a pause that another worker was asked for."""
        left = (
            Gate.objects.annotate(left=F("paused_until") - Now())
            .values_list("left", flat=True)
            .get(pk=self._tool_id)
        )
        self.paused_until = max(self.paused_until, time.monotonic() + left.total_seconds())

    async def book(self, seconds: float, by: float) -> float | None:
        return await sync_to_async(self._book)(seconds, by)

    def _book(self, seconds: float, by: float) -> float | None:
        spans: dict[str, Any] = {
            "length": timedelta(seconds=seconds),
            "within": timedelta(seconds=by - time.monotonic()),
        }
        with connection.cursor() as cursor:
            cursor.execute(_BOOK, {"tool": self._tool_id, **spans})
            row = cursor.fetchone()
        connection.close()  # Back to the pool.
        return time.monotonic() + row[0].total_seconds() if row else None

    async def pause(self, seconds: float) -> None:
        await super().pause(seconds)
        until = Now() + timedelta(seconds=min(seconds, MAX_PAUSE_SECONDS))
        await Gate.objects.filter(pk=self._tool_id).aupdate(
            paused_until=Greatest("paused_until", until)
        )
