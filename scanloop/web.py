"""HTTP calls, and the only module that knows the client library.

Every call goes to an address that the guard passed, follows no redirect, keeps no cookie, uses no proxy,
and is bounded in time and in size after decompression.
"""

import asyncio
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple

from pyreqwest import exceptions
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.http import Url
from pyreqwest.response import Response

from scanloop.errors import Fault
from scanloop.guard import Guard
from scanloop.limits import MAX_RECORD_BYTES


class Reply(NamedTuple):
    body: bytes
    version: str | None
    links: list[str]


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"


def origin_of(url: str) -> Origin:
    """As the client itself reads the URL, so that the guard checks the host that is really called."""
    try:
        parsed = Url(url)
    except ValueError:
        parsed = None
    if not (parsed and parsed.scheme in ("http", "https") and parsed.host_str and parsed.port_or_known_default):
        raise ValueError("Write a whole address that starts with https:// or http://.")
    return Origin(parsed.scheme, parsed.host_str, parsed.port_or_known_default)


def join(base: str, reference: str) -> str:
    return str(Url(base).join(reference))


def _retry_after(header: str | None) -> float | None:
    text = (header or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())


def _header(response: Response, name: str) -> str | None:
    try:
        return response.get_header(name)
    except ValueError:  # It is not ASCII.
        return None


def _status_fault(response: Response) -> Fault:
    """The body is never quoted: it may echo a secret, or hold fields that are not allowed."""
    status = response.status
    answered = f"The source answered {status} {next((s.phrase for s in HTTPStatus if s == status), '')}".strip()
    if status in (404, 410):
        return Fault("not_found", f"{answered}. Check the ID, or say in the contract what a missing record means.")
    if status in (401, 403):
        return Fault("denied", f"{answered}. Check the tool's credentials and what they may read.")
    retry_after = _retry_after(_header(response, "retry-after"))
    if status == 429:
        reason = f"{answered}. Retry later, or lower the tool's calls per second."
        return Fault("rate_limited", reason, passing=True, retry_after=retry_after)
    if status >= 500:
        return Fault("source_error", f"{answered}. Retry when it has recovered.", passing=True, retry_after=retry_after)
    if 300 <= status < 400:
        return Fault("source_error", f"{answered}. Redirects are not followed: give the tool the final address.")
    return Fault("source_error", f"{answered}. Check the ID and the tool's request.")


class Site:
    """One origin, called with fixed headers."""

    def __init__(self, origin: Origin, guard: Guard, headers: Mapping[str, str], timeout: float) -> None:
        self._origin, self._guard, self._headers, self._timeout = origin, guard, headers, timeout
        self._clients: list[Client] = []  # One for each of the host's addresses. The first is in use.
        self._opening = asyncio.Lock()

    async def fetch(self, url: str, body: bytes | None = None, limit: int = MAX_RECORD_BYTES) -> Reply:
        """GET, or POST if there is a body. Raises Fault for anything but a whole, successful reply."""
        try:
            client = self._clients[0] if self._clients else await self._open()
            request = client.get(url) if body is None else client.post(url).body_bytes(body)
            async with request.build_streamed() as response:
                # 202 and 206 are successes that do not carry the whole answer.
                if response.status >= 300 or response.status in (202, 206) or response.status < 200:
                    raise _status_fault(response)
                content = await response.body_reader.read(limit + 1) or b""
                version = _header(response, "etag") or _header(response, "last-modified")
                link = _header(response, "link") and response.get_header_all("link")
        except (exceptions.RequestTimeoutError, TimeoutError):
            reason = f"No reply within {self._timeout:g} s. Retry, or raise the call timeout."
            raise Fault("timeout", reason, passing=True) from None
        except exceptions.DecodeError:
            raise Fault("malformed", "The reply could not be decompressed. Check the source.") from None
        except exceptions.BuilderError:
            raise Fault("bad_id", "No valid request can be made from this ID. Check it.") from None
        except exceptions.PyreqwestError as error:
            raise self._unreachable(client, error) from None
        if len(content) > limit:
            raise Fault(
                "too_large", f"The reply is larger than the limit of {limit >> 20} MB. Ask the source for less."
            )
        return Reply(bytes(content), version, link or [])

    def _unreachable(self, client: Client, error: exceptions.PyreqwestError) -> Fault:
        host = self._origin.host
        if not isinstance(error, exceptions.ConnectError):
            return Fault("unreachable", f"The connection to {host} broke. Retry.", passing=True)
        if self._clients[0] is client:
            self._clients.append(self._clients.pop(0))
        if "certificate" in str(error.details):
            return Fault(
                "unreachable", f"The TLS certificate of {host} is not trusted. Check its name, dates and issuer."
            )
        reason = f"Could not connect to {host} on port {self._origin.port}. Check that the source is up, then retry."
        return Fault("unreachable", reason, passing=True)

    async def _open(self) -> Client:
        async with asyncio.timeout(self._timeout), self._opening:
            if not self._clients:
                addresses = await self._guard.addresses(self._origin.host)
                self._clients = [self._pinned_client(str(address)) for address in addresses[:3]]
        return self._clients[0]

    def _pinned_client(self, address: str) -> Client:
        return (
            ClientBuilder()
            .resolve(self._origin.host, address, self._origin.port)
            .follow_redirects(False)
            .no_proxy()
            .default_cookie_store(False)
            .timeout(timedelta(seconds=self._timeout))
            .user_agent("Scanledger")
            .default_headers(self._headers)
            .build()
        )

    async def close(self) -> None:
        for client in self._clients:
            await client.close()
