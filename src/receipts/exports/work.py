"""Exports of a receipt, as work that a request does itself or leaves to a job."""

from typing import ClassVar
from uuid import UUID

from receipts import sizes
from receipts.background import about_receipt, receipt_for
from receipts.browsing.selections import Selection
from receipts.browsing.stored_selections import StoredSelection
from receipts.exports.items import item_table
from receipts.exports.lists import exported
from receipts.exports.related import record_table
from receipts.related.records import RecordList, State
from scanbase.actors import Actor
from scanbase.background.work import About, Progress, Work
from scanbase.web.downloads import FORMATS, File, Format


def is_large(selection: Selection) -> bool:
    """By the most that it could hold, since counting may itself be slow."""
    results = selection.results
    limits = [getattr(results.counts, selection.outcome or "requested")]
    if selection.first:
        limits.append(selection.first)
    if selection.rows is not None:
        limits.append(len(selection.rows))
    return sizes.is_large(results.links, min(limits))


def items_file(
    actor: Actor,
    selection: Selection,
    form: Format,
    which: str,
    shown: list[str] | None = None,
    progress: Progress | None = None,
) -> File:
    table = item_table(selection, which, shown)
    if progress:
        progress.total = selection.slice(0, 1).total
        table = table.through(progress.counting)
    filters = selection.described(with_values=True)
    return exported(actor, table, form, filters, selection.described(with_values=False))


class ItemExport(Work):
    kind: ClassVar[str] = "export.items"

    selection: StoredSelection
    form: Format
    which: str
    shown: list[str] | None = None

    def about(self, actor: Actor) -> About:
        receipt = receipt_for(actor, self.selection.receipt_id)
        return about_receipt(f"{FORMATS[self.form]} export of", receipt)

    def run(self, actor: Actor, progress: Progress) -> File:
        selection = self.selection.restored(actor)
        return items_file(actor, selection, self.form, self.which, self.shown, progress)


class RelatedExport(Work):
    kind: ClassVar[str] = "export.related"

    receipt_id: UUID
    name: str
    form: Format
    state: State | None
    search: str = ""

    def about(self, actor: Actor) -> About:
        receipt = receipt_for(actor, self.receipt_id)
        return about_receipt(f"{FORMATS[self.form]} export of {self.name} in", receipt)

    def run(self, actor: Actor, progress: Progress) -> File:
        records = RecordList(receipt_for(actor, self.receipt_id), self.name)
        table = record_table(records, records.select(self.state, self.search), self.state)
        if not self.search:
            progress.total = (
                records.counts.get(self.state, 0) if self.state else records.side.requested
            )
        filters = {"q": self.search, "state": self.state}
        chosen = {key: value for key, value in filters.items() if value}
        return exported(actor, table.through(progress.counting), self.form, chosen)
