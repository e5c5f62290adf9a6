from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from scanloop.errors import Refusal

MAX_PAGE = 1_000
_BAD_CURSOR = "Pass next_cursor from the last page, unchanged."


def page_start(limit: int, cursor: str) -> int:
    """The position at which a page begins."""
    if not 1 <= limit <= MAX_PAGE:
        raise Refusal(f"Ask for 1 to {MAX_PAGE:,} items, and page with the cursor.", "limit")
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise Refusal(_BAD_CURSOR, "cursor")
    return int(cursor or 0)


class Page(NamedTuple):
    rows: list[Any]
    next_cursor: str | None


def newest_first(rows: QuerySet[Any], column: str, limit: int, cursor: str) -> Page:
    """A row that is added meanwhile moves no other from one page to the next."""
    page_start(limit, "")
    if cursor:
        try:
            moment, key = urlsafe_b64decode(cursor).decode().split(" ")
            before = datetime.fromisoformat(moment)
            rows = rows.filter(
                Q(**{f"{column}__lt": before}) | Q(**{column: before, "pk__lt": key})
            )
        except (ValueError, ValidationError):
            raise Refusal(_BAD_CURSOR, "cursor") from None
    found = list(rows.order_by(f"-{column}", "-pk")[: limit + 1])
    if len(found) <= limit:
        return Page(found, None)
    last = found[limit - 1]
    place = f"{getattr(last, column).isoformat()} {last.pk}"
    return Page(found[:limit], urlsafe_b64encode(place.encode()).decode())


def by_number(rows: QuerySet[Any], limit: int, cursor: str) -> Page:
    """For rows whose key is a number, from the lowest."""
    found = list(rows.filter(pk__gte=page_start(limit, cursor)).order_by("pk")[: limit + 1])
    return Page(found[:limit], str(found[limit].pk) if len(found) > limit else None)


def narrowed(rows: QuerySet[Any], **lookups: object) -> Any:
    """By each lookup that was given a value."""
    given = {key: value for key, value in lookups.items() if value not in (None, "")}
    if any("\0" in value for value in given.values() if isinstance(value, str)):
        raise Refusal("A filter holds a NUL character. Remove it.")
    return rows.filter(**given)
