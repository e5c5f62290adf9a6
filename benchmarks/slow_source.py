"""An API that answers after 50 ms.

It reports the most calls that it had at once, and in any second.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

DELAY = 0.05


class _Meter:
    def __init__(self) -> None:
        self.busy = 0
        self.last_second: deque[float] = deque()
        self.peaks = {"at_once": 0, "in_a_second": 0}

    async def answer(self, path: str) -> object:
        if path == "/peaks":
            peaks = self.peaks
            self.peaks = dict.fromkeys(self.peaks, 0)
            return peaks
        self.busy += 1
        now = time.monotonic()
        self.last_second.append(now)
        while self.last_second[0] <= now - 1:
            self.last_second.popleft()
        for name, count in (("at_once", self.busy), ("in_a_second", len(self.last_second))):
            self.peaks[name] = max(self.peaks[name], count)
        await asyncio.sleep(DELAY)
        self.busy -= 1
        return {
            "name": f"Sample account {path[10:]}",
            "status": "active",
            "days_overdue": 45 if path[-1] == "7" else 3,
        }

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                body = json.dumps(
                    await self.answer((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
                )
                writer.write(
                    f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
                )
        writer.close()


async def _main() -> None:
    server = await asyncio.start_server(_Meter().serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def running_slow_source() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def peaks_of(source: str) -> dict[str, int]:
    """Since the last call."""
    connection = HTTPConnection(source.removeprefix("http://"))
    connection.request("GET", "/peaks")
    return dict(json.load(connection.getresponse()))


if __name__ == "__main__":
    asyncio.run(_main())
