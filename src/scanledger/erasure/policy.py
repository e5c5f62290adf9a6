"""The installation's retention periods and limits."""

from typing import Annotated

import pydantic

from scanloop.contracts.tool import Days, KeepDays
from scanloop.records.documents import NO_STATED_DEFAULT, WHOLE, Document


class Limits(Document):
    """With no period, a thing is kept for ever."""

    upload_days: Days | None = pydantic.Field(
        None,
        title="Days to keep an uploaded file",
        description="From its upload. A file stays while a tool or an ID set reads it.",
    )
    id_set_days: Days | None = pydantic.Field(
        None,
        title="Days to keep a list of IDs",
        description="From its last run. A list stays while a contract that is in use has it.",
    )
    conversation_days: Days | None = pydantic.Field(
        None, title="Days to keep a conversation", description="From its last message."
    )
    download_hours: Annotated[int, pydantic.Field(ge=1, le=24, strict=True), WHOLE] = (
        pydantic.Field(24, title="Hours to keep a prepared download")
    )
    most_records: Annotated[int, pydantic.Field(ge=1, le=10_000, strict=True), WHOLE] = (
        pydantic.Field(
            100,
            title="Most records that one search by value may find",
            description="A request that would touch more is refused as too broad.",
        )
    )


class Policy(Limits):
    keep_days: Annotated[KeepDays, NO_STATED_DEFAULT] = KeepDays()  # For a tool that sets none.
