"""Matches and gaps over a contract's runs, as the bars of a chart."""

from typing import Any

from django.db.models import QuerySet

from scans.models import Run

RUNS, HEIGHT = 30, 72


def trend(newest_first: QuerySet[Run]) -> list[dict[str, Any]]:
    """Retries are left out, since each covers only part of the IDs."""
    runs = list(newest_first.exclude(finished_at=None).filter(receipt__retry_of=None)[:RUNS])[::-1]
    sizes = [{name: getattr(run.receipt, name) for name in ("matched", "failed", "not_scanned")} for run in runs]
    tallest = max((sum(size.values()) for size in sizes), default=0) or 1
    bars = []
    for place, (run, size) in enumerate(zip(runs, sizes, strict=True)):
        y, parts = HEIGHT + 8, []
        for name, count in size.items():
            if count:
                y -= (height := max(2, round(HEIGHT * count / tallest)))
                parts.append({"name": name, "y": y, "height": height})
        bars.append({"run": run, "x": f"{100 * place / RUNS:.2f}", "parts": parts})
    return bars if len(bars) > 1 else []
