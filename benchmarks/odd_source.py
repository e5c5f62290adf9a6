"""An API with three bad habits: /hangs/ID never answers, and /large/ID and /lists/ID say a lot."""

import json
import threading
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

LARGE_BYTES = 4_900_000
ELEMENTS = 105_000


class OddSource(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls: Counter[str] = Counter()
        self.closing = threading.Event()
        text = b64encode(Random(1).randbytes(LARGE_BYTES * 3 // 4)).decode()
        lines = [{"price": number % 1000, "count": 2} for number in range(ELEMENTS)]
        records = {"large": {"text": text, "amount": 1}, "lists": {"lines": lines}}
        self.bodies = {name: json.dumps(record).encode() for name, record in records.items()}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: OddSource

    def do_GET(self) -> None:
        habit = self.path.split("/")[1]
        self.server.calls[habit] += 1
        if habit == "hangs":
            self.server.closing.wait()
            return
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.server.bodies[habit])))
            self.end_headers()
            self.wfile.write(self.server.bodies[habit])

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def running_odd_source() -> Iterator[OddSource]:
    with OddSource() as source:
        threading.Thread(target=source.serve_forever).start()
        try:
            yield source
        finally:
            source.closing.set()
            source.shutdown()
