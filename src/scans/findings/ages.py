"""How long findings have been open, in calendar days of UTC."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.db.models import Count, Q

from scans.models import Tally
from scans.models.findings import FindingQuerySet

_OLD = 90  # From here on, no band tells ages apart.


class Band(NamedTuple):
    title: str
    days: range


BANDS = {
    "week": Band("Under 7 days", range(7)),
    "month": Band("7 to 29 days", range(7, 30)),
    "quarter": Band("30 to 89 days", range(30, _OLD)),
    "older": Band("90 days or more", range(_OLD, 36_500)),
}


def today() -> date:
    return datetime.now(UTC).date()


def in_band(name: str) -> Q:
    days = BANDS[name].days
    tomorrow = datetime.combine(today() + timedelta(1), time(), UTC)
    return Q(since__lt=tomorrow - timedelta(days.start), since__gte=tomorrow - timedelta(days.stop))


def counted_on(day: date, findings: FindingQuerySet) -> Counter[int]:
    """By age. The findings of one run share their time, so there are few groups to add up."""
    counts: Counter[int] = Counter()
    for since, count in findings.order_by().values_list("since").annotate(Count("pk")):
        age = (day - since.astimezone(UTC).date()).days
        counts[min(age, _OLD)] += count
    return counts


def by_band(tallies: Iterable[Tally]) -> dict[str, int]:
    """As of today, from the newest tally of each contract."""
    counts: Counter[int] = Counter()
    for tally in tallies:
        passed = (today() - tally.day).days
        for age, count in tally.by_age:
            counts[age + passed] += count
    return {
        name: sum(count for age, count in counts.items() if age in band.days)
        for name, band in BANDS.items()
    }
