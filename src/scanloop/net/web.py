"""HTTP calls, and the only module that knows the client library.

Every call goes to an address that the guard passed, follows no redirect, keeps no cookie, uses no
proxy but the guard's, and is bounded in time and in size after decompression.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import reduce
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from pyreqwest import exceptions
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.http import Url
from pyreqwest.proxy import ProxyBuilder
from pyreqwest.response import Response

from scanloop.errors import Fault
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.net.certificates import Tls, certificates_in
from scanloop.net.guard import Guard
from scanloop.net.room import wait_for_room
from scanloop.net.statuses import Headers, pause_asked, status_fault, total_in_range

# The client calls this, too, an error of decoding.
_CUT_SHORT = "error reading a body from connection"
_CERTIFICATE_ALERT = re.compile(r"received fatal alert: (\w*Certificate\w*|UnknownCA)")
_PIECE = 256 * 1024
_REST_SECONDS = 0.005
_NO_WHOLE_ANSWER = (202, 204, 205, 206)
_USUAL_TLS = Tls()
_ON_CERTIFICATES = "Check its name and dates. If a private authority issued it, set ca_certificate."


class Reply(NamedTuple):
    body: bytes
    version: str | None
    headers: Headers  # If they were asked for.


class Exchange(NamedTuple):
    status: int
    headers: dict[str, str]  # By lower-case name.
    body: bytes

    def fault(self) -> Fault:
        return status_fault(self.status, self.headers)


class Stream(NamedTuple):
    status: int
    headers: dict[str, str]  # By lower-case name.
    chunks: AsyncIterator[bytes]  # It raises Fault.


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


def _refuses_our_certificate(error: exceptions.PyreqwestError) -> bool:
    """In TLS 1.3 a server says so only after the client has taken the handshake to be over."""
    return any(map(_CERTIFICATE_ALERT.search, _causes(error)))


def _too_large(limit: int) -> Fault:
    reason = f"The reply is larger than the limit of {limit >> 20} MB. Ask the source for less."
    return Fault("too_large", reason)


def _ascii_headers(response: Response) -> dict[str, str]:
    given = {name: _header(response, name) for name in response.headers}
    return {name: value for name, value in given.items() if value is not None}


class Site:
    """One origin, called with fixed headers."""

    def __init__(
        self,
        origin: Origin,
        guard: Guard,
        headers: Mapping[str, str],
        timeout: float,
        tls: Tls = _USUAL_TLS,
    ) -> None:
        self._origin = origin
        self._guard = guard
        self._headers = headers
        self._timeout = timeout
        self._tls = tls
        proxy = guard.proxy
        self._proxy = proxy if proxy and proxy.carries(origin.host) else None
        # One for each of the host's addresses. The first is in use.
        self._clients: list[Client] = []
        self._opening = asyncio.Lock()
        self._line = asyncio.Lock()

    async def fetch(
        self,
        url: str,
        body: bytes | None = None,
        limit: int = MAX_RECORD_BYTES,
        headers: Mapping[str, str] | None = None,
        *,
        with_headers: bool = False,
        is_page: bool = False,
    ) -> Reply:
        """GET, or POST if there is a body.

        Raises Fault for anything but a whole, successful reply. A page of a list may also be a 206
        that states the list's total.
        """
        client = self._clients[0] if self._clients else await self._open()
        try:
            request = client.get(url) if body is None else client.post(url).body_bytes(body)
            async with (
                request.headers(headers) if headers else request
            ).build_streamed() as response:
                if not 200 <= response.status < 300 or response.status in _NO_WHOLE_ANSWER:
                    said = _all_headers(response)
                    if not (is_page and response.status == 206 and total_in_range(said)):
                        raise status_fault(response.status, said)
                version = _header(response, "etag") or _header(response, "last-modified")
                return Reply(
                    await self._body(response, limit),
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
                content = await self._body(response, limit)
                return Exchange(response.status, _ascii_headers(response), content)
        except (exceptions.PyreqwestError, TimeoutError) as error:
            raise self._fault(client, error) from None

    @asynccontextmanager
    async def stream(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, limit: int
    ) -> AsyncIterator[Stream]:
        """As `exchange`, for a body that is of use before it ends."""
        client = self._clients[0] if self._clients else await self._open()
        try:
            request = client.request(method, url).headers(headers).streamed_read_buffer_limit(0)
            async with (request.body_bytes(body) if body else request).build_streamed() as response:
                chunks = self._chunks(client, response, limit)
                yield Stream(response.status, _ascii_headers(response), chunks)
        except (exceptions.PyreqwestError, TimeoutError) as error:
            raise self._fault(client, error) from None

    async def _body(self, response: Response, limit: int) -> bytes:
        first = await response.body_reader.read(min(limit + 1, _PIECE)) or b""
        if len(first) > limit:
            raise _too_large(limit)
        return bytes(first) if len(first) < _PIECE else await self._large(first, response, limit)

    async def _large(self, first: Any, response: Response, limit: int) -> bytes:
        """Large replies wait on disk, and are handed over one at a time, with a rest between.

        Otherwise all that arrived together would be parsed at once, while other calls timed out.
        """
        with TemporaryFile() as file:
            piece = first
            while piece:
                file.write(piece)
                if file.tell() > limit:
                    raise _too_large(limit)
                piece = await response.body_reader.read(_PIECE)
            async with self._line:
                await asyncio.sleep(_REST_SECONDS)
                await wait_for_room()
            file.seek(0)
            return file.read()

    async def _chunks(self, client: Client, response: Response, limit: int) -> AsyncIterator[bytes]:
        size = 0
        try:
            while (chunk := await response.body_reader.read_chunk()) is not None:
                size += len(chunk)
                if size > limit:
                    raise _too_large(limit)
                yield bytes(chunk)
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
        if _while_connecting(error) or _refuses_our_certificate(error):
            return self._not_connected(client, error)
        return Fault(
            "unreachable", f"The connection to {self._origin.host} broke. Retry.", retryable=True
        )

    def _not_connected(self, client: Client, error: exceptions.PyreqwestError) -> Fault:
        host = self._origin.host
        if self._clients and self._clients[0] is client:
            self._clients.append(self._clients.pop(0))
        if _refuses_our_certificate(error):
            advice = "Check client_certificate, and the secret client_key."
            return Fault("denied", f"{host} wants a client certificate that it trusts. {advice}")
        if any("certificate" in cause for cause in _causes(error)):
            return Fault(
                "unreachable",
                f"The TLS certificate of {host} is not trusted. {_ON_CERTIFICATES}",
            )
        way = " through the proxy" if self._proxy else ""
        advice = "both are up and that the proxy allows it" if self._proxy else "it is up"
        reason = (
            f"Could not connect to {host} on port {self._origin.port}{way}. "
            f"Check that {advice}, then retry."
        )
        return Fault("unreachable", reason, retryable=True)

    async def _open(self) -> Client:
        try:
            async with asyncio.timeout(self._timeout), self._opening:
                if not self._clients:
                    self._clients = [builder.build() for builder in await self._builders()]
        except TimeoutError:
            raise Fault(
                "unreachable",
                f"The name {self._origin.host} did not resolve in time.",
                retryable=True,
            ) from None
        return self._clients[0]

    async def _builders(self) -> list[ClientBuilder]:
        host = self._origin.host
        if self._proxy:
            # The proxy resolves the name again, so the guard's answer cannot be pinned.
            if not self._proxy.resolves_alone(host):
                await self._guard.addresses(host)
            self._guard.check_literal(host)
            return [self._builder().proxy(ProxyBuilder.all(self._proxy.url))]
        addresses = await self._guard.addresses(host)
        return [self._builder().resolve(host, str(one), self._origin.port) for one in addresses[:3]]

    def _builder(self) -> ClientBuilder:
        builder = (
            ClientBuilder()
            .follow_redirects(False)
            .no_proxy()
            .default_cookie_store(False)
            .timeout(timedelta(seconds=self._timeout))
            .user_agent("Scanledger")
            .default_headers(self._headers)
        )
        if self._tls.identity:
            builder = builder.identity_pem(self._tls.identity)
        authorities = certificates_in(self._tls.authorities) if self._tls.authorities else []
        return reduce(ClientBuilder.add_root_certificate_der, authorities, builder)

    async def close(self) -> None:
        """A closed client still holds its connections, until nothing refers to it."""
        while self._clients:
            await self._clients.pop().close()


class Store(Site):
    """An origin whose replies are stored bytes. Decompressing one would hide its size."""

    def _builder(self) -> ClientBuilder:
        return super()._builder().gzip(False).brotli(False).zstd(False).deflate(False)


class MaybeSent(Exception):
    """The request may have gone out, and no answer came."""


class Receiver(Site):
    """An origin for requests that must not be repeated unawares."""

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
            if _while_connecting(error) or _refuses_our_certificate(error):
                raise self._not_connected(client, error) from None
            if isinstance(error, TimeoutError):
                raise MaybeSent(f"No answer came within {self._timeout:g} s.") from None
            raise MaybeSent("The connection broke before an answer came.") from None

    async def _answer(self, response: Response) -> Answer:
        pause = pause_asked(response.status, _all_headers(response))
        content_type = (_header(response, "content-type") or "").lower()
        answer = Answer(response.status, pause, content_type, None)
        try:
            return answer._replace(body=await self._body(response, self.MAX_ANSWER_BYTES))
        except Fault:
            return answer
        except (exceptions.PyreqwestError, TimeoutError, ValueError):
            return answer._replace(broke_off=True)

    def _builder(self) -> ClientBuilder:
        # A new connection each time.
        # One that the far side had just closed would leave the outcome unknown.
        builder = super()._builder().http1_only().pool_max_idle_per_host(0)
        return builder.connect_timeout(timedelta(seconds=self._timeout / 2))
