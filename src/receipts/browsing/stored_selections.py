"""A selection in a form that a job can keep."""

from typing import Self
from uuid import UUID

import msgspec

from receipts.background import receipt_for
from receipts.browsing.selections import Selection
from receipts.results import Results
from scanbase.actors import Actor


class StoredSelection(msgspec.Struct):
    receipt_id: UUID
    chain: bool
    outcome: str | None
    code: str | None
    search: str
    where: list[str]
    sort: str
    first: int | None
    rows: list[int] | None

    @classmethod
    def of(cls, selection: Selection) -> Self:
        return cls(
            receipt_id=selection.results.receipt.public_id,
            chain=selection.results.is_chain,
            outcome=selection.outcome,
            code=selection.code,
            search=selection.search,
            where=[str(condition) for condition in selection.conditions],
            sort=selection.sort,
            first=selection.first,
            rows=None if selection.rows is None else sorted(selection.rows),
        )

    def restored(self, actor: Actor) -> Selection:
        return Selection(
            Results(receipt_for(actor, self.receipt_id), self.chain),
            self.outcome,
            code=self.code,
            search=self.search,
            where=self.where,
            sort=self.sort,
            first=self.first,
            rows=self.rows,
        )
