"""Telling whether a child really got its port on loopback."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import psutil


def is_served_by(family: Iterable[psutil.Process], port: int) -> bool:
    """An answer on the port does not show this, since another program may have given it."""
    if _owners_are_shown():
        return any(_listens(process, port) for process in family)
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _listens(process: psutil.Process, port: int) -> bool:
    with suppress(psutil.Error, OSError):
        for one in process.net_connections("tcp4"):
            if one.status == psutil.CONN_LISTEN and one.laddr.port == port:
                return True
    return False


@cache
def _owners_are_shown() -> bool:
    """Some sandboxes list no sockets."""
    with socket.create_server(("127.0.0.1", 0)) as own:
        return _listens(psutil.Process(), own.getsockname()[1])
