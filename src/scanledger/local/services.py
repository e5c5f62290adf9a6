"""The command line of each service. `up` runs them all, and `scanledger serve` one."""

import os
import sys

from scanledger.local.processes import Child

_NO_ROOT_ADVICE = (
    "-Wignore:You're running the worker with superuser"  # It recommends a flag that we do not have.
)
_CELERY = [
    sys.executable,
    "-P",
    _NO_ROOT_ADVICE,
    "-m",
    "celery",
    "--quiet",
    "--app",
    "scanledger.celery",
]


def worker(queue: str = "scans", processes: int | None = None) -> Child:
    """More processes than cores, since most of them wait on a source."""
    usual = {"scans": min(max(4, os.cpu_count() or 1), 8), "deliveries": 4, "assistant": 8}
    flags = [
        f"--queues={queue}",
        f"--concurrency={processes or usual[queue]}",
        f"--hostname={queue}@%h",
    ]
    flags += ["--pool=threads"] * (queue == "assistant")  # Its turns do little but wait.
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return Child(f"The worker for {queue}", [*_CELERY, "worker", *flags, *quiet])


def beat() -> Child:
    return Child("beat", [*_CELERY, "beat"])


def web(port: int, host: str = "127.0.0.1", processes: int | None = None) -> Child:
    flags = [f"--host={host}", f"--port={port}", f"--workers={processes or 1}", "--lifespan=off"]
    flags += ["--log-level=warning", "--no-access-log", "--timeout-graceful-shutdown=2"]
    command = [sys.executable, "-P", "-m", "uvicorn", "scanledger.asgi:application", *flags]
    return Child("The web server", command, ports=[port])
