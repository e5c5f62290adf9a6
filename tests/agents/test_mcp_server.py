"""The official clients, against the real web server."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager
from http.client import HTTPConnection

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from approvals.inbox import waiting_for
from receipts.models import LedgerEntry
from scanledger.accounts import tokens
from scanledger.accounts.models import Token
from scanledger.agents.toolset import TOOLS
from tests.support.pages import text_of
from tests.support.peers import NODE_PROJECT
from tests.support.scanning import register
from tests.support.servers import signed_in
from tests.support.talking import Agent, draft

pytestmark = pytest.mark.usefixtures("workers")


@asynccontextmanager
async def connected(web, token, **options):
    http = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    )
    async with (
        http,
        mcp.Client(streamable_http_client(f"{web}/mcp", http_client=http), **options) as client,
    ):
        yield client


def in_python(web, token, **options):
    async def act():
        async with connected(web, token, **options) as client:

            async def call(name, **given):
                return json.loads(
                    (await client.call_tool(f"scanledger_{name}", given)).content[0].text
                )

            names = [tool.name for tool in (await client.list_tools()).tools]
            key = (await call("run_scan", contract=draft(), idempotency_key="scan"))["receipt_id"]
            asked = {
                "action": "notify",
                "reason": "They are large.",
                "payload": "{}",
                "idempotency_key": "act",
            }
            return (
                names,
                await call("get_receipt", receipt_id=key),
                await call("propose_action", receipt_id=key, **asked),
            )

    return asyncio.run(act())


def in_typescript(web, token, node_modules):
    script = node_modules.parent / "agent.mjs"
    script.write_text((NODE_PROJECT / "agent.mjs").read_text())
    return json.loads(
        subprocess.check_output(
            ["node", script, f"{web}/mcp", token, json.dumps(draft())], timeout=90
        )
    )


@pytest.mark.parametrize("client", ["python", "python, 2025 protocol", "typescript"])
def test_a_client_lists_scans_reads_and_proposes(
    request, client, web, source, admin, operator, reviewer, action, receiver
):
    register(admin, source.tool())
    token = Agent(operator).token
    if client == "typescript":
        names, receipt, proposal = in_typescript(
            web, token, request.getfixturevalue("node_modules")
        )
    else:
        names, receipt, proposal = in_python(
            web, token, **({"mode": "legacy"} if "2025" in client else {})
        )
    assert (names, receipt["result"], proposal["state"]) == (
        list(TOOLS),
        "3 of 10 matched.",
        "pending",
    )
    assert [str(one.pk) for one in waiting_for(reviewer.person)] == [proposal["proposal_id"]]
    assert receiver.calls == []

    entries = LedgerEntry.objects.filter(
        action__in=["agent.called", "run.started", "proposal.proposed"]
    )
    assert [(one.actor, one.content["route"], one.content["token"]) for one in entries] == [
        ("operator", "mcp", str(Token.objects.get().pk))
    ] * 5
    overview = text_of(signed_in(operator).get("/"))
    assert "operator had an agent call scanledger_run_scan on Large accounts." in overview
    assert "by operator through token For an agent" in overview
    assert (
        "Through token For an agent, by an agent" in signed_in(reviewer).get(proposal["url"]).text
    )
    assert "had an agent call" not in signed_in(reviewer).get("/agents/").text


def test_a_token_that_only_reads_is_offered_only_what_reads(web, operator):
    async def look():
        async with connected(web, token) as client:
            refusal = await client.call_tool(
                "scanledger_run_scan", {"contract": draft(), "idempotency_key": "k"}
            )
            return (await client.list_tools()).tools, refusal

    token = Agent(operator, read_only=True).token
    tools, refusal = asyncio.run(look())
    assert [tool.annotations.read_only_hint for tool in tools] == [True] * 7
    assert (refusal.is_error, "may only read" in refusal.content[0].text) == (True, True)


def test_it_needs_a_live_token_and_no_foreign_origin(web, operator):
    def status(**headers):
        connection = HTTPConnection(web.removeprefix("http://"))
        headers |= {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        connection.request(
            "POST", "/mcp", json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}), headers
        )
        return connection.getresponse().status

    bearer = f"Bearer {Agent(operator).token}"
    assert [status(Authorization=bearer), status(), status(Authorization="Bearer other")] == [
        200,
        401,
        401,
    ]
    assert status(Authorization=bearer, Origin="https://elsewhere.example") == 403
    tokens.revoke(operator, Token.objects.get().pk)
    assert status(Authorization=bearer) == 401
