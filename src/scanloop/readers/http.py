"""The `http` kind: a JSON API, read by one request for each ID or from the pages of a list."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Collection, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

from scanloop.errors import Fault, Refusal
from scanloop.limits import MAX_PAGE_BYTES, MAX_RECORD_BYTES
from scanloop.net import templates
from scanloop.net.pacing import OutOfTime
from scanloop.net.statuses import Headers
from scanloop.net.web import Reply, Site, origin_of
from scanloop.readers.base import Access, Guess, Paced, QueryTrial, Record, Sample, one_record
from scanloop.readers.http_config import HttpConfig
from scanloop.readers.lists.listed import Listed, ListingReader
from scanloop.readers.lists.page_signs import links_to_a_page, signs_in_headers
from scanloop.readers.lists.proposing import propose
from scanloop.readers.lists.queries import id_at
from scanloop.readers.lists.records import result_of
from scanloop.readers.lists.trying import try_query
from scanloop.readers.lists.walk import Source, Walk
from scanloop.readers.sites import Sites
from scanloop.readers.snapshots import Index
from scanloop.records.cut_lists import cut_short, sign_of_more
from scanloop.records.fields import Field
from scanloop.records.jsondata import encode, find, readable
from scanloop.records.signs import Signs

_SAMPLED = 200


class HttpReader(ListingReader[HttpConfig]):
    title = "HTTP API"
    blurb = "A JSON API that gives one record at a time, or pages of them. REST and GraphQL work."
    config_model = HttpConfig
    takes_curl = True

    def __init__(self, config: HttpConfig, access: Access) -> None:
        super().__init__(config, access)
        secrets = access.secrets
        headers = {"accept": "application/json"} | (
            {"content-type": "application/json"} if config.posts else {}
        )
        self._login = Sites(config, access, headers)
        self._site = self._login.sites[templates.check_url(config.url)] if config.url else None
        self._url = templates.UrlTemplate(config.url or "", secrets)
        self._body = None if config.body is None else templates.json_filler(config.body, secrets)
        self._parts = templates.id_parts(config.url, config.body)
        self._registered = access.tool_fields
        self._lists = [field for field in access.fields if field.type == "list"]
        self._source = Source(self._fetch_page, config.reply_in, access)

    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        if self.snapshot is not None or self._site is None:
            return await self._read_from_list(ids)
        item_id = ids[0]
        config = self.config
        try:
            parts = templates.split_id(item_id, self._parts)
            body = encode(self._body(item_id, parts)) if self._body else None
            url = self._url.fill(item_id, parts)
            reply = await self._fetch(
                self._site, url, body, MAX_RECORD_BYTES, with_headers=bool(self._lists)
            )
            if self.access.keep_reply:
                self.last_reply = readable(reply.body)
            content = config.reply_in(reply.body)
            record = one_record(
                config.record_in(content, self.access.fields, self._registered), self.access.fields
            )
            for field in self._lists:
                sign = self._sign_outside(record, field, content, reply.headers)
                if sign:
                    raise cut_short(field.name, sign)
            if config.id_path and id_at(record, config.id_path) != item_id:
                raise Fault(
                    "malformed",
                    "The record does not carry the ID that was asked for. "
                    "Check the tool's address.",
                )
        except Fault as fault:
            return [fault]
        return [Record(record, reply.version)]

    def _sign_outside(
        self, record: Any, field: Field, content: Any, headers: Headers
    ) -> str | None:
        """What the rest of the reply says of a list in the record.

        The judge sees only the record.
        """
        elements = find(record, field.location)
        if type(elements) is not list:
            return None
        signs = Signs()
        if elements is record or len(record) == 1:
            signs_in_headers(headers, signs)
        elif links_to_a_page(headers):
            return "Link header"
        path, _, key = (self.config.record_path or "").rpartition(".")
        beside = sign_of_more(find(content, path or "."), key, elements, nested=True)
        return beside or signs.onward() or signs.total_above(len(elements))

    def _fetch(
        self, site: Site, url: str, body: bytes | None, limit: int, **options: Any
    ) -> Awaitable[Reply]:
        return self._login.call(partial(site.fetch, self._login.keyed(url), body, limit, **options))

    def _fetch_page(self, url: str, body: bytes | None) -> Awaitable[Reply]:
        site = self._login.sites[origin_of(url)]
        return self._fetch(site, url, body, MAX_PAGE_BYTES, with_headers=True, is_page=True)

    async def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        walk = Walk(self.config.queries[query], self._source, self.listed)
        if walk.query.records:
            self.index = self.listed
            self.answer_from(self.listed)
        while not self.listed.is_over:
            yield await walk.step(paced)
        if self.listed.about.fault:
            raise Fault(*self.listed.about.fault)

    async def _read_from_list(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        await self.prepare(set(ids))
        await asyncio.sleep(0)  # Nothing else here waits, and a heartbeat needs its turn.
        assert self.snapshot is not None
        results = [result_of(rows, self.snapshot.about) for rows in self.snapshot.rows(ids)]
        if self.access.keep_reply and isinstance(results[0], Record):
            self.last_reply = readable(encode(results[0].data))
        return results

    async def prepare(self, wanted: Collection[str] | None) -> None:
        """With no address for one record, it lists until it has found those that are wanted."""
        if self.snapshot is not None or self._site is not None:
            return
        self.index = index = Index()
        found: set[str] = set()
        own = self.access.query
        for name in [own] if own in self.config.queries else list(self.config.queries):
            if wanted is not None and len(found) == len(wanted):
                break
            try:
                await self._look_through(name, wanted, found, index)
            except Fault as fault:
                index.about.fault = (fault.code, fault.reason)
            except OutOfTime:
                index.about.fault = ("timeout", "There was no time to list more. Retry.")
        self.answer_from(index)

    async def _look_through(
        self, name: str, wanted: Collection[str] | None, found: set[str], index: Index
    ) -> None:
        """Adds to `index` the wanted records of one query that are not yet `found`."""
        lacking = self.lacking_values(name)
        if lacking:
            raise Fault("source_error", lacking)
        earlier = set(found)
        with closing(Listed()) as listed:
            walk = Walk(self.config.queries[name], self._source, listed)
            try:
                while not listed.is_over and (wanted is None or len(found) < len(wanted)):
                    fresh = await walk.step(self.access.paced)
                    found.update(one for one in fresh if wanted is None or one in wanted)
            finally:
                own = found - earlier
                index.fill([part] for part in listed.parts() if part[0] in own)
        if listed.about.fault:
            raise Fault(*listed.about.fault)

    async def sample(self, item_id: str | None) -> Sample:
        item_id = item_id or await self.first_id()
        if self._site is not None:
            self.snapshot = None
            return await super().sample(item_id)
        others = [one for page in islice(self.listed.ids(), 1) for one in page[1:_SAMPLED]]
        first, *rest = await self.read([item_id, *others])
        if isinstance(first, Fault):
            raise first
        return Sample(item_id, [one.data for one in (first, *rest) if isinstance(one, Record)])

    async def warnings(self) -> list[str]:
        return self.untried_queries()

    async def try_queries(self) -> list[QueryTrial]:
        return [
            await try_query(name, query, self._source)
            for name, query in self.config.queries.items()
            if not self.lacking_values(name)
        ]

    @classmethod
    async def guess(cls, config: dict[str, Any], access: Access) -> Guess:
        """Where each saved query's list is, and how it pages."""
        given = config.get("queries", {})
        if not config.get("url"):
            given = {name: query | {"records": True} for name, query in given.items()}
        try:
            settings = HttpConfig.parse(config | {"queries": given})
            settings.require_secrets(access.secrets)
        except Refusal:
            return Guess({"queries": given}, {})  # The form will say what is wrong.
        async with cls(settings, access) as reader:
            proposed = {
                name: given[name]
                if reader.lacking_values(name)
                else await propose(query, reader._source)
                for name, query in settings.queries.items()
            }
        return Guess({"queries": proposed}, {})

    async def close(self) -> None:
        await super().close()
        await self._login.close()
