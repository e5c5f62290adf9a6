"""A retry takes the tool's newest version. What that mended must not vouch for the answers that came before it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from receipts.models import Receipt
from scanloop.judge import Judge
from scanloop.remarks import FEWEST_MISSING
from scanloop.replay import readings
from scanloop.warnings import ScanWarning

_ADVICE = "Run the contract again, so that every ID is read in one way."


def way_of_reading(judge: Judge) -> tuple[Any, ...]:
    return judge.tool.config, readings(judge.fields)


def doubts_across(links: Sequence[Receipt]) -> Iterator[ScanWarning]:
    """About a chain whose last link is totalled up. Runs that read in one way are weighed together."""
    *earlier, latest = (list(runs) for _, runs in groupby(links, lambda link: way_of_reading(link.judge)))
    for runs in filter(_answered, earlier):
        yield from (one for one in runs[-1].scan_warnings if one.code == "no_values")
        if _missing(runs) == _answered(runs):
            yield _all_missing(runs, "Before")
        if names := _read_differently(runs[-1].judge, latest[-1].judge):
            message = f"The tool's reading of {', '.join(names)} was changed between the runs of this scan. {_ADVICE}"
            yield ScanWarning("two_readings", message)
    if earlier and _missing(latest) == _answered(latest) >= FEWEST_MISSING:
        yield _all_missing(latest, "After")


def _answered(runs: Sequence[Receipt]) -> int:
    return sum(run.matched + run.not_matched for run in runs)


def _missing(runs: Sequence[Receipt]) -> int:
    """Of those that were answered."""
    return 0 if runs[0].contract.not_found == "fail" else sum(run.not_found for run in runs)


def _all_missing(runs: Sequence[Receipt], when: str) -> ScanWarning:
    said = f"{when} the tool was changed, every record that it answered for was missing: {_missing(runs):,} in all."
    return ScanWarning("all_missing", f"{said} {_ADVICE}")


def _read_differently(earlier: Judge, later: Judge) -> list[str]:
    """A setting that was only added, such as a date's format, is the usual cure for values that had failed."""
    after = readings(later.fields)
    return [
        name
        for name, settings in readings(earlier.fields).items()
        if any(value and after.get(name, {}).get(key) != value for key, value in settings.items())
    ]
