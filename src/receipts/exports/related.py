"""The records of a related list as a table."""

from collections.abc import Iterable

from receipts.exports.items import cells_of
from receipts.related.coverage import doubts_about_list
from receipts.related.records import RecordList, State
from scanbase.tables.table import Cell, Table
from scanloop.records.outcomes import Item, NotScanned
from scanloop.records.times import instant

_COLUMNS = ("item_id", "label", "state", "code", "reason", "source_ref", "source_version")


def record_table(records: RecordList, selection: Iterable[Item], state: State | None) -> Table:
    receipt = records.receipt
    names = [field.name for field in records.fields]
    has_erased = bool(receipt.erased.records)
    last_columns = [*(f"values.{name}" for name in names), *(["erased_at"] if has_erased else [])]

    def row(item: Item) -> list[Cell]:
        document = records.document(item)
        described = [document.get(name) for name in _COLUMNS]
        erased = [item.erased_at] if has_erased else []
        if isinstance(item, NotScanned):
            return [*described, None, *[None] * len(names), *erased]
        return [*described, item.read_at, *cells_of(item.values, records.fields, names), *erased]

    which = f"{records.name} {state or 'records'}"
    return Table(
        name=f"{receipt.title[:36]} {str(receipt.public_id)[:8]} {which}",
        subject=receipt.subject,
        columns=[*_COLUMNS, "read_at", *last_columns],
        rows=map(row, selection),
        standing=_standing(records),
        documents=map(records.document, selection),
        about={"tool": records.tool, "as of": instant(receipt.as_of), "digest": receipt.digest},
    )


def _standing(records: RecordList) -> dict[str, str]:
    side = records.side
    doubts = doubts_about_list(records)
    read = f"{side.not_matched:,} of {side.requested:,} records were read."
    return {
        "receipt_id": str(records.receipt.public_id),
        "scan": "incomplete" if doubts else "complete",
        "scan_result": " ".join([read, *doubts]),
    }
