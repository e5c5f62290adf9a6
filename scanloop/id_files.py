"""IDs from a file or from pasted text, with any inputs in other columns."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from scanloop.columns import folded
from scanloop.errors import Fault, Refusal
from scanloop.fields import Field
from scanloop.files.guessing import about_header, first_look, starts_with_data
from scanloop.files.layout import Layout
from scanloop.files.opening import File, Source
from scanloop.files.tables import Keyed, read_table
from scanloop.ids import IdList, InputReader
from scanloop.readers.rows import RowShape
from scanloop.readers.snapshots import About, Index
from scanloop.readers.table import parse_rows, values_in
from scanloop.values import quote
from scanloop.warnings import ScanWarning


class IdFile(NamedTuple):
    ids: IdList
    notes: list[str]
    column: str
    layout: Layout  # With `column`, it reads the same IDs again.
    warnings: Sequence[ScanWarning] = ()


def read_ids(source: Source, column: str | None, layout: Layout, inputs: Sequence[Field] = ()) -> IdFile:
    """Raises Refusal. With no column, the file must have one called id, or no more than one."""
    try:
        notes: list[str] = []
        if column is None:
            column, layout, notes = _only_column(source, layout)
        ids, more_notes = _read(File(source.stream, layout.encoding), column, layout, inputs)
    except Fault as fault:
        raise Refusal(fault.reason, "ids") from None
    if not ids:
        raise Refusal("The list of IDs is empty. Add at least one ID.", "ids")
    return IdFile(ids, notes + more_notes, column, layout)


def _only_column(source: Source, layout: Layout) -> tuple[str, Layout, list[str]]:
    seen = first_look(source, layout)
    if "id" in map(folded, seen.names):
        return "id", layout, []
    if len(seen.names) > 1:
        raise Refusal(f"Say which column holds the IDs: {', '.join(map(quote, seen.names[:20]))}.", "column")
    [first] = seen.names
    if layout.header_row is not None or seen.keyed:
        return first, layout, []
    if not starts_with_data(seen):
        return first, layout, about_header(seen)
    return "A", layout.model_copy(update={"header_row": 0, "sheet": layout.sheet or seen.sheet}), []


def _read(file: File, column: str, layout: Layout, inputs: Sequence[Field]) -> tuple[IdList, list[str]]:
    ids, about = IdList(), About()
    with read_table(file, layout, [column]) as table, closing(Index()) as index:
        if not inputs:
            for item_id, (number, _, damage) in (keyed := Keyed(table, [column])):
                _add(ids, item_id, None, number, damage)
            about.gap, about.notes = keyed.gap, table.notes + keyed.notes
        else:
            # Only once the last row is read is it known how each column is spelled.
            shape, reader = RowShape(inputs, False, table.columns), InputReader(inputs)
            index.fill(parse_rows(table, [column], shape.columns, inputs, about))
            for item_id, row in index.parts():
                number = int(row[1 : row.index(b",")])
                [values] = values_in(about, b"[%b]" % row)
                try:
                    _add(ids, item_id, reader.read(shape.row(values)), number)
                except ValueError as error:
                    raise Fault("malformed", f"Row {number:,} {error}.") from None
    if about.gap:
        raise Fault("malformed", about.gap)
    return ids, [f"In the list of IDs, {note[0].lower()}{note[1:]}" for note in about.notes]


def _add(ids: IdList, item_id: str, inputs: str | None, number: int, damage: str | None = None) -> None:
    if damage:
        raise Fault("malformed", f"Row {number:,} {damage}.")
    try:
        ids.add(item_id, inputs)
    except ValueError as error:
        raise Fault("malformed", f"Row {number:,} {error}. Correct or remove it.") from None
