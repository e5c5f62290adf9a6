"""Open findings over time, by age and by contract."""

from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet

from scanledger.overview.to_do import findings_url
from scans.findings import ages
from scans.models import SavedContract, Tally

DAYS = 30
CONTRACTS = 6
_HEIGHT = 70
_BASE = 86  # From the top of the picture.


class Day(NamedTuple):
    day: date
    size: int
    x: str
    width: str
    y: str
    height: str


class Bar(NamedTuple):
    title: str
    size: int
    url: str
    percent: str


def over_time(user: Any) -> list[Day]:
    """A day on which a contract's count did not change has that of the day before."""
    today = ages.today()
    days = [today - timedelta(back) for back in range(DAYS)][::-1]
    tallies = _tallies(user)
    before = tallies.filter(day__lt=days[0]).order_by("contract", "-day").distinct("contract")
    standing = dict(before.values_list("contract", "outstanding"))
    changes: dict[date, dict[Any, int]] = {day: {} for day in days}
    for day, contract, size in tallies.filter(day__in=days).values_list(
        "day", "contract", "outstanding"
    ):
        changes[day][contract] = size
    sizes = []
    for day in days:
        standing |= changes[day]
        sizes.append(sum(standing.values()))

    tallest = max(sizes) or 1
    step = 100 / DAYS
    columns = []
    for at, (day, size) in enumerate(zip(days, sizes, strict=True)):
        height = max(_HEIGHT * size / tallest, 1) if size else 0
        shape = (f"{at * step:.2f}", f"{step * 0.8:.2f}", f"{_BASE - height:.1f}", f"{height:.1f}")
        columns.append(Day(day, size, *shape))
    return columns


def newest_tallies(user: Any) -> list[Tally]:
    """One for each contract."""
    newest = _tallies(user).order_by("contract", "-day").distinct("contract")
    return list(newest.select_related("contract"))


def by_age(newest: list[Tally]) -> list[Bar]:
    counts = ages.by_band(newest)
    return _bars(
        [(ages.BANDS[name].title, counts[name], findings_url(age=name)) for name in counts]
    )


def by_contract(newest: list[Tally]) -> list[Bar]:
    counts = [(one.contract.name, one.outstanding, one.contract_id) for one in newest]
    largest = sorted(counts, key=lambda row: (-row[1], row[0]))[:CONTRACTS]
    return _bars(
        [(name, size, findings_url(contract=str(key))) for name, size, key in largest if size]
    )


def _tallies(user: Any) -> QuerySet[Tally]:
    return Tally.objects.filter(contract__in=SavedContract.objects.visible_to(user))


def _bars(rows: list[tuple[str, int, str]]) -> list[Bar]:
    longest = max((size for _, size, _ in rows), default=0) or 1
    return [
        Bar(title, size, url, f"{max(100 * size / longest, 1.5) if size else 0:.1f}")
        for title, size, url in rows
    ]
