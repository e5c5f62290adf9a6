"""What a search or a request for erasure asks for."""

from typing import Annotated

import pydantic

from scanloop.errors import Problems
from scanloop.records.documents import Document
from scanloop.records.ids import read_id

MAX_IDS = 1_000
MAX_VALUES = 20
_Value = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, max_length=200)]


class Wanted(Document):
    tool: str | None = pydantic.Field(None, description="Whose IDs they are. Default: every tool.")
    item_ids: list[str | int] = []
    values: list[_Value] = pydantic.Field(
        [], max_length=MAX_VALUES, description="Each is sought as a whole word, in every tool."
    )
    erase_ids: bool = pydantic.Field(False, description="Erase the records' IDs too.")
    end_findings: bool = pydantic.Field(
        False, description="End the open findings that would otherwise keep any of it."
    )

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(map(read_id, self.item_ids)))

    def check(self) -> None:
        """Raises Refusal."""
        problems = Problems()
        if not (self.item_ids or self.values):
            problems.add("This would touch 0 records. Give an ID or a value.", "item_ids")
        if len(self.item_ids) > MAX_IDS:
            problems.add(
                f"This would touch {len(self.item_ids):,} records, and the limit for one request "
                f"is {MAX_IDS:,}. Split it, or set a retention period.",
                "item_ids",
            )
        try:
            self.ids  # noqa: B018
        except ValueError as error:
            problems.add(f"An ID {error}.", "item_ids")
        if not all(value.isprintable() and any(map(str.isalnum, value)) for value in self.values):
            problems.add("A value must be one line, with a letter or a digit.", "values")
        problems.refuse_if_any()
