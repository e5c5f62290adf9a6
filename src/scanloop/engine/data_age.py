"""The age of what a scan took from a copy.

A scan of last month's upload is clean every day, and proves nothing.
"""

from datetime import datetime, timedelta
from typing import Literal

import msgspec

Copy = Literal["file", "ids"]
Dates = dict[Copy, datetime]

_SUBJECTS: dict[Copy, str] = {"file": "The tool's file", "ids": "The list of IDs"}
_UNITS = (
    ("day", timedelta(days=1)),
    ("hour", timedelta(hours=1)),
    ("minute", timedelta(minutes=1)),
)


def dated(copy: Copy, since: datetime | None) -> Dates:
    return {copy: since} if since else {}


class DataAge(msgspec.Struct, frozen=True):
    of: Copy
    since: datetime
    seconds: int  # When the scan ended.

    @property
    def is_notable(self) -> bool:
        """Whether it belongs beside a verdict. What was uploaded just before its scan does not."""
        return self.seconds >= 3_600

    def __str__(self) -> str:
        return f"{_SUBJECTS[self.of]} was {_spelled(timedelta(seconds=self.seconds))} old."


def ages(dates: Dates, now: datetime) -> list[DataAge]:
    return [
        DataAge(copy, since.replace(microsecond=0), max(0, int((now - since).total_seconds())))
        for copy, since in sorted(dates.items())
    ]


def _spelled(age: timedelta) -> str:
    for unit, length in _UNITS:
        count = age // length
        if count:
            return f"{count:,} {unit}{'' if count == 1 else 's'}"
    return "less than a minute"
