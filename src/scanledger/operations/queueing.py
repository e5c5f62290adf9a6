"""Puts each request through a queue of `scanbase.admission`, before it gets a thread."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from django.conf import settings
from django.http.cookie import parse_cookie

from scanbase import admission
from scanbase.admission import Queue, Ticket
from scanledger.operations import unavailable

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]

PATIENCE_SECONDS = 20
_GONE = {"type": "http.disconnect"}
# With those that wait on a source, they stay within the pool of 20 connections.
_WORK = Queue(places=14, share=3)
_HEALTH = Queue(places=1, share=1)
_STATIC = Queue(places=2, share=2)


async def in_turn(
    application: Application,
    scope: dict[str, Any],
    receive: Receive,
    send: Send,
    *,
    reads_body_first: bool,
) -> None:
    """If the application reads the whole body first, a slow upload holds no place."""
    queue = _queue_for(scope["path"])
    ticket = queue.open(_credential(scope))
    if ticket is None:
        await refuse(scope, send, unavailable.BUSY)
        return
    visit = _Visit(ticket, scope, receive, send)
    before = admission.current.set(ticket)
    try:
        if reads_body_first:
            await application(scope, visit.receive, visit.send)
        elif await visit.gets_in():
            await application(scope, receive, visit.send)
    finally:
        admission.current.reset(before)
        queue.close(ticket)


async def refuse(scope: dict[str, Any], send: Send, cause: str) -> None:
    response = unavailable.response(scope["path"], cause)
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


def _queue_for(path: str) -> Queue:
    if path == "/healthz":
        return _HEALTH
    return _STATIC if path.startswith(settings.STATIC_URL) else _WORK


def _credential(scope: dict[str, Any]) -> str:
    headers = dict(scope["headers"])
    cookies = parse_cookie(headers.get(b"cookie", b"").decode("latin-1"))
    given: object = (headers.get(b"authorization"), cookies.get(settings.SESSION_COOKIE_NAME))
    if given == (None, None):
        given = (scope.get("client") or [None])[0]
    return hashlib.sha256(repr(given).encode()).hexdigest()


class _Visit:
    def __init__(self, ticket: Ticket, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        self._ticket = ticket
        self._queue = ticket.queue
        self._scope = scope
        self._receive = receive
        self._send = send
        self._is_download = False

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] != "http.request" or message.get("more_body"):
            return message
        # After the body, the only message that can come says that the client has gone.
        return message if await self.gets_in(unless=self._receive) else _GONE

    async def send(self, message: Message) -> None:
        """A slow client holds no place. A download queues again to make each of its pieces."""
        if message["type"] == "http.response.start":
            headers = {name.lower(): value for name, value in message["headers"]}
            is_idle = headers.get(b"content-type", b"").startswith(b"text/event-stream")
            is_page = b"content-length" in headers and b"content-disposition" not in headers
            self._is_download = not (is_idle or is_page)
        self._queue.leave(self._ticket)
        await self._send(message)
        has_more = message["type"] == "http.response.start" or message.get("more_body")
        if self._is_download and has_more:
            await asyncio.wrap_future(self._queue.join(self._ticket))

    async def gets_in(self, unless: Receive | None = None) -> bool:
        """If it does not, it has had its answer."""
        turn = self._queue.join(self._ticket)
        if turn.done():
            return True
        waits: list[asyncio.Future[Any]] = [asyncio.wrap_future(turn)]
        if unless:
            waits.append(asyncio.ensure_future(unless()))
        try:
            await asyncio.wait(waits, timeout=PATIENCE_SECONDS, return_when="FIRST_COMPLETED")
        finally:
            for wait in waits:
                wait.cancel()
        if turn.done():
            return True
        self._queue.leave(self._ticket)
        await refuse(self._scope, self._send, unavailable.BUSY)
        return False
