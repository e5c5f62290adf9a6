"""A scan can make large replies wait on disk, until it has room for them in memory."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

waiting_for_room: ContextVar[Callable[[], Awaitable[None]]] = ContextVar("waiting_for_room")


async def wait_for_room() -> None:
    wait = waiting_for_room.get(None)
    if wait:
        await wait()
