"""A read tool: where reads go, and which fields can ever be seen."""

from functools import cached_property
from typing import Annotated, Any

import pydantic

from scanloop.errors import Refusal, suggest
from scanloop.limits import MAX_KEPT_DAYS
from scanloop.net.endpoint import Endpoint
from scanloop.readers import Reader, ReaderConfig, reader_for
from scanloop.records.documents import NO_STATED_DEFAULT, WHOLE, Document
from scanloop.records.fields import Fields


class ToolLimits(Document):
    concurrency: Annotated[
        int, pydantic.Field(ge=1, le=1024, strict=True, title="Calls at once"), WHOLE
    ] = 16
    calls_per_second: float | None = pydantic.Field(
        None, ge=0.01, le=1_000_000, title="Calls a second"
    )


Days = Annotated[int, pydantic.Field(ge=0, le=MAX_KEPT_DAYS, strict=True), WHOLE]


class KeepDays(Document):
    """How long after sealing. A period that is left out is the installation's."""

    values: Days | None = pydantic.Field(None, title="Days to keep the values of non-matches")
    matches: Days | None = pydantic.Field(
        None, title="Days to keep the values of matches and failures"
    )


class Tool(Endpoint):
    fields: Fields
    label: str | None = None
    reviewers_see_reply: bool = False
    groups: list[str] = pydantic.Field([], max_length=100)  # With none, it is open to every user.
    private: bool = False  # On a server, it is open only to whoever registered it.
    limits: Annotated[ToolLimits, NO_STATED_DEFAULT] = ToolLimits()
    keep_days: Annotated[KeepDays, NO_STATED_DEFAULT] = KeepDays()

    @cached_property
    def reader(self) -> type[Reader[Any]]:
        return reader_for(self.kind)

    @property
    def kind_title(self) -> str:
        return self.kind if self.obstacle else self.reader.title

    @cached_property
    def obstacle(self) -> str | None:
        """Why a stored tool cannot read: its kind is not installed, or its settings now fail."""
        try:
            self.settings  # noqa: B018
        except Refusal as refusal:
            return refusal.problems[0].message
        return None

    @property
    def is_limited(self) -> bool:
        return self.private or bool(self.groups)

    def query_names(self) -> list[str]:
        return [] if self.obstacle else self.settings.query_names()

    @cached_property
    def settings(self) -> ReaderConfig:
        return self.reader.config_model.parse(self.config, "config")

    def definition(self) -> dict[str, Any]:
        return super().definition() | {"limits": self.limits.model_dump()}

    def check_definition(self) -> None:
        texts = [field.name for field in self.fields if field.type == "text"]
        if self.label is not None and self.label not in texts:
            raise Refusal(
                f"The label must name a text field. {suggest(self.label, texts)}", "label"
            )
        if self.private and self.groups:
            raise Refusal("A private tool is open to no group. Keep one or the other.", "groups")
        if not self.fields:
            raise Refusal("Add at least one field.", "fields")
        self.settings.check_fields(self.fields)
