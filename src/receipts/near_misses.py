"""The non-matches that came nearest to one threshold, and a histogram of the compared value."""

import heapq
import math
from array import array
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

from django.template.loader import render_to_string

from receipts.background import about_receipt, receipt_for
from receipts.related.stored import stored_lookups
from receipts.results import Results
from scanbase.actors import Actor
from scanbase.background.work import About, Fragment, Progress, Work
from scanloop.contracts.nearness import Gauge, Measure, captions
from scanloop.records.numbers import shortest
from scanloop.records.outcomes import Item, Matched, NotMatched
from scanloop.records.values import quote

NEAREST = 10
BINS = 24
HEIGHT = 120
_TIME_STEPS = (1, 10, 60, 300, 900, 3_600, 21_600, 86_400)


class _Miss(NamedTuple):
    """In order of nearness: the smallest gap, and then the first position, is the greatest."""

    minus_gap: Decimal
    minus_position: int
    item: Item
    measure: Measure


@dataclass
class Nearness:
    results: Results
    gauge: Gauge
    nearest: list[_Miss] = field(default_factory=list)
    gaps: dict[str, "array[float]"] = field(
        default_factory=lambda: {"not_matched": array("d"), "matched": array("d")}
    )

    @property
    def measured(self) -> int:
        return sum(map(len, self.gaps.values()))

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "item": miss.item,
                "url": self.results.url_of(miss.item.position),
                "value": quote(miss.measure.value),
                "threshold": quote(miss.measure.threshold),
                "by": self._distance(miss.measure.gap),
            }
            for miss in sorted(self.nearest, reverse=True)
        ]

    def _distance(self, gap: Decimal) -> str:
        if self.gauge.type == "number" or not gap:
            return shortest(abs(gap))
        size = abs(gap)
        if self.gauge.type == "datetime":
            return str(timedelta(seconds=int(size)))
        return f"{size:,} {'day' if size == 1 else 'days'}"

    def _label(self, gap: float) -> str:
        threshold = self.gauge.threshold
        if isinstance(threshold, date):
            try:
                if isinstance(threshold, datetime):
                    return f"{threshold + timedelta(seconds=gap):%Y-%m-%d %H:%M %Z}"
                return str(threshold + timedelta(days=gap))
            except OverflowError:
                return ""
        unit = {"date": " days", "datetime": " s"}.get(self.gauge.type, "")
        return f"{gap:+,.10g}{unit}" if threshold is None else f"{float(threshold) + gap:,.10g}"

    def histogram(self) -> dict[str, Any] | None:
        """The threshold is on the edge of a bin.

        The first and last bins also take the farthest 1 in 100.
        """
        ordered = sorted(gap for gaps in self.gaps.values() for gap in gaps)
        if not ordered:
            return None
        low = min(ordered[len(ordered) // 100], 0)
        high = max(ordered[-1 - len(ordered) // 100], 0)
        step = _round_step((high - low) / BINS or 1, self.gauge.type)
        first = min(math.floor(low / step), -1)
        last = max(math.ceil(high / step), 1)
        counts = [dict.fromkeys(self.gaps, 0) for _ in range(first, last)]
        for outcome, gaps in self.gaps.items():
            ties_go_left = self.gauge.ties_count_as_below
            for gap in gaps:
                place = math.ceil(gap / step) - 1 if ties_go_left else math.floor(gap / step)
                counts[min(max(place, first), last - 1) - first][outcome] += 1
        tallest = max(sum(one.values()) for one in counts)
        width = 100 / len(counts)
        bars = []
        for place, one in enumerate(counts):
            y = HEIGHT + 24
            parts = []
            for name, count in one.items():
                if count:
                    height = max(2, round(HEIGHT * count / tallest))
                    y -= height
                    parts.append({"name": name, "y": y, "height": height})
            ends = [self._label((first + place + end) * step) for end in (0, 1)]
            bars.append({"x": f"{place * width + 0.15:.2f}", "parts": parts, "ends": ends, **one})
        mark = -first * width
        line = {"x": f"{mark:.2f}", "anchor": _anchor(mark)}
        return {
            "bars": bars,
            "width": f"{width - 0.3:.2f}",
            "line": line,
            "tallest": tallest,
            "clipped": ordered[0] < first * step or ordered[-1] > last * step,
        }


def _anchor(per_cent: float) -> str:
    """So that a label near an edge stays inside the chart."""
    if per_cent < 15:
        return "start"
    return "end" if per_cent > 85 else "middle"


def _round_step(least: float, kind: str) -> float:
    if kind == "datetime" and least <= _TIME_STEPS[-1]:
        return next(step for step in _TIME_STEPS if step >= least)
    unit = _TIME_STEPS[-1] if kind == "datetime" else 1
    least = least / unit if kind == "number" else max(1, least / unit)
    power = 10.0 ** math.floor(math.log10(least))
    return unit * next(power * times for times in (1, 2, 5, 10) if power * times >= least)


def measure(results: Results, index: int, progress: Progress) -> Nearness:
    found = Nearness(results, Gauge(results.receipt.judge, index))
    progress.total = results.counts.requested
    stored = progress.counting(results.stream_with_lists(stored_lookups))
    for link, (item, values, inputs, lists) in stored:
        if (
            not isinstance(item, Matched | NotMatched)
            or item.values is None
            or not results.reads_alike(link)
        ):
            continue
        one = found.gauge.measure({**values, **lists}, inputs)
        if one:
            found.gaps[item.outcome].append(max(-1e100, min(float(one.gap), 1e100)))
            if isinstance(item, NotMatched):
                miss = _Miss(-abs(one.gap), -item.position, item, one)
                if len(found.nearest) == NEAREST:
                    heapq.heappushpop(found.nearest, miss)
                else:
                    heapq.heappush(found.nearest, miss)
    return found


class NearMisses(Work):
    kind: ClassVar[str] = "near_misses"
    is_reusable: ClassVar[bool] = True

    receipt_id: UUID
    index: int  # Of the threshold.

    def about(self, actor: Actor) -> About:
        return about_receipt("Near misses of", receipt_for(actor, self.receipt_id))

    def run(self, actor: Actor, progress: Progress) -> Fragment:
        receipt = receipt_for(actor, self.receipt_id)
        nearness = measure(Results(receipt), self.index, progress)
        answered = receipt.combined.matched + receipt.combined.not_matched
        context = {
            "receipt": receipt,
            "thresholds": [
                (words, at == self.index, f"?near_threshold={at + 1}#near")
                for at, words in enumerate(captions(receipt.judge))
            ],
            "nearness": nearness,
            "left_out": answered - nearness.measured,
        }
        return Fragment(render_to_string("receipts/near_misses.html", context))
