"""The `http` kind: one request for each ID, to a JSON API."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

import pydantic
from pydantic import AfterValidator, field_validator, model_validator

from scanloop import templates
from scanloop.documents import Document
from scanloop.errors import Fault
from scanloop.fields import Field, Path
from scanloop.guard import Guard
from scanloop.jsondata import ABSENT, decode_reply, encode, find, readable
from scanloop.readers.base import Access, Paced, Reader, ReaderConfig, Record, one_record
from scanloop.readers.paging import next_page
from scanloop.secrets import REFERENCE
from scanloop.web import Origin, Reply, Site, join, origin_of

MAX_PAGE_BYTES = 50 * 1024 * 1024


def _checked(url: str) -> str:
    templates.check_url(url)
    return url


Url = Annotated[str, pydantic.Field(max_length=4000), AfterValidator(_checked)]
Paths = Path | Annotated[list[Path], pydantic.Field(min_length=1)]


class HttpQuery(Document):
    url: Url = pydantic.Field(title="Address of the first page")
    items_path: Path | None = pydantic.Field(None, title="Path to the list")
    id_path: Paths | None = pydantic.Field(None, title="Path to each ID")
    next_path: Path | None = pydantic.Field(None, title="Path to the next page")

    @field_validator("url")
    @classmethod
    def _takes_no_id(cls, url: str) -> str:
        if templates.ID.search(url):
            raise ValueError("A saved query lists IDs, so its address cannot hold {id}.")
        return url


class HttpConfig(ReaderConfig):
    url: Url = pydantic.Field(
        title="Address of one record",
        description="Write {id} where the ID goes, or {id.0} and {id.1} for the parts of an ID such as 10248,11.",
        examples=["https://billing.example.com/accounts/{id}"],
    )
    headers: dict[str, str] = pydantic.Field(
        {},
        title="Headers",
        description="Write a credential as a secret, such as Bearer {secret.token}.",
        json_schema_extra={"noun": "header"},
    )
    record_path: Path | None = pydantic.Field(
        None, title="Path to the record", description="Where the record is in the reply, such as data.account."
    )
    id_path: Paths | None = pydantic.Field(
        None, title="Path to the record's own ID", description="A record with another ID is then a failure."
    )
    error_path: Path | None = pydantic.Field(
        None, title="Path to errors", description="Anything here makes the read a failure, such as GraphQL's errors."
    )
    body: dict[str, Any] | list[Any] | None = pydantic.Field(
        None,
        title="Request body",
        description="For GraphQL and search APIs: paste the body from the API's docs. It is sent as a POST.",
    )
    queries: dict[str, HttpQuery] = pydantic.Field(
        {},
        title="Saved queries",
        description="Each lists IDs for a contract. With no path to the next page, the Link header is followed.",
        json_schema_extra={"noun": "saved query"},
    )

    @field_validator("headers")
    @classmethod
    def _safe_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        templates.check_headers(headers)
        return headers

    @field_validator("body")
    @classmethod
    def _safe_body(cls, body: Any) -> Any:
        templates.check_parameters(body)
        return body

    @model_validator(mode="after")
    def _takes_an_id(self) -> Self:
        if not any(map(templates.ID.search, templates.strings_in([self.url, self.body]))):
            raise ValueError("Neither the url nor the body holds {id}, so each ID would read the same record. Add it.")
        return self

    def origins(self) -> set[Origin]:
        return {templates.check_url(url) for url in [self.url, *(query.url for query in self.queries.values())]}

    def destinations(self) -> set[str]:
        return set(map(str, self.origins()))

    def query_names(self) -> list[str]:
        return list(self.queries)

    def check_reach(self, guard: Guard) -> None:
        for origin in self.origins():
            guard.check_literal(origin.host)

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        return one_record(record if response is None else self.record_in(response.encode()), fields)

    def reply_in(self, body: bytes) -> Any:
        reply = decode_reply(body)
        if self.error_path and (errors := find(reply, self.error_path)) is not ABSENT and errors:
            raise Fault("source_error", f"The reply reports an error at {self.error_path}. Check the source.")
        return reply

    def record_in(self, body: bytes) -> Any:
        reply = self.reply_in(body)
        if self.record_path is None:
            return reply
        record = find(reply, self.record_path)
        if record is not ABSENT:
            return record
        holder, _, index = self.record_path.rpartition(".")
        if index == "0" and find(reply, holder or ".") == []:
            return None  # A search that found nothing.
        raise Fault("malformed", f"The reply has nothing at {self.record_path}. Check the tool's record path.")


def _id_at(record: Any, paths: str | list[str]) -> str | None:
    parts = [find(record, path) for path in ([paths] if isinstance(paths, str) else paths)]
    return ",".join(map(str, parts)) if all(type(part) in (str, int) for part in parts) else None


class HttpReader(Reader[HttpConfig]):
    title = "HTTP API"
    blurb = "A JSON API that returns one record for each request. REST and GraphQL both work."
    config_model = HttpConfig

    def __init__(self, config: HttpConfig, access: Access) -> None:
        super().__init__(config, access)
        secrets = access.secrets
        headers = {"accept": "application/json"}
        if config.body is not None:
            headers["content-type"] = "application/json"
        headers |= {name.lower(): secrets.fill(value).strip() for name, value in config.headers.items()}
        for url in (config.url, *(query.url for query in config.queries.values())):
            if REFERENCE.search(login := urlsplit(url).netloc.rpartition("@")[0]):
                secrets.hide(secrets.fill(unquote(login if ":" in login else login + ":")))  # Sent as basic auth.
        self._sites = {origin: Site(origin, access.guard, headers, access.timeout) for origin in config.origins()}
        self._site = self._sites[templates.check_url(config.url)]
        self._url = templates.UrlTemplate(config.url, secrets)
        self._body = None if config.body is None else templates.json_filler(config.body, secrets)
        self._parts = templates.id_parts(config.url, config.body)

    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        item_id, config = ids[0], self.config
        try:
            parts = templates.split_id(item_id, self._parts)
            body = encode(self._body(item_id, parts)) if self._body else None
            reply = await self._site.fetch(self._url.fill(item_id, parts), body)
            if self.access.keep_reply:
                self.last_reply = readable(reply.body)
            record = one_record(config.record_in(reply.body), self.access.fields)
            if config.id_path and _id_at(record, config.id_path) != item_id:
                raise Fault(
                    "malformed", "The record does not carry the ID that was asked for. Check the tool's address."
                )
        except Fault as fault:
            return [fault]
        return [Record(record, reply.version)]

    async def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        saved = self.config.queries[query]
        origin = templates.check_url(saved.url)
        url = templates.UrlTemplate(saved.url, self.access.secrets).fill("", [])
        visited, listed = set(), 0
        while True:
            visited.add(url)
            try:
                reply: Reply = await paced(partial(self._sites[origin].fetch, url, limit=MAX_PAGE_BYTES))
            except Fault as fault:
                missing = Fault(fault.code, "The source has no such page. Check the query's address.")
                raise missing if fault.code == "not_found" else fault from None
            page = self.config.reply_in(reply.body)
            yield (items := self._items(page, saved))
            listed += len(items)
            if (following := next_page(page, reply.links, saved.next_path, listed, len(visited) == 1)) is None:
                return
            url = self._next_url(url, following, origin)
            if url in visited:
                raise Fault("malformed", "Its pages lead in a circle. Check the source's paging.")

    def _items(self, page: Any, saved: HttpQuery) -> list[Any]:
        items = find(page, saved.items_path or ".")
        if type(items) is not list:
            raise Fault("malformed", f"A page has no list at {saved.items_path or 'its top'}. Check items_path.")
        if saved.id_path:
            return [_id_at(item, saved.id_path) for item in items]
        return [item.get("id") if type(item) is dict else item for item in items]

    def _next_url(self, current: str, following: object, origin: Origin) -> str:
        try:
            url = join(current, following) if isinstance(following, str) else ""
            same_origin = origin_of(url) == origin
        except ValueError:
            raise Fault("malformed", "The next page is not given as an address. Check next_path.") from None
        if not same_origin:
            raise Fault("malformed", "The next page is on another origin, so it was not followed.")
        return url

    async def close(self) -> None:
        for site in self._sites.values():
            await site.close()
