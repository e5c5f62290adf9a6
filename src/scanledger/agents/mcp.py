"""The MCP server.

It keeps no state, so each request gets a server of its own, bound to its token.
"""

from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import mcp_types as types
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.conf import settings
from django.db import connection
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from scanbase.actors import Actor
from scanledger.accounts.tokens import actor_for
from scanledger.agents import toolset
from scanledger.agents.calls import AgentTool, Caller

MAX_REQUEST_BYTES = 4 * 1024 * 1024
WAIT_SECONDS = 20  # Well inside the minute after which many clients give up.
_VERSION = version("scanledger")


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    headers = Headers(scope=scope)
    async with ThreadSensitiveContext():
        own_origin = "{0.scheme}://{0.netloc}".format(urlsplit(settings.SITE_URL))
        if headers.get("origin", own_origin) != own_origin:
            advice = "A page on another site may not call this server."
            return await _problem(403, advice)(scope, receive, send)
        actor = await sync_to_async(_actor)(headers.get("authorization", ""))
        if not actor:
            advice = (
                "Send a valid token as Authorization: Bearer TOKEN. "
                f"Make one at {settings.SITE_URL}/agents/."
            )
            return await _problem(401, advice, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        # The SDK's refusal does not name the limit.
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            advice = (
                f"The request is past the limit of {MAX_REQUEST_BYTES >> 20} MB. "
                "Upload a long list as an ID set."
            )
            return await _problem(413, advice)(scope, receive, send)
        manager = StreamableHTTPSessionManager(
            _server(actor),
            json_response=True,
            stateless=True,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        async with manager.run():
            return await manager.handle_request(scope, receive, send)


def _problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse(
        {"status": status, "detail": detail}, status, headers, "application/problem+json"
    )


def _actor(authorization: str) -> Actor | None:
    scheme, _, token = authorization.partition(" ")
    try:
        return actor_for(token.strip(), "mcp") if scheme.lower() == "bearer" else None
    finally:
        connection.close()


def _described(tool: AgentTool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=not tool.writes,
        destructive_hint=False,
        idempotent_hint=True,
        open_world_hint=tool.reaches_out,
    )
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.schema,
        annotations=hints,
    )


def _server(actor: Actor) -> Server[Any]:
    caller = Caller(actor, f"token:{actor.token}", WAIT_SECONDS)

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, toolset.offered_to(actor))))

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        # Text alone.
        # With structured content beside it, some clients would give the model everything twice.
        outcome = await sync_to_async(toolset.call)(caller, asked.name, asked.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=outcome.text)], is_error=outcome.is_error
        )

    return Server(
        "scanledger",
        version=_VERSION,
        instructions=toolset.STRATEGY,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
