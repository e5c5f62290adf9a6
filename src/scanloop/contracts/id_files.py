"""IDs from a file or from pasted text, with any inputs in other columns."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from scanloop.errors import Fault, Refusal
from scanloop.files.columns import folded
from scanloop.files.guessing import (
    Peek,
    about_header,
    first_look,
    id_is_a_value,
    is_one_line_of_ids,
    peek,
    starts_with_data,
)
from scanloop.files.keys import Keyed
from scanloop.files.layout import Layout
from scanloop.files.opening import File, Source
from scanloop.files.tables import read_table
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.readers.rows import RowShape
from scanloop.readers.snapshots import About, Index, Parts
from scanloop.readers.table_rows import decode_rows, parse_rows, values_in
from scanloop.records.fields import Field
from scanloop.records.ids import IdList, InputReader, about_split, counted, read_id, split_line
from scanloop.records.values import quote
from scanloop.records.warnings import ScanWarning


class IdFile(NamedTuple):
    ids: IdList
    notes: list[str]
    column: str
    layout: Layout  # With `column`, it reads the same IDs again.
    warnings: Sequence[ScanWarning] = ()


def read_ids(
    source: Source, column: str | None, layout: Layout, inputs: Sequence[Field] = ()
) -> IdFile:
    """Raises Refusal. With no column, the file must have one called id, or no more than one."""
    try:
        found = _read(source, column, layout, inputs)
    except Fault as fault:
        raise Refusal(fault.reason, "ids") from None
    if not found.ids:
        raise Refusal("The list of IDs is empty. Add at least one ID.", "ids")
    return found


def as_plain_list(layout: Layout) -> Layout:
    """With no header, and with commas left inside their IDs, which are in the column A."""
    return layout.model_copy(update={"header_row": 0, "delimiter": layout.delimiter or "\t"})


def holds_one_line_of_ids(source: Source, layout: Layout) -> bool:
    return is_one_line_of_ids(_only_line(source, layout) or ())


def _only_line(source: Source, layout: Layout) -> list[str] | None:
    file = File(source.stream, layout.encoding)
    if file.is_binary:
        return None
    with file.text() as text:
        content = text.read(MAX_RECORD_BYTES)
        if text.read(1) or content.lstrip().startswith(("{", "[")):
            return None
    return split_line(content)


def _read(source: Source, column: str | None, layout: Layout, inputs: Sequence[Field]) -> IdFile:
    is_open = column is None and layout.header_row is None and layout.delimiter is None
    if is_open and not inputs and holds_one_line_of_ids(source, layout):
        column = "A"
        layout = as_plain_list(layout)
    if column == "A" and layout.header_row == 0 and layout.delimiter == "\t" and not inputs:
        cells = _only_line(source, layout)
        if cells:
            return _from_line(cells, layout)
    notes: list[str] = []
    if column is None:
        column, layout, notes = _only_column(source, layout)
    found = _from_rows(File(source.stream, layout.encoding), column, layout, inputs)
    header = about_its_header(source, column, layout)
    return found._replace(
        notes=found.notes + notes + header.notes, warnings=[*found.warnings, *header.warnings]
    )


def about_its_header(source: Source, column: str, layout: Layout) -> About:
    """Notes and warnings, where the header was guessed."""
    about = About()
    if layout.header_row is None:
        seen = peek(source, layout, [column])
        if seen.above or (len(seen.names) == 1 and folded(column) != "id"):
            about.notes = about_header(seen)
        if seen.above and folded(column) == "id" and id_is_a_value(seen):
            about.warnings = [_doubtful_header(seen)]
    return about


def _doubtful_header(seen: Peek) -> ScanWarning:
    return ScanWarning(
        "two_readings",
        f"In the list of IDs, row {seen.header:,} was taken as the header, but it and the rows "
        "above it look like IDs, and were left out. If the list has no header, name no column.",
    )


def _only_column(source: Source, layout: Layout) -> tuple[str, Layout, list[str]]:
    seen = first_look(source, layout)
    if "id" in map(folded, seen.names) and (layout.header_row or not id_is_a_value(seen)):
        return "id", layout, []
    if len(seen.names) > 1:
        names = ", ".join(map(quote, seen.names[:20]))
        advice = "" if seen.rows else " If these are the IDs, put each on a line of its own."
        raise Refusal(f"Say which column holds the IDs: {names}.{advice}", "column")
    [first] = seen.names
    if layout.header_row is not None or not starts_with_data(seen):
        return first, layout, []
    notes = []
    if folded(first) == "id":
        notes.append(f"The list's first row, {quote(first)}, is like the others, and was kept.")
    return (
        "A",
        layout.model_copy(update={"header_row": 0, "sheet": layout.sheet or seen.sheet}),
        notes,
    )


def _from_line(cells: list[str], layout: Layout) -> IdFile:
    ids = IdList()
    filled = list(filter(None, cells))
    for number, cell in enumerate(filled, 1):
        try:
            ids.add(read_id(cell))
        except ValueError as error:
            raise Fault("malformed", f"Entry {number:,} {error}. Correct or remove it.") from None
    notes = [about_split(len(filled)), *about_blanks(len(cells) - len(filled))]
    return IdFile(ids, notes, "A", layout)


def about_blanks(count: int) -> list[str]:
    return [f"{counted(count, 'blank')} dropped from the list of IDs."] if count else []


def _from_rows(file: File, column: str, layout: Layout, inputs: Sequence[Field]) -> IdFile:
    ids = IdList()
    about = About()
    with read_table(file, layout, [column]) as table:
        keyed = Keyed(table, [column])
        if not inputs:
            for item_id, (number, _, damage) in keyed:
                _add(ids, item_id, None, number, damage)
            about.gap = keyed.gap
            about.notes = table.notes + keyed.notes
            about.warnings = table.warnings
        else:
            shape = RowShape(inputs, False, table.columns)
            pages = parse_rows(table, keyed, shape.columns, inputs, about)
            add_rows(ids, pages, shape, inputs, about)
    if about.gap:
        raise Fault("malformed", about.gap)
    found = as_found(ids, about, column, layout)
    return found._replace(notes=found.notes + about_blanks(keyed.blanks))


def add_rows(
    ids: IdList, pages: Iterable[Parts], shape: RowShape, inputs: Sequence[Field], about: About
) -> None:
    """`about` is filled in as the pages end: only then is it known how each column is spelled."""
    reader = InputReader(inputs)
    with closing(Index()) as index:
        index.fill(pages)
        for item_id, row in index.parts():
            [stored] = decode_rows(b"[%b]" % row)
            number = stored.number
            values = values_in(about, stored)
            try:
                _add(ids, item_id, reader.read(shape.row(values)), number)
            except ValueError as error:
                raise Fault("malformed", f"Row {number:,} {error}.") from None


def as_found(ids: IdList, about: About, column: str, layout: Layout) -> IdFile:
    notes = list(map(_of_the_list, about.notes))
    warnings = [ScanWarning(one.code, _of_the_list(one.message)) for one in about.warnings]
    return IdFile(ids, notes, column, layout, warnings)


def _of_the_list(sentence: str) -> str:
    return f"In the list of IDs, {sentence[0].lower()}{sentence[1:]}"


def _add(
    ids: IdList, item_id: str, inputs: str | None, number: int, damage: str | None = None
) -> None:
    if damage:
        raise Fault("malformed", f"Row {number:,} {damage}.")
    try:
        ids.add(item_id, inputs)
    except ValueError as error:
        raise Fault("malformed", f"Row {number:,} {error}. Correct or remove it.") from None
