"""What stands in the place of something that was erased."""

import re
from datetime import UTC, datetime

from msgspec.structs import replace

from scanloop.records.outcomes import Failed, Item, Matched, NotScanned

ERASED_ON = "Erased on "
_WORDS = re.compile(rf"{ERASED_ON}\d\d? [A-Z][a-z]{{2}} \d{{4}}|\[erased \d+\]")


def erased_words(at: datetime) -> str:
    """They are stored and hashed, so they are in UTC and must never change."""
    day = at.astimezone(UTC)
    return f"{ERASED_ON}{day.day} {day:%b %Y}"


def or_erased(text: str | None, at: datetime | None) -> str | None:
    """For a column that is read without its item."""
    return erased_words(at) if at else text


def is_erased(text: str) -> bool:
    return _WORDS.fullmatch(text) is not None


def erased_id(number: int) -> str:
    """`number` tells it from the others in its list."""
    return f"[erased {number}]"


def has_lost_its_id(item: Item) -> bool:
    return item.erased_at is not None and item.item_id == erased_id(item.position + 1)


def without_values(item: Item, at: datetime) -> Item:
    """It keeps its ID, its outcome, the code of a failure, its two flags and its read time."""
    if isinstance(item, NotScanned):
        return replace(item, inputs=None, erased_at=at)
    gone = dict.fromkeys(("inputs", "values", "values_hash", "label", "source_version"))
    if isinstance(item, Matched):
        return replace(item, **gone, evidence=erased_words(at), erased_at=at)
    if isinstance(item, Failed):
        return replace(item, **gone, reason=erased_words(at), erased_at=at)
    return replace(item, **gone, erased_at=at)
