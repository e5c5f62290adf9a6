"""Connecting an agent, and seeing what it did."""

import json
import shlex
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from scanbase.actors import Actor
from scanbase.web.forms import posted, show
from scanbase.web.paging import Listing
from scanledger.accounts.pages.own import TokenForm
from scanledger.agents.activity import calls_visible_to
from scanledger.agents.toolset import TOOLS
from scanledger.audit.sentences import told


class ClientSetting(NamedTuple):
    client: str
    where: str
    text: str


def client_settings(token: str) -> list[ClientSetting]:
    url = f"{settings.SITE_URL}/mcp"
    bearer = f"Bearer {token}"
    server = {"url": url, "headers": {"Authorization": bearer}}
    # It starts only local programs from this file, so a bridge reaches the server.
    bridge = {
        "command": "npx",
        "args": ["mcp-remote", url, "--header", "Authorization:${AUTH}"],
        "env": {"AUTH": bearer},
    }
    command = [
        "claude",
        "mcp",
        "add",
        "--transport",
        "http",
        "scanledger",
        url,
        "--header",
        f"Authorization: {bearer}",
    ]

    def file(key: str, entry: object) -> str:
        return json.dumps({key: {"scanledger": entry}}, indent=2)

    return [
        ClientSetting("Claude Code", "In a terminal", shlex.join(command)),
        ClientSetting(
            "Claude Desktop", "In claude_desktop_config.json", file("mcpServers", bridge)
        ),
        ClientSetting("Cursor", "In ~/.cursor/mcp.json", file("mcpServers", server)),
        ClientSetting("VS Code", "In mcp.json", file("servers", {"type": "http", **server})),
        ClientSetting("Any other", "Over Streamable HTTP", f"{url}\nAuthorization: {bearer}"),
    ]


def page(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("receipts.read")
    form = TokenForm(posted(request), actor.person)
    issued = form.issue(actor)
    if issued:
        form = TokenForm(None, actor.person)
    paged = Listing(request).page(calls_visible_to(actor.person))
    context = {
        "issued": issued,
        "clients": client_settings(issued or "YOUR_TOKEN"),
        "tools": TOOLS.values(),
    }
    return show(
        request,
        "agents/connect.html",
        form,
        **context,
        paged=paged,
        sentences=told(list(paged.rows)),
    )
