"""Calling the server at SCANLEDGER_URL with SCANLEDGER_TOKEN."""

import os
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from scanledger.cli.errors import Unanswered
from scanloop.errors import Problem, Refusal
from scanloop.records.jsondata import decode_stored, encode
from scanloop.records.values import one_line

TIMEOUT_SECONDS = 600
PATIENCE_SECONDS = 60  # For a server that restarts while a command waits for it.


class _NoRedirects(HTTPRedirectHandler):
    """The token would go with it, to whatever host it names."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _pause_asked(error: HTTPError) -> int | None:
    """In seconds."""
    asked = error.headers.get("Retry-After", "").strip()
    if error.code in (429, 503) and asked.isdecimal() and len(asked) < 10:
        return max(1, int(asked))
    return None


def _detail(error: HTTPError) -> str:
    try:
        return one_line(decode_stored(error.read())["detail"], 2000)
    except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError):
        return ""


class Client:
    def __init__(self) -> None:
        self.url = os.environ.get("SCANLEDGER_URL", "").strip().rstrip("/")
        self._token = os.environ.get("SCANLEDGER_TOKEN", "").strip()
        if urlsplit(self.url).scheme not in ("http", "https"):
            raise Refusal(
                "Set SCANLEDGER_URL to the server's address, as in https://scans.example."
            )
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise Refusal("Set SCANLEDGER_TOKEN to a token. Make one on your account page.")

    def json(self, path: str, body: object = None, key: str | None = None) -> Any:
        content = self.content(path, body, key)
        try:
            return decode_stored(content)
        except ValueError:
            raise Refusal(f"{self.url} does not answer as Scanledger does.") from None

    def patiently(self, path: str) -> Any:
        """For a read, which is safe to repeat."""
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.json(path)
            except Unanswered:
                if time.monotonic() > give_up_at:
                    raise
            time.sleep(2)

    def content(self, path: str, body: object = None, key: str | None = None) -> bytes:
        """With a body, it is a POST. Raises Refusal or Unanswered.

        If the server says when to come back, a read or a POST with a key is sent again then.
        """
        may_repeat = body is None or key is not None
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self._send(path, body, key)
            except HTTPError as error:
                pause = _pause_asked(error) if may_repeat else None
                if pause is None or time.monotonic() + pause > give_up_at:
                    raise self._error_for(error) from None
                error.close()
            time.sleep(pause)

    def _send(self, path: str, body: object, key: str | None) -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        if key:
            headers["Idempotency-Key"] = key
        data = None if body is None else encode(body)
        try:
            request = Request(f"{self.url}/api/v1{path}", data, headers)
            with build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as reply:
                return bytes(reply.read())
        except HTTPError:
            raise
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise Unanswered(f"{self.url} did not answer: {cause}.") from None

    def _error_for(self, error: HTTPError) -> Exception:
        said = f"{self.url} answered {error.code} {error.reason}."
        if error.code >= 500:
            return Unanswered(f"{said} {_detail(error)}".strip())
        if error.code < 400:
            return Refusal(f"{said} Set SCANLEDGER_URL to the address that it leads to.")
        try:
            problem = decode_stored(error.read())
            problems = [Problem(one["key"], one["message"]) for one in problem.get("errors", ())]
            return Refusal.of(problems) if problems else Refusal(one_line(problem["detail"], 2000))
        except (ValueError, LookupError, TypeError, AttributeError):
            return Refusal(f"{said} Check SCANLEDGER_URL.")
