"""Filters and tags that every template has."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.utils import dateformat, timezone
from django.utils.html import format_html

from receipts import verdicts
from scanloop.engine.receipt import Counts
from scanloop.records.numbers import plain

register = template.Library()

OUTCOMES = {
    "matched": "Matched",
    "not_matched": "Not matched",
    "failed": "Failed",
    "not_scanned": "Not scanned",
}
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"
    r"\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
_THINNEST = 1.2  # Per cent. One failure among a million must still be seen.


@register.filter
def when(moment: datetime | str) -> str:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    try:
        local = timezone.localtime(moment)
    except OverflowError:  # A source's 9999-12-31 has no local time east of Greenwich.
        local = moment
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        local.isoformat(timespec="seconds"),
        dateformat.format(local, "j M Y, H:i:s e"),
        dateformat.format(local, "j M Y, H:i e"),
    )


@register.filter
def day(moment: datetime | str) -> str:
    """Only the date, where a column has no room for more."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    local = timezone.localtime(moment)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        local.isoformat(timespec="seconds"),
        dateformat.format(local, "j M Y, H:i:s e"),
        dateformat.format(local, "j M Y"),
    )


@register.filter
def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    if minutes:
        return f"{minutes} min {rest} s"
    return f"{rest} s"


@register.filter
def figure(digits: object) -> str:
    """An exact number with thousands separators. It never passes through a float."""
    if isinstance(digits, Decimal):
        digits = plain(digits)
    found = re.fullmatch(r"(-?)(\d{1,100})(\.\d+)?", str(digits))
    return f"{found[1]}{int(found[2]):,}{found[3] or ''}" if found else str(digits)


@register.filter
def copyable(text: object) -> str:
    return format_html(
        '<button type="button" class="copy" data-copy title="Copy">{}</button>', text
    )


@register.filter
def cause(code: str) -> str:
    return verdicts.CAUSES[code]


@register.filter
def outcome_name(outcome: str) -> str:
    return OUTCOMES[outcome]


@register.filter
def get(holder: Any, key: str) -> Any:
    """For a key that template syntax cannot spell, such as `limits.max_items`."""
    return holder[key]


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """`mapping.items` would find a key called items first."""
    return list(mapping.items())


@register.filter
def visibly(text: str) -> str:
    """Characters that would hide or reorder what a reviewer reads, as their code points."""
    return _HIDDEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


@register.inclusion_tag("parts/coverage.html")
def coverage(
    counts: Counts,
    legend: bool = True,
    unscanned: str = "Not scanned",
    answered: str = "Not matched",
) -> dict[str, Any]:
    sizes = {outcome: getattr(counts, outcome) for outcome in OUTCOMES}
    widths = {
        name: max(100 * size / counts.requested, _THINNEST) for name, size in sizes.items() if size
    }
    if counts.has_gaps:
        widths["gap"] = 12
    scale = 100 / (sum(widths.values()) or 1)
    x = 0.0
    segments = []
    for name, width in widths.items():
        segments.append({"name": name, "x": f"{x:.2f}", "width": f"{width * scale:.2f}"})
        x += width * scale
    names = OUTCOMES | {"not_scanned": unscanned, "not_matched": answered}
    keys = [
        {"name": outcome, "words": names[outcome], "count": size} for outcome, size in sizes.items()
    ]
    return {"segments": segments, "keys": keys, "legend": legend, "has_gaps": counts.has_gaps}


@register.inclusion_tag("parts/icon.html")
def icon(name: str) -> dict[str, str]:
    return {"name": name}
