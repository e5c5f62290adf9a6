"""The fenced web server, and calls to it. No worker runs, so no run reads and no proposal sends."""

import json
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from scanledger.local import services
from scanloop.records.jsondata import encode
from tests.support.servers import person


def fenced_web(port):
    child = services.web(port)
    words = [word.replace("scanledger.asgi", "tests.fuzz.fenced") for word in child.command]
    assert words != list(child.command)
    return replace(
        child,
        name="The fenced web server",
        command=[*words, f"--app-dir={Path(__file__).parents[2]}"],
    )


class Answer(NamedTuple):
    status: int
    kind: str
    body: bytes

    def json(self):
        return json.loads(self.body, parse_int=lambda digits: int(digits[:4000]))


def form(parts):
    """A multipart body and its headers. A part that is a pair is a file's name and content."""
    body = []
    for key, part in parts.items():
        name, content = part if isinstance(part, tuple) else (None, str(part).encode())
        named = "" if name is None else f'; filename="{name}"'
        body += [
            f'--parting\r\nContent-Disposition: form-data; name="{key}"{named}\r\n\r\n'.encode(),
            content,
            b"\r\n",
        ]
    return b"".join([*body, b"--parting--\r\n"]), {
        "Content-Type": "multipart/form-data; boundary=parting"
    }


class Caller:
    """A user with every role that the API knows."""

    def __init__(self, port):
        self.port, self.actor = port, person("caller", "admin", "operator", "auditor")
        self._token = tokens.issue(COMMAND, self.actor.person, "For a test")

    def call(self, method, path, body=None, headers=None):
        usual = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            with suppress(
                ConnectionError
            ):  # A body that is too large is refused before it has all been sent.
                connection.request(method, path, body, usual | (headers or {}))
            reply = connection.getresponse()
            return Answer(reply.status, reply.getheader("Content-Type", ""), reply.read())
        finally:
            connection.close()

    def get(self, path):
        return self.call("GET", f"/api/v1{path}")

    def post(self, path, body, headers=None):
        return self.call(
            "POST", f"/api/v1{path}", body if isinstance(body, bytes) else encode(body), headers
        )
