"""What people write instead.

None of these validates, stores or signs anything. Each gives its items a second.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from functools import cache
from http.client import HTTPConnection
from typing import Any

import aiohttp
import psycopg
import uvloop
from celery import Celery, group

AT_ONCE = 64

app = Celery(
    "baseline", broker=os.environ.get("BASELINE_REDIS"), backend=os.environ.get("BASELINE_REDIS")
)


def _overdue(record: dict[str, Any]) -> bool:
    return bool(record["status"] == "active" and record["days_overdue"] > 30)


async def _script(source: str, count: int) -> list[int]:
    ids = iter(range(1, count + 1))
    matches = []

    async def slot(session: aiohttp.ClientSession) -> None:
        for number in ids:
            async with session.get(f"{source}/accounts/{number}") as reply:
                if _overdue(await reply.json(content_type=None)):
                    matches.append(number)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(slot(session) for _ in range(AT_ONCE)))
    return matches


def script(source: str, count: int) -> float:
    began = time.perf_counter()
    assert len(uvloop.run(_script(source, count))) == count // 10
    return count / (time.perf_counter() - began)


@cache
def _connection(source: str) -> HTTPConnection:
    return HTTPConnection(source.removeprefix("http://"))


@app.task
def check(source: str, number: int) -> bool:
    _connection(source).request("GET", f"/accounts/{number}")
    return _overdue(json.load(_connection(source).getresponse()))


def task_per_item(source: str, count: int, redis_url: str) -> float:
    """A group of tasks on a warm worker of four processes, with results gathered through Redis."""
    app.conf.update(broker_url=redis_url, result_backend=redis_url)
    command = [
        sys.executable,
        "-Wignore",
        "-m",
        "celery",
        "--quiet",
        "--app",
        __name__,
        "worker",
        "--concurrency=4",
    ]
    with subprocess.Popen(command, env=os.environ | {"BASELINE_REDIS": redis_url}) as worker:
        try:
            check.delay(source, 1).get(60)
            began = time.perf_counter()
            answers = (
                group([check.s(source, number) for number in range(1, count + 1)])
                .apply_async()
                .get()
            )
            assert sum(answers) == count // 10
            return count / (time.perf_counter() - began)
        finally:
            worker.terminate()


def query_per_id(url: str, count: int) -> float:
    """One connection and one prepared statement, by primary key."""
    began = time.perf_counter()
    matches = 0
    with psycopg.connect(url, autocommit=True) as database:
        cursor = database.cursor()
        for number in range(1, count + 1):
            [(status, days)] = cursor.execute(
                "SELECT status, days_overdue FROM accounts WHERE id = %s", [number]
            )
            matches += status == "active" and days > 30
    assert matches == count // 10
    return count / (time.perf_counter() - began)
