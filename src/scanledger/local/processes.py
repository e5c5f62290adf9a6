"""Child processes: restarted when they die, stopped in order, and cleared away after a kill."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import psutil

from scanledger.local import ports
from scanledger.local.home import Home
from scanloop.errors import Refusal

_RECORD = "processes.json"
_MARK = "SCANLEDGER_CHILD_OF"
_GRACE_SECONDS = 8


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass
class Child:
    name: str
    command: Sequence[str]
    stop_signal: signal.Signals = signal.SIGTERM
    options: dict[str, Any] = field(default_factory=dict)  # For Popen.
    ports: Sequence[int] = ()  # It is not ready until it listens on these itself.
    process: subprocess.Popen[bytes] = field(init=False)
    born: float = field(init=False)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    give_up = time.monotonic() + seconds
    while any(map(_alive, processes)) and time.monotonic() < give_up:
        time.sleep(0.02)


def _session(leader: int, born: float) -> list[psutil.Process]:
    """A child and all that it forked, even if it has died.

    Empty if its ID has gone to another process.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(leader)
        return (
            [process, *process.children(recursive=True)]
            if abs(process.create_time() - born) < 1
            else []
        )
    orphans = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader and _MARK in process.environ():
                orphans.append(process)
    return orphans


def _end(leader: int, born: float, stop_signal: int) -> None:
    family = _session(leader, born)
    for process in family:
        with suppress(psutil.Error):
            if process.pid == leader:
                process.send_signal(stop_signal)
                _wait(family, _GRACE_SECONDS)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    _wait(family, _GRACE_SECONDS)


def _has_its_ports(child: Child) -> bool:
    pid = child.process.pid
    return all(ports.is_served_by(_session(pid, child.born), port) for port in child.ports)


class Processes:
    """Use it only while holding the home's lock."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._reserved: dict[int, socket.socket] = {}
        self.children: dict[str, Child] = {}

    def __enter__(self) -> Self:
        with suppress(FileNotFoundError):
            for left_over in reversed(json.loads((self._home.path / _RECORD).read_text())):
                _end(*left_over)
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.children)):
            self.stop(name)
        self._release(list(self._reserved))

    def reserve(self, port: int = 0) -> int:
        """Keeps the port, or for 0 a free one, until its child starts. Raises OSError."""
        holder = socket.create_server(("127.0.0.1", port))
        port = int(holder.getsockname()[1])
        self._reserved[port] = holder
        return port

    def start(self, child: Child) -> None:
        self._release(child.ports)
        options = child.options | {
            "env": child.options.get("env", os.environ) | {_MARK: str(self._home.path)}
        }
        # In a session of its own, so that Ctrl-C reaches only this process, which stops the rest in
        # order.
        child.process = subprocess.Popen(
            child.command, stdin=subprocess.DEVNULL, start_new_session=True, **options
        )
        child.born = psutil.Process(child.process.pid).create_time()
        self.children[child.name] = child
        self._record()

    def stop(self, name: str) -> None:
        child = self.children[name]
        _end(child.process.pid, child.born, child.stop_signal)
        child.process.wait()
        del self.children[name]
        self._record()

    def wait_until(
        self,
        name: str,
        ready: Callable[[], bool] = lambda: True,
        where: str = "above",
    ) -> None:
        give_up = time.monotonic() + 120
        child = self.children[name]
        while not (_has_its_ports(child) and ready()):
            if child.process.poll() is not None or time.monotonic() > give_up:
                raise Refusal(f"{name} did not start. Its messages are {where}.")
            time.sleep(0.05)

    def restart_dead(self) -> None:
        for child in list(self.children.values()):
            if child.process.poll() is not None:
                print(
                    f"{child.name} ended with status {child.process.returncode}. Restarting it.",
                    file=sys.stderr,
                )
                _end(child.process.pid, child.born, child.stop_signal)
                self.start(child)

    def _release(self, numbers: Sequence[int]) -> None:
        for port in self._reserved.keys() & numbers:
            self._reserved.pop(port).close()

    def _record(self) -> None:
        running = [
            (child.process.pid, child.born, child.stop_signal) for child in self.children.values()
        ]
        self._home.write(_RECORD, json.dumps(running))
