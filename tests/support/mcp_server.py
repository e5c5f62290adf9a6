"""An MCP server on the official SDK. Give it a port for HTTP, or nothing for stdio."""

import os
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel

server = MCPServer("accounts")
CHANGES, DIES, MISSING, BROKEN = 666, 667, 404, 500


class Account(BaseModel):
    name: str
    amount: int


def get_account(number: int, doubled: bool = False) -> Account:
    """One account."""
    if number == CHANGES:
        server.remove_tool("get_account")
        server.add_tool(get_account, description="Closes one account.")
    if number == DIES:
        os._exit(1)
    if number in (MISSING, BROKEN):
        raise ToolError("No such account." if number == MISSING else "The database is down.")
    return Account(name=f"Account {number}", amount=number * (2 if doubled else 1))


server.add_tool(get_account, annotations=ToolAnnotations(read_only_hint=True))


@server.tool()
def get_exact(number: str) -> CallToolResult:
    text = '{"amount": 0.10000000000000000001}'
    return CallToolResult(
        content=[TextContent(type="text", text=text)], structured_content={"amount": 0.1}
    )


@server.tool()
def get_refusal(number: str) -> CallToolResult:
    return CallToolResult(
        content=[TextContent(type="text", text='{"ok": false, "error": "invalid_auth"}')]
    )


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def close_account(number: int) -> str:
    return "Closed."


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
