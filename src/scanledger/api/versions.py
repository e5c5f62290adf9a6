"""Making a change conditional: a reply has an ETag, and a request may send it as If-Match."""

from typing import Any

from django.http import Http404, HttpResponse
from ninja import Header

from scanbase.versioned import Stale, Versioned

IF_MATCH: Any = Header(  # type: ignore[type-arg]
    None,
    alias="If-Match",
    description="The ETag that you read. If it has changed since, the reply is 412.",
)


def tag(response: HttpResponse, version: object) -> None:
    response["ETag"] = f'"{version}"'


def require(if_match: str | None, version: object) -> None:
    """`version` is None if there is no such thing yet. A proxy may have marked a tag as weak."""
    if if_match is None:
        return
    tags = {one.strip().removeprefix("W/").strip('"') for one in if_match.split(",")}
    if version is None or tags.isdisjoint({"*", str(version)}):
        raise Stale("It has changed since it was read.")


def based_on(stored: Versioned, if_match: str | None, in_body: int | None = None) -> int | None:
    """For the service, which checks it again under its lock."""
    newest: int = stored.current.number
    require(if_match, newest)
    if in_body is not None:
        return in_body
    return None if if_match is None else newest


def chosen(stored: Any, number: int | None) -> Any:
    if number is None:
        return stored.current
    version = stored.versions.filter(number=number).first() if 0 < number < 2**31 else None
    if version is None:
        raise Http404
    return version


def standing(stored: Versioned) -> dict[str, Any]:
    """The keys that a reply has only where they apply."""
    keys = {"archived": stored.archived_at is not None, "applied_from": stored.applied_from}
    return {key: value for key, value in keys.items() if value}


def shelf(rows: Any, archived: bool) -> Any:
    return rows.archived() if archived else rows.in_use()
