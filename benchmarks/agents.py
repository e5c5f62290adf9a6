"""What an agent receives from one scan over MCP, and from one call for each record."""

import asyncio
import json
from http.client import HTTPConnection
from typing import Any

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from benchmarks.product import Product

SIZES = (200, 2_000, 100_000)
MIN_SAVING = 0.95
MAX_GROWTH = 1.25


def _one_by_one(source: str, count: int) -> int:
    """Each record as compact JSON, with nothing around it."""
    connection = HTTPConnection(source.removeprefix("http://"))
    total = 0
    for number in range(1, count + 1):
        connection.request("GET", f"/accounts/{number}")
        total += len(json.dumps(json.load(connection.getresponse()), separators=(",", ":")))
    return total


async def _by_scan(product: Product) -> tuple[int, list[int]]:
    """The bytes of the tool list, and of all the results that each scan took."""
    http = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {product.token}"}, trust_env=False, timeout=60
    )
    transport = streamable_http_client(f"http://127.0.0.1:{product.port}/mcp", http_client=http)
    async with http, mcp.Client(transport) as client:

        async def call(name: str, **arguments: object) -> Any:
            [block] = (await client.call_tool(f"scanledger_{name}", arguments)).content
            assert block.type == "text"
            received[-1] += len(block.text.encode())
            return json.loads(block.text)

        received: list[int] = []
        for count in SIZES:
            received.append(0)
            ids = {"source": "range", "values": ["1", str(count)]}
            rule = "status = 'active' and days_overdue > 30"
            contract = {
                "name": "Overdue",
                "tool": "accounts",
                "ids": ids,
                "rule": rule,
                "max_items": count,
            }
            result = await call("run_scan", contract=contract, idempotency_key=str(count))
            while result["state"] != "done":
                result = await call("get_receipt", receipt_id=result["receipt_id"])
            assert (result["complete"], result["matched"]) == (True, count // 10), result
        return len(
            (await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True)
        ), received


def agent(product: Product, source: str) -> bool:
    listing, received = asyncio.run(_by_scan(product))
    print(f"Bytes that an agent receives, beside {listing:,} once for the list of tools:")
    savings = []
    for count, ours in zip(SIZES, received, strict=True):
        theirs = _one_by_one(source, count)
        savings.append(1 - ours / theirs)
        print(
            f"  {count:,} records: {ours:,} by scan, {theirs:,} one by one: {savings[-1]:.2%} fewer"
        )
    return min(savings) >= MIN_SAVING and max(received) <= MAX_GROWTH * received[0]
