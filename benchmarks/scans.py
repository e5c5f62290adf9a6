"""How soon a small scan answers, and how a large one compares with a script that stores nothing."""

import asyncio
import time
from statistics import median
from typing import Any

import aiohttp

from benchmarks.product import Product

AT_ONCE, SMALL, LARGE = 64, 40, 100_000


def register_tool(product: Product, source: str) -> None:
    types = {"name": "text", "status": "text", "days_overdue": "number", "balance": "number"}
    tool = {"name": "accounts", "kind": "http", "config": {"url": source + "/accounts/{id}"}, "label": "name"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    product.call("/tools", tool | {"fields": fields, "limits": {"concurrency": AT_ONCE}})


def scan(product: Product, count: int, **more: Any) -> tuple[float, Any]:
    contract = {"name": "Overdue", "tool": "accounts", "rule": "status = 'active' and days_overdue > 30", **more}
    seconds, receipt = product.scan(contract | {"ids": {"range": [1, count]}, "limits": {"max_items": count}})
    assert (receipt["matched"], receipt["not_matched"]) == (count // 10, count - count // 10), receipt
    return seconds, receipt


async def plain_script(source: str, count: int) -> float:
    began, ids, matches = time.perf_counter(), iter(range(1, count + 1)), []

    async def lane(session: aiohttp.ClientSession) -> None:
        for number in ids:
            async with session.get(f"{source}/accounts/{number}") as reply:
                record = await reply.json()
            if record["status"] == "active" and record["days_overdue"] > 30:
                matches.append(number)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(lane(session) for _ in range(AT_ONCE)))
    assert len(matches) == count // 10
    return time.perf_counter() - began


def small(product: Product, source: str) -> bool:
    times = [scan(product, SMALL)[0] for _ in range(20)]
    print(f"{SMALL} items, submit to receipt, 20 runs: median {median(times):.3f} s, slowest {max(times):.3f} s")
    return max(times) < 1


def large(product: Product, source: str) -> bool:
    rounds = [(scan(product, LARGE)[0], asyncio.run(plain_script(source, LARGE))) for _ in range(5)]
    ours, theirs = ([LARGE / seconds for seconds in times] for times in zip(*rounds, strict=True))
    print(f"{LARGE:,} HTTP items, {AT_ONCE} at once, 5 rounds in turn:")
    for name, rates in (("Scanledger", ours), ("aiohttp script", theirs)):
        print(f"  {name:<15} median {median(rates):,.0f} a second ({min(rates):,.0f} to {max(rates):,.0f})")
    print(f"  ratio {median(ours) / median(theirs):.2f}")
    return bool(median(ours) >= median(theirs))
