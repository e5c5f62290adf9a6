"""HTTP calls, and the only module that knows the client library.

Every call goes to an address that the guard passed, follows no redirect, keeps no cookie, uses no
proxy, and is bounded in time and in size after decompression.
"""

import asyncio
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import reduce
from http import HTTPStatus
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pyreqwest import exceptions
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.http import Url
from pyreqwest.response import Response

from scanloop.errors import Fault
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.net.guard import Guard

_CUT_SHORT = (
    "error reading a body from connection"  # The client calls this, too, an error of decoding.
)


class Reply(NamedTuple):
    body: bytes
    version: str | None
    # By lower-case name, if they were asked for. None where one is not ASCII.
    headers: Mapping[str, str | None]


class Exchange(NamedTuple):
    status: int
    headers: dict[str, str]  # By lower-case name.
    body: bytes

    def fault(self) -> Fault:
        return _status_fault(self.status, self.headers.get("retry-after"))


class Unauthorized(Fault):
    """A 401, which a new token may cure."""


class Answer(NamedTuple):
    status: int
    retry_after: float | None
    content_type: str
    body: bytes | None  # None if it is too large, or broke off.
    broke_off: bool = False


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"


def origin_of(url: str) -> Origin:
    """As the client reads the URL, so that the guard checks the host that is really called."""
    try:
        parsed = Url(url)
    except ValueError:
        parsed = None
    if not (
        parsed
        and parsed.scheme in ("http", "https")
        and parsed.host_str
        and parsed.port_or_known_default
    ):
        raise ValueError("Write a whole address that starts with https:// or http://.")
    return Origin(parsed.scheme, parsed.host_str, parsed.port_or_known_default)


def join(base: str, reference: str) -> str:
    return str(Url(base).join(reference))


def seconds_to_wait(header: str | None) -> float | None:
    text = (header or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return max(
        0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    )


def _header(response: Response, name: str) -> str | None:
    try:
        return response.get_header(name)
    except ValueError:  # It is not ASCII.
        return None


def _all_headers(response: Response) -> dict[str, str | None]:
    def joined(name: str) -> str | None:
        try:
            return ", ".join(response.get_header_all(name))
        except ValueError:  # It is not ASCII.
            return None

    return {name: joined(name) for name in response.headers}


def _causes(error: exceptions.PyreqwestError) -> list[str]:
    details: Any = getattr(error, "details", None) or {}
    return [cause["message"] for cause in details.get("causes") or ()]


def _while_connecting(error: exceptions.PyreqwestError) -> bool:
    """Its class does not tell.

    ConnectError and ConnectTimeoutError are also raised once a request has gone out.
    """
    return "client error (Connect)" in _causes(error)


def status_line(status: int) -> str:
    return f"{status} {next((known.phrase for known in HTTPStatus if known == status), '')}".strip()


def _status_fault(status: int, pause: str | None) -> Fault:
    """The body is never quoted: it may echo a secret, or hold fields that are not allowed."""
    answered = f"The source answered {status_line(status)}"
    if status in (404, 410):
        return Fault(
            "not_found",
            f"{answered}. Check the ID, or say in the contract what a missing record means.",
        )
    if status in (401, 403):
        kind = Unauthorized if status == 401 else Fault
        return kind("denied", f"{answered}. Check the tool's credentials and what they may read.")
    retry_after = seconds_to_wait(pause)
    if status == 429:
        reason = f"{answered}. Retry later, or lower the tool's calls per second."
        return Fault("rate_limited", reason, retryable=True, retry_after=retry_after)
    if status >= 500:
        return Fault(
            "source_error",
            f"{answered}. Retry when it has recovered.",
            retryable=True,
            retry_after=retry_after,
        )
    if 300 <= status < 400:
        return Fault(
            "source_error",
            f"{answered}. Redirects are not followed: give the tool the final address.",
        )
    return Fault("source_error", f"{answered}. Check the ID and the tool's request.")


async def _body(response: Response, limit: int) -> bytes:
    content = await response.body_reader.read(limit + 1) or b""
    if len(content) > limit:
        raise Fault(
            "too_large",
            f"The reply is larger than the limit of {limit >> 20} MB. Ask the source for less.",
        )
    return bytes(content)


def certificates_in(pem: str) -> list[bytes]:
    """As DER. Raises ValueError."""
    return [one.public_bytes(Encoding.DER) for one in x509.load_pem_x509_certificates(pem.encode())]


class Site:
    """One origin, called with fixed headers."""

    ON_CERTIFICATES = (
        "Check its name and dates. If a private authority issued it, set the tool's ca_certificate."
    )

    def __init__(
        self,
        origin: Origin,
        guard: Guard,
        headers: Mapping[str, str],
        timeout: float,
        authorities: str | None = None,
    ) -> None:
        """`authorities` is the PEM of further certificate authorities to trust."""
        self._origin = origin
        self._guard = guard
        self._headers = headers
        self._timeout = timeout
        self._authorities = certificates_in(authorities) if authorities else []
        # One for each of the host's addresses. The first is in use.
        self._clients: list[Client] = []
        self._opening = asyncio.Lock()

    async def fetch(
        self,
        url: str,
        body: bytes | None = None,
        limit: int = MAX_RECORD_BYTES,
        headers: Mapping[str, str] | None = None,
        *,
        with_headers: bool = False,
    ) -> Reply:
        """GET, or POST if there is a body.

        Raises Fault for anything but a whole, successful reply.
        """
        client = self._clients[0] if self._clients else await self._open()
        try:
            request = client.get(url) if body is None else client.post(url).body_bytes(body)
            async with (
                request.headers(headers) if headers else request
            ).build_streamed() as response:
                # 202 and 206 are successes that do not carry the whole answer.
                if response.status >= 300 or response.status in (202, 206) or response.status < 200:
                    raise _status_fault(response.status, _header(response, "retry-after"))
                version = _header(response, "etag") or _header(response, "last-modified")
                return Reply(
                    await _body(response, limit),
                    version,
                    _all_headers(response) if with_headers else {},
                )
        except (exceptions.PyreqwestError, TimeoutError) as error:
            raise self._fault(client, error) from None

    async def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        limit: int = MAX_RECORD_BYTES,
    ) -> Exchange:
        """For a protocol that gives statuses its own meaning.

        Raises Fault if there is no whole reply.
        """
        client = self._clients[0] if self._clients else await self._open()
        try:
            request = client.request(method, url).headers(headers)
            async with (request.body_bytes(body) if body else request).build_streamed() as response:
                given = {
                    name: value
                    for name in response.headers
                    if (value := _header(response, name)) is not None
                }
                return Exchange(response.status, given, await _body(response, limit))
        except (exceptions.PyreqwestError, TimeoutError) as error:
            raise self._fault(client, error) from None

    def _fault(self, client: Client, error: exceptions.PyreqwestError | TimeoutError) -> Fault:
        if isinstance(error, TimeoutError):
            reason = (
                f"No reply within {self._timeout:g} s. "
                "Retry, or raise the call timeout and run again."
            )
            return Fault("timeout", reason, retryable=True)
        if isinstance(error, exceptions.DecodeError) and _CUT_SHORT not in _causes(error):
            return Fault("malformed", "The reply could not be decompressed. Check the source.")
        if isinstance(error, exceptions.BuilderError):
            return Fault("bad_id", "No valid request can be made from this ID. Check it.")
        if _while_connecting(error):
            return self._not_connected(client, error)
        return Fault(
            "unreachable", f"The connection to {self._origin.host} broke. Retry.", retryable=True
        )

    def _not_connected(self, client: Client, error: exceptions.PyreqwestError) -> Fault:
        host = self._origin.host
        if self._clients[0] is client:
            self._clients.append(self._clients.pop(0))
        if any("certificate" in cause for cause in _causes(error)):
            return Fault(
                "unreachable",
                f"The TLS certificate of {host} is not trusted. {self.ON_CERTIFICATES}",
            )
        reason = (
            f"Could not connect to {host} on port {self._origin.port}. "
            "Check that it is up, then retry."
        )
        return Fault("unreachable", reason, retryable=True)

    async def _open(self) -> Client:
        try:
            async with asyncio.timeout(self._timeout), self._opening:
                if not self._clients:
                    addresses = await self._guard.addresses(self._origin.host)
                    self._clients = [
                        self._builder(str(address)).build() for address in addresses[:3]
                    ]
        except TimeoutError:
            raise Fault(
                "unreachable",
                f"The name {self._origin.host} did not resolve in time.",
                retryable=True,
            ) from None
        return self._clients[0]

    def _builder(self, address: str) -> ClientBuilder:
        builder = (
            ClientBuilder()
            .resolve(self._origin.host, address, self._origin.port)
            .follow_redirects(False)
            .no_proxy()
            .default_cookie_store(False)
            .timeout(timedelta(seconds=self._timeout))
            .user_agent("Scanledger")
            .default_headers(self._headers)
        )
        return reduce(ClientBuilder.add_root_certificate_der, self._authorities, builder)

    async def close(self) -> None:
        for client in self._clients:
            await client.close()


