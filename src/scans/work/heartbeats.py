"""Running a lease's work as a task, with a pause for the lease at each heartbeat."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import connection

from scans.work import policy

T = TypeVar("T")


@asynccontextmanager
async def running(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def ends_soon(task: asyncio.Task[Any], hurry: asyncio.Event | None = None) -> bool:
    """It waits until the next heartbeat is due, which `hurry` can bring forward."""
    await sync_to_async(give_back_connection)()
    async with running((hurry or asyncio.Event()).wait()) as hurried:
        await asyncio.wait(
            [task, hurried], timeout=policy.HEARTBEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
    return task.done()


def give_back_connection() -> None:
    """To the pool, so that many leases can wait at once."""
    connection.close()
