"""Matches and gaps over a contract's runs, as the bars of a chart."""

from typing import Any

from django.db.models import QuerySet

from scans.models import Run

RUNS = 30
HEIGHT = 72
CHARTED = ("matched", "failed", "not_scanned")


def trend(newest_first: QuerySet[Run]) -> list[dict[str, Any]]:
    """Retries are left out, since each covers only part of the IDs."""
    runs = list(newest_first.exclude(finished_at=None).filter(receipt__retry_of=None)[:RUNS])[::-1]
    sizes = [{name: getattr(run.receipt, name) for name in CHARTED} for run in runs]
    totals = [sum(size.values()) for size in sizes]
    bars = []
    step = 100 / max(len(runs), 1)
    for place, (run, size) in enumerate(zip(runs, sizes, strict=True)):
        y = HEIGHT + 24
        parts = []
        for name, count in size.items():
            if count:
                height = max(2, round(HEIGHT * count / max(totals)))
                y -= height
                parts.append({"name": name, "y": y, "height": height})
        middle = (place + 0.5) * step
        width = min(0.8 * step, 6)
        across = {
            "x": f"{middle - width / 2:.2f}",
            "middle": f"{middle:.2f}",
            "width": f"{width:.2f}",
        }
        label = {
            "top": y - 4,
            "total": totals[place],
            "tallest": place == totals.index(max(totals)),
        }
        # A gap in the list or a warning has no size, and its run must not look like one that found
        # nothing.
        label["in_doubt"] = bool(run.receipt.gaps or run.receipt.warnings)
        bars.append({"run": run, "parts": parts, **across, **label})
    return bars if len(bars) > 1 else []