class Store(Site):
    """An origin whose replies are stored bytes. Decompressing one would hide its size."""

    def _builder(self, address: str) -> ClientBuilder:
        return super()._builder(address).gzip(False).brotli(False).zstd(False).deflate(False)


class MaybeSent(Exception):
    """The request may have gone out, and no answer came."""


class Receiver(Site):
    """An origin for requests that must not be repeated unawares."""

    ON_CERTIFICATES = "Check its name, dates and issuer."
    MAX_ANSWER_BYTES = 1024 * 1024

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> Answer:
        """Raises Fault only where it is certain that nothing went out."""
        client = self._clients[0] if self._clients else await self._open()
        try:
            # With a buffer, a body that broke off would take the status with it.
            request = client.request(method, url).headers(headers).streamed_read_buffer_limit(0)
            async with (
                request if body is None else request.body_bytes(body)
            ).build_streamed() as response:
                return await self._answer(response)
        except ValueError:
            raise Fault("bad_id", "No valid request can be made from this payload.") from None
        except exceptions.PyreqwestError as error:
            if _while_connecting(error):
                raise self._not_connected(client, error) from None
            if isinstance(error, TimeoutError):
                raise MaybeSent(f"No answer came within {self._timeout:g} s.") from None
            raise MaybeSent("The connection broke before an answer came.") from None

    async def _answer(self, response: Response) -> Answer:
        pause = seconds_to_wait(_header(response, "retry-after"))
        content_type = (_header(response, "content-type") or "").lower()
        answer = Answer(response.status, pause, content_type, None)
        try:
            return answer._replace(body=await _body(response, self.MAX_ANSWER_BYTES))
        except Fault:
            return answer
        except (exceptions.PyreqwestError, TimeoutError, ValueError):
            return answer._replace(broke_off=True)

    def _builder(self, address: str) -> ClientBuilder:
        # A new connection each time.
        # One that the far side had just closed would leave the outcome unknown.
        builder = super()._builder(address).http1_only().pool_max_idle_per_host(0)
        return builder.connect_timeout(timedelta(seconds=self._timeout / 2))
