"""The web application."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import Any

from django.core.asgi import get_asgi_application

from scanbase.faults import DATABASE_LOST
from scanledger.operations import queueing, unavailable
from scanledger.operations.queueing import Receive, Send
from scanloop.limits import MAX_UPLOAD_BYTES

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scanledger.settings")
_django: Callable[..., Awaitable[None]] = get_asgi_application()

_TOO_LARGE = {
    "title": "Content Too Large",
    "status": 413,
    "detail": f"The request is larger than the limit of {MAX_UPLOAD_BYTES >> 20} MB. Split it.",
}


async def application(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    if scope["type"] == "http" and scope["path"].rstrip("/") == "/mcp":
        await queueing.in_turn(_mcp, scope, receive, send, reads_body_first=False)
    elif scope["type"] == "http":
        await _within_the_limit(scope, receive, send)


async def _mcp(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    # Its SDK takes 0.8 s to import. That waits for the first agent, and is done in a thread so
    # that it holds up no other request.
    mcp = await asyncio.to_thread(import_module, "scanledger.agents.mcp")
    try:
        await mcp.application(scope, receive, send)
    except DATABASE_LOST as error:  # While it checked the token. A tool's errors are its result.
        cause = await asyncio.to_thread(unavailable.cause_of, error)
        if cause is None:
            raise
        await queueing.refuse(scope, send, cause)


async def _within_the_limit(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    """Django spools a whole body to disk before it looks at its size, so one that is too large is
    stopped here.
    """
    given = dict(scope["headers"])
    received = int(given.get(b"content-length", 0))
    # A file of just the limit comes with the rest of its form.
    limit = MAX_UPLOAD_BYTES
    if given.get(b"content-type", b"").startswith(b"multipart/"):
        limit += 2**20

    async def refuse() -> None:
        headers = [(b"content-type", b"application/problem+json")]
        await send({"type": "http.response.start", "status": 413, "headers": headers})
        await send({"type": "http.response.body", "body": json.dumps(_TOO_LARGE).encode()})

    async def counted() -> Mapping[str, Any]:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received <= limit:
            return message
        await refuse()
        return {"type": "http.disconnect"}

    if received > limit:
        await refuse()
    else:
        body = receive if received else counted
        await queueing.in_turn(_django, scope, body, send, reads_body_first=True)
