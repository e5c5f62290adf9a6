"""The settings of the `sql` kind."""

import re
from pathlib import PurePath
from typing import Annotated, Self

import pydantic
from pydantic import AfterValidator, field_validator, model_validator

from scanloop.net import parameters
from scanloop.net.guard import Guard
from scanloop.readers.base import Access
from scanloop.readers.databases import binding, database_for
from scanloop.readers.databases.base import (
    Database,
)
from scanloop.readers.databases.sqlite import UploadedSqlite
from scanloop.readers.databases.statements import one_select
from scanloop.readers.rows import Columns, RowsConfig

Select = Annotated[str, pydantic.Field(max_length=20_000), AfterValidator(one_select)]
SavedSelect = Annotated[Select, AfterValidator(binding.refuse_quoted)]


class SqlConfig(RowsConfig):
    id_column: Columns = pydantic.Field(
        title="ID column",
        description="For an ID of several columns, separate them with commas.",
        json_schema_extra={"part": "rows"},
    )
    url: str | None = pydantic.Field(
        None,
        title="Database address",
        description=(
            "It begins with postgresql://, mysql://, odbc:// or sqlite:///. "
            "Write a password as {secret.password}."
        ),
        examples=["postgresql://reader:{secret.password}@db.example.com/shop"],
    )
    upload: str | None = pydantic.Field(
        None,
        title="SQLite file",
        description="Instead of an address. Up to 200 MB.",
        json_schema_extra={"upload": True},
    )
    query: Select = pydantic.Field(
        title="Query",
        description="A SELECT over all the records, with no placeholder.",
        examples=["SELECT * FROM orders"],
        json_schema_extra={"multiline": True},
    )
    queries: dict[str, SavedSelect] = pydantic.Field(
        {},
        title="Saved queries",
        description=(
            "Each is a SELECT whose first column is the ID. all is built in. "
            "Write {param.NAME}, with no quotes, for a value that each run gives."
        ),
        json_schema_extra={"noun": "saved query", "part": "more"},
    )

    @field_validator("url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url is not None:
            database_for(url).check_url(url)
        return url

    @model_validator(mode="after")
    def _one_database(self) -> Self:
        if (self.url is None) == (self.upload is None):
            raise ValueError("Give either a url or an uploaded SQLite file.")
        return self

    @field_validator("query")
    @classmethod
    def _no_parameters(cls, query: str) -> str:
        parameters.refuse_any([f"{{param.{name}}}" for name in binding.parameters_in(query)])
        return query

    @field_validator("queries")
    @classmethod
    def _all_is_taken(cls, queries: dict[str, str]) -> dict[str, str]:
        if "all" in queries:
            raise ValueError("The query all is built in. Give yours another name.")
        return queries

    @property
    def ids_are_positions(self) -> bool:
        return False

    def destinations(self) -> set[str]:
        return {database_for(self.url).destination(self.url)} if self.url else set()

    def upload_ids(self) -> list[str]:
        return [self.upload] if self.upload else []

    def database(self, access: Access) -> Database:
        if self.url is None:
            return UploadedSqlite(self.upload or "", access)
        return database_for(self.url)(self.url, access)

    def query_names(self) -> list[str]:
        return ["all", *self.queries]

    def query_parameters(self, query: str) -> list[str]:
        return binding.parameters_in(self.queries.get(query, ""))

    def check_reach(self, guard: Guard) -> None:
        if self.url:
            database_for(self.url).check_reach(self.url, guard)

    def suggested_name(self) -> tuple[str, str]:
        table = re.search(r'\bfrom\s+(?:\w+\.)?["`[]?(\w+)', self.query, re.IGNORECASE)
        address = (self.url or "database").partition("?")[0].rpartition("@")[2]
        return PurePath(address).stem, table[1] if table else "row"
