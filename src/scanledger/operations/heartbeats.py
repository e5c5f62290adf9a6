"""Who is alive. Each worker, and beat, keeps renewing a key in Redis that soon expires."""

import os
import socket
from contextlib import suppress
from functools import cache
from typing import cast

import redis

QUEUES = ("scans", "deliveries", "assistant")
SERVICES = (*QUEUES, "beat")
EVERY_SECONDS = 3
LASTS_SECONDS = 15


@cache
def client(url: str) -> redis.Redis:
    return redis.Redis.from_url(
        url, socket_timeout=2, socket_connect_timeout=2, decode_responses=True
    )


def heartbeat(url: str, service: str) -> None:
    with suppress(redis.RedisError):
        client(url).set(
            f"alive:{service}:{socket.gethostname()}:{os.getpid()}", "", ex=LASTS_SECONDS
        )


def alive(url: str) -> dict[str, list[str]]:
    """By service, the host of each instance. Raises RedisError."""
    found = [cast(str, key).split(":") for key in set(client(url).scan_iter("alive:*", 1000))]
    return {
        name: sorted(host for _, service, host, _ in found if service == name) for name in SERVICES
    }
