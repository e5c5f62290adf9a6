"""Sending a file as it is written."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Literal, NamedTuple

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from scanbase.tables import workbook
from scanbase.tables.zipping import gathered

Format = Literal["csv", "xlsx", "jsonl"]
FORMATS: dict[Format, str] = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines"}
MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": workbook.MEDIA_TYPE,
    "jsonl": "application/jsonl",
}


def file_name(*words: str) -> str:
    return "-".join(slugify(part, allow_unicode=True)[:60] for part in words).strip("-")


class File(NamedTuple):
    name: str
    media_type: str
    pieces: Iterable[bytes]


def download(request: HttpRequest, file: File) -> StreamingHttpResponse:
    chunks = gathered(file.pieces)
    return StreamingHttpResponse(
        _on_its_thread(chunks) if isinstance(request, ASGIRequest) else chunks,
        content_type=file.media_type,
        headers={
            "Content-Disposition": content_disposition_header(True, file.name) or "",
            "X-Accel-Buffering": "no",
        },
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
