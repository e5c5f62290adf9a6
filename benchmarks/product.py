"""`scanledger up` in a home of its own, driven over REST."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil

from scanledger.local.processes import free_port

PROGRAM = str(Path(sys.executable).with_name("scanledger"))


@dataclass
class Product:
    port: int
    environment: dict[str, str]
    token: str = ""
    pid: int = 0

    def command(self, *words: str, given: str = "") -> str:
        return subprocess.check_output(
            [PROGRAM, *words], env=self.environment, input=given, text=True
        ).strip()

    def setting(self, name: str) -> str:
        """One that `up` chose for itself."""
        return str(
            json.loads(Path(self.environment["SCANLEDGER_HOME"], "running.json").read_text())[name]
        )

    @property
    def secret_key(self) -> str:
        return Path(self.environment["SCANLEDGER_HOME"], "secret-key").read_text().strip()

    def cpu_seconds(self) -> dict[str, float]:
        """Spent so far by the workers, and by PostgreSQL."""
        spent = {"workers": 0.0, "PostgreSQL": 0.0}
        for process in psutil.Process(self.pid).children(recursive=True):
            with suppress(psutil.Error):
                is_database = process.name() == "postgres"
                if is_database or "celery" in process.cmdline():
                    spent["PostgreSQL" if is_database else "workers"] += sum(
                        process.cpu_times()[:4]
                    )
        return spent

    def call(self, path: str, body: object = None, verb: str = "POST") -> Any:
        connection = HTTPConnection("127.0.0.1", self.port)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        method, content = ("GET", None) if body is None else (verb, json.dumps(body))
        connection.request(method, f"/api/v1{path}", content, headers)
        reply = connection.getresponse()
        document = json.load(reply)
        connection.close()
        assert reply.status < 300, document
        return document

    def scan(self, contract: dict[str, Any]) -> tuple[float, Any]:
        """The seconds from submitting a contract to holding its sealed receipt, and the receipt."""
        began = time.perf_counter()
        run = self.call("/runs", {"contract": contract})
        while run["state"] != "done":
            run = self.call(f"/runs/{run['id']}?wait=60")
        return time.perf_counter() - began, run["receipt"]


@contextmanager
def running_product(folder: Path) -> Iterator[Product]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("DATABASE_URL", "REDIS_URL")
    }
    product = Product(
        free_port(),
        environment
        | {"SCANLEDGER_HOME": str(folder / "home"), "SCANLEDGER_FILE_ROOTS": str(folder)},
    )
    command = [PROGRAM, "up", "--port", str(product.port)]
    with subprocess.Popen(
        command, env=product.environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any("Ctrl-C" in line for line in process.stdout or ()), (
                "scanledger up did not start."
            )
            product.command("user", "operator", "--role", "admin", "--role", "operator")
            product.token = product.command("token", "operator")
            product.pid = process.pid
            yield product
        finally:
            process.terminate()
