"""Reading by a field's strptime pattern, without the guesses that strptime makes in silence."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timezone
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scanloop.records.documents import zone_names

_DIRECTIVE = re.compile("%.", re.DOTALL)
_RUN_OF_NUMBERS = re.compile("(?:%[YymdjHIMS]){2,}")
_LITERAL_UTC = re.compile(r"%[HMSfX] ?Z\b|(?<![%A-Za-z])(?:UTC|GMT)\b")
_ZONE_NAMES = re.compile(r"[A-Za-z]+(?:/[\w+-]+)+|[A-Za-z]+|[+-]\d\d(?:\d\d)?\b", re.ASCII)
_UTC_NAMES = ("UTC", "GMT", "UT", "Z")


class Traits(NamedTuple):
    has_clock: bool
    short_year: bool
    lacks_half: bool  # It has a 12-hour clock, and no AM or PM.
    ignores_half: bool  # It has AM or PM beside %H, where strptime would drop it.
    names_zone: bool
    says_utc: bool  # By a literal Z, UTC or GMT.
    has_weekday: bool
    counts_days: bool
    runs: list[str]  # Numbers with nothing between them.


@lru_cache(maxsize=256)
def traits_of(pattern: str) -> Traits:
    used = set(_DIRECTIVE.findall(pattern))
    bare = pattern.replace("%%", " ")
    return Traits(
        has_clock=bool(used & {"%H", "%I", "%X", "%c"}),
        short_year=bool(used & {"%y", "%x"}),
        lacks_half="%I" in used and "%p" not in used,
        ignores_half={"%H", "%p"} <= used,
        names_zone="%Z" in used,
        says_utc=not used & {"%z", "%Z"} and bool(_LITERAL_UTC.search(bare)),
        has_weekday=bool(used & {"%a", "%A", "%c"}),
        counts_days="%j" in used,
        runs=_RUN_OF_NUMBERS.findall(bare),
    )


class _Misfit(ValueError):
    pass


def read_formatted(text: str, pattern: str, zone: str | None, *, only_day: bool) -> datetime:
    """Raises ValueError, with the rest of a sentence that begins with the value."""
    traits = traits_of(pattern)
    try:
        moment, name = _with_zone_name(text, pattern)
    except _Misfit:
        raise ValueError(f"does not fit the field's format, {pattern}") from None
    if traits.has_weekday and moment.strftime("%a").lower() not in text.lower():
        raise ValueError(f"has another weekday in the field's format, {pattern}")
    if traits.counts_days and moment.strftime("%j").lstrip("0") not in text:
        raise ValueError("is not a date that exists")
    if only_day and not (zone and traits.has_clock):
        return moment.replace(tzinfo=None)
    if name and moment.tzinfo is None:
        moment = _in_named_zone(moment, name, zone)
    if traits.lacks_half and (moment.tzinfo or not only_day):
        raise ValueError("has two readings, AM and PM. In the field's format, use %H or add %p")
    return moment


def write_formatted(moment: datetime, pattern: str) -> str:
    traits = traits_of(pattern)
    if traits.says_utc and traits.has_clock:
        moment = moment.astimezone(UTC)
    return moment.strftime(pattern)


def _swapped(pattern: str, directive: str, replacement: str) -> str:
    return _DIRECTIVE.sub(lambda found: replacement if found[0] == directive else found[0], pattern)


def _with_zone_name(text: str, pattern: str) -> tuple[datetime, str | None]:
    """strptime's own %Z takes only the names that this machine uses, and then drops them."""
    traits = traits_of(pattern)
    if not traits.names_zone:
        return _with_whole_runs(text, pattern), "UTC" if traits.says_utc else None
    for name in reversed(_ZONE_NAMES.findall(text)):
        with suppress(_Misfit):
            return _with_whole_runs(text, _swapped(pattern, "%Z", name)), name
    raise _Misfit


def _with_whole_runs(text: str, pattern: str) -> datetime:
    """Under %d%m%Y, 1022024 has lost a zero, and may be the first of February or the tenth."""
    runs = traits_of(pattern).runs
    moment = _parsed(text, pattern)
    if all(moment.strftime(run) in text for run in runs):
        return moment
    readings = set()
    for place in range(len(text)):
        padded = f"{text[:place]}0{text[place:]}"
        with suppress(_Misfit):
            reading = _parsed(padded, pattern)
            if all(reading.strftime(run) in padded for run in runs):
                readings.add(reading)
    if readings != {moment} and moment.year >= 1000:
        raise ValueError("has two readings, as its numbers run together. Keep their leading zeros")
    return moment


def _parsed(text: str, pattern: str) -> datetime:
    ignores_half = traits_of(pattern).ignores_half
    if ignores_half:
        with suppress(ValueError):
            return datetime.strptime(text, _swapped(pattern, "%H", "%I"))  # noqa: DTZ007
    try:
        moment = datetime.strptime(text, pattern)  # noqa: DTZ007
    except ValueError:
        raise _Misfit from None
    if ignores_half and moment.strftime("%p") not in text.upper():
        raise _Misfit
    return moment


def _in_named_zone(moment: datetime, name: str, zone: str | None) -> datetime:
    if name.upper() in _UTC_NAMES:
        return moment.replace(tzinfo=UTC)
    if name[0] in "+-":
        with suppress(ValueError):
            return moment.replace(tzinfo=datetime.strptime(name.ljust(5, "0"), "%z").tzinfo)
    if "/" in name and name in zone_names():
        return in_zone(moment, name)
    # An abbreviation such as CST stands for several zones. Only the field's own can tell which.
    if zone:
        readings = [moment.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1)]
        offsets = {one.utcoffset() for one in readings if str(one.tzname()).upper() == name.upper()}
        offset = offsets.pop() if len(offsets) == 1 else None
        if offset is not None:
            return moment.replace(tzinfo=timezone(offset))
    raise ValueError("has an unclear zone. Set the field's timezone to a place that uses that name")


def in_zone(moment: datetime, zone: str) -> datetime:
    """A time on the clocks of that zone. Raises ValueError, as `read_formatted` does."""
    moment = moment.replace(tzinfo=ZoneInfo(zone))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        cause = f"is skipped or repeated by a clock change in {zone}"
        raise ValueError(f"{cause}. The source must state its offset")
    return moment
