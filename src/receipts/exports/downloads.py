"""Sending an export, and recording that it was made."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Literal

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from receipts import ledger
from receipts.actors import Actor
from receipts.exports import text, workbook
from receipts.exports.table import Table
from receipts.exports.zipping import gathered
from scanloop.records.times import instant
from scanloop.records.values import one_line

Format = Literal["csv", "xlsx", "jsonl"]
FORMATS: dict[Format, str] = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines"}
MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "xlsx": workbook.MEDIA_TYPE, "jsonl": "application/jsonl"}
_SEARCH = "q"


def export(
    request: HttpRequest, actor: Actor, table: Table, form: Format, filters: Mapping[str, str]
) -> StreamingHttpResponse:
    # What someone searched for may be a record's value, which the ledger never holds.
    noted = {key: "…" if key == _SEARCH else one_line(value, 200) for key, value in filters.items()}
    entry = ledger.note(actor, "list.exported", table.subject, name=table.name, format=form, filters=noted)
    if form == "xlsx":
        about = {"list": table.name, **{f"filter: {'search' if k == _SEARCH else k}": v for k, v in filters.items()}}
        about["exported"] = f"By {entry.actor} at {instant(entry.at)}, as entry {entry.number} of the ledger."
        pieces = workbook.as_workbook(table, about)
    else:
        pieces = text.as_csv(table) if form == "csv" else text.as_json_lines(table)
    warning = ["incomplete scan"] if table.standing.get("scan") == "incomplete" else []
    name = file_name(table.name, str(timezone.localdate()), *warning)
    return download(request, pieces, f"{name}.{form}", MEDIA_TYPES[form])


def file_name(*words: str) -> str:
    return "-".join(slugify(part, allow_unicode=True)[:60] for part in words).strip("-")


def download(request: HttpRequest, pieces: Iterable[bytes], name: str, media_type: str) -> StreamingHttpResponse:
    chunks = gathered(pieces)
    return StreamingHttpResponse(
        _on_its_thread(chunks) if isinstance(request, ASGIRequest) else chunks,
        content_type=media_type,
        headers={"Content-Disposition": content_disposition_header(True, name) or "", "X-Accel-Buffering": "no"},
    )


async def _on_its_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would gather the whole of a plain iterator before sending any of it."""

    def step() -> bytes | None:
        try:
            return next(chunks, None)
        finally:
            connection.close()  # Back to the pool, which a slow client must not drain.

    while chunk := await sync_to_async(step)():
        yield chunk
