"""A receipt's items as a table, and the columns that say how a scan went."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress, starmap
from typing import Any

from receipts.browsing.columns import SOURCE_REF, WHY
from receipts.browsing.selections import Selection
from receipts.models import Receipt
from receipts.related.partners import RelatedIds, with_related_ids
from receipts.results import Results
from scanbase.tables.table import Cell, Table
from scanloop.engine.remarks import EXPECTED
from scanloop.records.fields import Field
from scanloop.records.outcomes import Item, NotScanned, item_document, source_ref
from scanloop.records.times import instant
from scanloop.records.values import restore, stored

_COLUMNS = (
    "item_id",
    "label",
    "outcome",
    "evidence",
    "code",
    "reason",
    "borderline",
    "missing",
    "source_ref",
    "source_version",
)
_COUNTS = ("requested", "matched", "not_matched", "failed", "not_scanned")


def how_it_went(receipt: Receipt) -> dict[str, str]:
    verdict = receipt.verdict
    warnings = [f"Warning: {one.message}" for one in receipt.scan_warnings]
    expected = [note for note in receipt.notes if note.startswith(EXPECTED)]
    result = " ".join(filter(None, [str(verdict), receipt.why_it_stopped, *warnings, *expected]))
    return {
        "scan": "incomplete" if verdict.tone == "incomplete" else "complete",
        "scan_result": result,
    }


def standing_of(results: Results) -> dict[str, str]:
    """A file of only a retry's own items must not pass for the whole scan."""
    receipt = results.receipt
    standing = {"receipt_id": str(receipt.public_id), **how_it_went(receipt)}
    if receipt.parameters_json:
        standing["parameters"] = receipt.parameters_in_words
    if results.leaves_out_earlier:
        standing["scan"] = "incomplete"
        standing["scan_result"] += f" This file is of only the retry's own {receipt.requested:,}."
    return standing


def result_columns(receipt_of: Callable[[Any], Receipt | None]) -> dict[str, Callable[[Any], Cell]]:
    """For a list whose rows each have a receipt, or do not have one yet.

    A retry counts its whole chain.
    """

    def column(cell: Callable[[Receipt], Cell]) -> Callable[[Any], Cell]:
        def of_row(row: Any) -> Cell:
            receipt = receipt_of(row)
            return cell(receipt) if receipt and receipt.sealed_at else None

        return of_row

    def count(name: str) -> Callable[[Any], Cell]:
        return column(lambda receipt: int(getattr(receipt.combined, name)))

    return {
        "verdict": column(lambda receipt: receipt.verdict.tone),
        "scan_result": column(lambda receipt: how_it_went(receipt)["scan_result"]),
        **{name: count(name) for name in _COUNTS},
        "digest": column(lambda receipt: receipt.digest),
    }


def item_table(selection: Selection, which: str, shown: Collection[str] | None = None) -> Table:
    """With `shown`, it has only the columns of the page's table that are named there."""
    results = selection.results
    receipt = results.receipt
    tool = receipt.tool_name
    kept = [one for one in selection.columns.values() if shown is None or one.name in shown]
    fields = [one.field for one in kept if not one.is_input]
    inputs = [one.field for one in kept if one.is_input]
    has_erased = any(link.erased.items for link in results.links)
    names = [field.name for field in fields]
    input_names = [field.name for field in inputs]

    def own_cells(link: Receipt, item: Item) -> list[Cell]:
        given = cells_of(item.inputs, inputs, input_names)
        if isinstance(item, NotScanned):
            return [
                item.item_id,
                None,
                item.outcome,
                *[None] * (len(_COLUMNS) - 2 + len(fields)),
                *given,
            ]
        why = [getattr(item, name, None) for name in ("evidence", "code", "reason")]
        version = item.source_version or instant(item.read_at) if item.values_hash else None
        source = [item.missing, source_ref(tool, item), version, item.read_at]
        return [
            item.item_id,
            item.label,
            item.outcome,
            *why,
            item.borderline,
            *source,
            *cells_of(item.values, link.judge.fields, names),
            *given,
        ]

    def row(link: Receipt, item: Item, lists: dict[str, RelatedIds]) -> list[Cell]:
        related = [cell for one in lists.values() for cell in one.cells()]
        return own_cells(link, item) + related + ([item.erased_at] if has_erased else [])

    def document(link: Receipt, item: Item, lists: dict[str, RelatedIds]) -> dict[str, Any]:
        related = {name: one._asdict() for name, one in lists.items()}
        whole = item_document(tool, item)
        for key, wanted in (("values", names), ("inputs", input_names)):
            if shown is not None and whole.get(key):
                whole[key] = {name: one for name, one in whole[key].items() if name in wanted}
        return whole | ({"related": related} if related else {})

    def with_lists() -> Iterator[tuple[Receipt, Item, dict[str, RelatedIds]]]:
        for link, found in results.by_link(selection.numbers()):
            yield from ((link, item, lists) for item, lists in with_related_ids(link, found))

    columns = [
        *_COLUMNS,
        "read_at",
        *(f"values.{one.name}" for one in fields),
        *(f"input.{one.name}" for one in inputs),
        *(
            f"related.{name}.{part}"
            for name in receipt.contract.related
            for part in RelatedIds._fields
        ),
        *(["erased_at"] if has_erased else []),
    ]
    wanted = [shown is None or _is_shown(name, shown) for name in columns]
    columns = list(compress(columns, wanted))
    rows = (list(compress(row(*one), wanted)) for one in with_lists())
    documents = starmap(document, with_lists())
    name = f"{receipt.title[:36]} {str(receipt.public_id)[:8]} {which}"
    about = {
        "rule": receipt.contract.rule,
        "tool": tool,
        "as of": instant(receipt.as_of),
        "digest": receipt.digest,
    }
    if receipt.ages:
        about["age of the data"] = " ".join(map(str, receipt.ages))
    return Table(name, receipt.subject, columns, rows, standing_of(results), documents, about)


def _is_shown(column: str, shown: Collection[str]) -> bool:
    if column in ("evidence", "code", "reason"):
        return WHY in shown
    if column == "source_ref":
        return SOURCE_REF in shown
    return column in ("item_id", "outcome", "erased_at") or column.startswith(("values.", "input."))


def cells_of(text: str | None, fields: Sequence[Field], names: Sequence[str]) -> list[Cell]:
    """A list goes in one cell, as JSON."""
    values = restore(text, fields) if text else {}
    cells = [values.get(name) for name in names]
    return [_as_json(cell) if type(cell) is list else cell for cell in cells]


def _as_json(elements: list[dict[str, Any]]) -> str:
    return f"[{','.join(map(stored, elements))}]"
