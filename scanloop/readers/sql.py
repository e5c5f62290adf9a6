"""The `sql` kind: one read-only query for each batch of IDs, on PostgreSQL or SQLite."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, field_validator

from scanloop.columns import need_column
from scanloop.errors import Fault
from scanloop.guard import Guard
from scanloop.readers.base import Access, Paced, Reader, Record, Sample
from scanloop.readers.databases import BadRow, Database, database_for, identifier
from scanloop.readers.rows import RowsConfig, RowShape

_NOT_CODE = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$", re.DOTALL)


def _one_select(query: str) -> str:
    """Only a courtesy: it is the connection that keeps a query from writing."""
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), query)
    if ending := re.search(r";[;\s]*$", code):
        query, code = query[: ending.start()], code[: ending.start()]
    if "\0" in query or ";" in code or not re.match(r"[\s(]*(select|with|values|table)\b", code, re.IGNORECASE):
        raise ValueError("Write one SELECT statement.")
    if re.search(r"\{id[.}]|\{secret\.", query) or re.search(r"\$\d|%s\b|[=(]\s*(\?|:\w)", code):
        raise ValueError("Write the query with no placeholder. The IDs are matched against id_column for you.")
    return query.strip()


Select = Annotated[str, pydantic.Field(max_length=20_000), AfterValidator(_one_select)]


class SqlConfig(RowsConfig):
    url: str = pydantic.Field(
        title="Database address",
        description="Write a password as {secret.password}. For SQLite, write sqlite:////absolute/path.",
        examples=["postgresql://reader:{secret.password}@db.example.com/shop"],
    )
    query: Select = pydantic.Field(
        title="Query",
        description="A SELECT over all the records, with no placeholder.",
        examples=["SELECT * FROM orders"],
        json_schema_extra={"multiline": True},
    )
    queries: dict[str, Select] = pydantic.Field(
        {},
        title="Saved queries",
        description="Each is a SELECT whose first column is the ID. all is built in.",
        json_schema_extra={"noun": "saved query", "part": "more"},
    )

    @field_validator("url")
    @classmethod
    def _known_database(cls, url: str) -> str:
        database_for(url).check_url(url)
        return url

    @field_validator("queries")
    @classmethod
    def _all_is_taken(cls, queries: dict[str, str]) -> dict[str, str]:
        if "all" in queries:
            raise ValueError("The query all is built in. Give yours another name.")
        return queries

    def destinations(self) -> set[str]:
        return {database_for(self.url).destination(self.url)}

    def query_names(self) -> list[str]:
        return ["all", *self.queries]

    def check_reach(self, guard: Guard) -> None:
        database_for(self.url).check_reach(self.url, guard)

    def suggested_name(self) -> tuple[str, str]:
        table = re.search(r'\bfrom\s+(?:\w+\.)?"?(\w+)', self.query, re.IGNORECASE)
        return PurePath(self.url.partition("?")[0]).stem, table[1] if table else "row"


def _subquery(query: str) -> str:
    return f"(\n{query}\n) AS source"  # On its own lines, in case it ends with a comment.


def _joined(columns: Sequence[str]) -> str:
    return " || ',' || ".join(f"CAST({identifier(column)} AS TEXT)" for column in columns)


class SqlReader(Reader[SqlConfig]):
    title = "SQL database"
    blurb = "A PostgreSQL or SQLite database, read in batches through one SELECT."
    config_model = SqlConfig
    batch_size = 1000
    max_lanes = 1

    def __init__(self, config: SqlConfig, access: Access) -> None:
        super().__init__(config, access)
        self._database: Database = database_for(config.url)(config.url, access)
        self._source = _subquery(config.query)
        self._columns: dict[str, Any] = {}
        self._shape: RowShape | None = None
        self._further: list[str] = []  # Columns that are selected only to be shown as the whole reply.
        self._whole: list[dict[str, Any]] = []
        # With no ORDER BY, the order of an ID's rows can change with the query plan, and the digest with it.
        self._sorts_rows = config.many and not re.search(r"\border\s+by\b[^()]*$", config.query, re.IGNORECASE)

    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        try:
            async with asyncio.timeout(self.access.timeout):
                shape = self._shape or await self._describe()
                return await self._read(ids, shape)
        except TimeoutError:
            reason = f"No reply within {self.access.timeout:g} s. Index the ID column, or raise the call timeout."
            return [Fault("timeout", reason, passing=True)] * len(ids)
        except Fault as fault:
            return [fault] * len(ids)

    async def _describe(self) -> RowShape:
        described = await self._database.describe(self._source)
        names = [name for name, _ in described]
        self._columns = {name: dict(described)[name] for name in self._id_columns(names)}
        self._further = names if self.access.keep_reply else []
        self._shape = RowShape(self.access.fields, self.config.many, names)
        return self._shape

    def _id_columns(self, names: Sequence[str]) -> list[str]:
        return [need_column(name, names) for name in self.config.id_columns]

    async def _read(self, ids: Sequence[str], shape: RowShape) -> list[Record | Fault]:
        found: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)
        try:
            async with aclosing(self._database.rows(*self._select(ids, shape))) as pages:
                async for page in pages:
                    for row in page:
                        found[row[0]].append(row[1:])
        except BadRow as fault:
            if len(ids) == 1:
                return [fault]
            # One row that cannot be computed must not fail those that share its batch.
            half = len(ids) // 2
            return await self._read(ids[:half], shape) + await self._read(ids[half:], shape)
        if self._further:
            self._keep_reply(found.get(ids[0], []), len(shape.columns))
        if self._sorts_rows:
            for rows in found.values():
                rows.sort(key=repr)
        return [shape.record(found.get(item_id, ())) for item_id in ids]

    def _keep_reply(self, rows: list[Sequence[Any]], width: int) -> None:
        self._whole = [dict(zip(self._further, row[width:], strict=True)) for row in rows]
        self.last_reply = json.dumps(self._whole, indent=2, ensure_ascii=False, default=str)
        rows[:] = [row[:width] for row in rows]

    def _select(self, ids: Sequence[str], shape: RowShape) -> tuple[str, list[Any]]:
        """Each column is compared in its own type, so that an index serves. Rows are then matched to IDs as text."""
        id_text, count = _joined(list(self._columns)), len(self._columns)
        columns = [(identifier(column), kind) for column, kind in self._columns.items()]
        tests: list[tuple[str, Any, list[str]]]
        tests = [(*columns[0], list(ids)) if count == 1 else (id_text, None, list(ids))]
        parts = [item_id.split(",") for item_id in ids] if count > 1 else []
        # A longer split means that some value holds a comma.
        if parts and all(len(split) <= count for split in parts):
            for place, column in enumerate(columns):
                tests.append((*column, [split[place] for split in parts if len(split) == count]))
        conditions = [self._database.one_of(*test, number) for number, test in enumerate(tests, 1)]
        selected = ", ".join([id_text, *map(identifier, shape.columns), *(["source.*"] if self._further else [])])
        where = " AND ".join(condition for condition, _ in conditions)
        return f"SELECT {selected} FROM {self._source} WHERE {where}", [parameter for _, parameter in conditions]

    async def list_ids(self, query: str, paced: Paced) -> AsyncGenerator[Sequence[object]]:
        source = self._source if query == "all" else _subquery(self.config.queries[query])
        names = [name for name, _ in await paced(partial(self._database.describe, source))]
        if query == "all":
            columns = self._id_columns(names)
            order = " ORDER BY " + ", ".join(f"source.{identifier(column)}" for column in columns)
        else:
            columns, order = names[:1], ""
        async with aclosing(self._database.rows(f"SELECT {_joined(columns)} FROM {source}{order}", [])) as pages:
            unnamed = 0
            async for page in pages:
                ids = [row[0] for row in page if row[0]]
                unnamed += len(page) - len(ids)
                yield ids
        if unnamed:
            raise Fault("malformed", f"It left out rows whose ID is null or empty: {unnamed:,}. Filter or mend them.")

    async def sample(self, item_id: str | None) -> Sample:
        """With some other rows, which show where nulls occur."""
        item_id = (await super().sample(item_id)).item_id
        async with aclosing(self._database.rows(f"SELECT * FROM {self._source} LIMIT 200", [])) as pages:
            others = [dict(zip(self._further, row, strict=True)) async for page in pages for row in page]
        return Sample(item_id, self.config.records_of(self._whole + others))

    async def warnings(self) -> list[str]:
        return await self._database.warnings()

    async def close(self) -> None:
        await self._database.close()
