"""A session with an MCP server, and the only module that knows the SDK.

That is slow to import: load it on use.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from scanloop.errors import Fault
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.net.commands import Command
from scanloop.net.web import Exchange
from scanloop.readers.logins import Login

T = TypeVar("T")

START_SECONDS = 30  # A program may need longer to start than to answer.
MAX_PAGES = 100
_PASSED_ON = ("accept", "content-type")
# The SDK reports every HTTP failure alike, so the transport leaves the cause here for whoever made
# the call.
_causes: ContextVar[list[Fault]] = ContextVar("causes")

for _name in ("mcp", "client", "httpx2"):  # Their messages quote what a server sent.
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def _new_causes() -> list[Fault]:
    _causes.set([])
    return _causes.get()


class _Guarded(httpx2.AsyncBaseTransport):
    """Sends the SDK's requests as the tool's own.

    They go to its address alone, signed in, and within the limits.
    """

    def __init__(self, url: str, login: Login) -> None:
        self._url = login.keyed(url)
        self._login = login
        [self._site] = login.sites.values()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            # A stream for the server's own messages, which a scan has no use for.
            return httpx2.Response(405)
        headers = {
            name: value
            for name, value in request.headers.items()
            if name in _PASSED_ON or name.startswith("mcp-")
        }

        async def attempt(more: Mapping[str, str]) -> Exchange:
            # A result may hold the record twice: structured, and as text.
            reply = await self._site.exchange(
                request.method,
                self._url,
                {**headers, **more},
                request.content,
                3 * MAX_RECORD_BYTES,
            )
            if reply.status in (401, 403, 429) or reply.status // 100 in (3, 5):
                raise reply.fault()
            return reply

        try:
            reply = await self._login.call(attempt)
        except Fault as fault:
            _causes.get([]).append(fault)
            raise httpx2.RequestError("") from None
        kept = {
            name: value
            for name, value in reply.headers.items()
            if name in _PASSED_ON or name.startswith("mcp-")
        }
        return httpx2.Response(reply.status, headers=kept, content=reply.body)


@asynccontextmanager
async def _client(target: Command | tuple[str, Login]) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if isinstance(target, Command):
            errors = stack.enter_context(open(os.devnull, "w"))  # noqa: SIM115
            transport = stdio_client(StdioServerParameters(**target.model_dump()), errors)
        else:
            http = await stack.enter_async_context(
                httpx2.AsyncClient(transport=_Guarded(*target), trust_env=False)
            )
            transport = streamable_http_client(
                "https://tool.invalid/",
                http_client=http,
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            )
        yield await stack.enter_async_context(
            Client(transport, cache=None, validate_tool_results=False)
        )


class Session:
    """It connects on first use, and again after the server has gone."""

    def __init__(self, target: Command | tuple[str, Login], timeout: float) -> None:
        self._target = target
        self._timeout = timeout
        self._keepers: list[asyncio.Task[None]] = []
        self._connection: asyncio.Future[Client | Fault] | None = None
        self._ended = asyncio.Event()

    async def _keep(
        self, connection: "asyncio.Future[Client | Fault]", ended: asyncio.Event
    ) -> None:
        """The SDK must be entered and left by one task."""
        causes = _new_causes()
        started = isinstance(self._target, Command)
        try:
            async with (
                asyncio.timeout(max(self._timeout, START_SECONDS * started)) as clock,
                _client(self._target) as client,
            ):
                clock.reschedule(None)
                connection.set_result(client)
                await ended.wait()
        except Exception:
            if started:
                what = "Its command did not start an MCP server"
            else:
                what = "The address does not answer as an MCP server"
            if not connection.done():
                unreachable = Fault("unreachable", f"{what}. Check it.", retryable=True)
                connection.set_result(causes[-1] if causes else unreachable)
        finally:
            connection.cancel()

    def _drop(self, connection: "asyncio.Future[Client | Fault] | None") -> None:
        if self._connection is connection:
            self._connection = None
            self._ended.set()

    async def _ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        if self._connection is None:
            self._connection = asyncio.get_running_loop().create_future()
            self._ended = asyncio.Event()
            self._keepers.append(asyncio.create_task(self._keep(self._connection, self._ended)))
        connection = self._connection
        client = await asyncio.shield(connection)
        if isinstance(client, Fault):
            self._drop(connection)
            raise client
        causes = _new_causes()
        try:
            async with asyncio.timeout(self._timeout):
                return await request(client)
        except TimeoutError:
            raise Fault(
                "timeout",
                f"No reply within {self._timeout:g} s. Retry, or raise the call timeout.",
                retryable=True,
            ) from None
        except Exception as error:
            if causes:
                raise causes[-1] from None
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                self._drop(connection)
                raise Fault(
                    "unreachable", "The server ended the session. Retry.", retryable=True
                ) from None
            if isinstance(error, MCPError):
                raise Fault(
                    "source_error",
                    f"The server refused the call, with code {error.code}. "
                    "Check the tool's arguments.",
                ) from None
            raise Fault(
                "malformed", "The server's answer is not a result. Check the server."
            ) from None

    async def tools(self) -> dict[str, dict[str, Any]]:
        """Each definition, by name."""

        async def every_page(client: Client) -> dict[str, dict[str, Any]]:
            found: dict[str, dict[str, Any]] = {}
            cursor = None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                found |= {
                    tool.name: tool.model_dump(mode="json", by_alias=True, exclude_none=True)
                    for tool in page.tools
                }
                cursor = page.next_cursor
                if not cursor:
                    break
            return found

        return await self._ask(every_page)

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[bool, Any, str]:
        """Whether the tool reports an error, its structured result, and its text."""
        result = await self._ask(lambda client: client.call_tool(tool, arguments))
        parts = (
            getattr(getattr(block, "resource", block), "text", None) for block in result.content
        )
        return (
            result.is_error,
            result.structured_content,
            "\n".join(part for part in parts if part is not None),
        )

    async def close(self) -> None:
        if self._connection and not self._connection.done():
            self._keepers[-1].cancel()
        self._drop(self._connection)
        await asyncio.gather(*self._keepers, return_exceptions=True)
