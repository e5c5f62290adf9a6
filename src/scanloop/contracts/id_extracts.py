"""An extract: the IDs and some input columns of a table, which read as they did in the table.

It is JSON Lines, in UTF-8:

    {"type":"head","width":3,"columns":[[2,"Cap"]],"delimiter":";"}
    {"type":"page","hints":[[0,[],null]]}
    [2,"8",["7,5"]]
    {"type":"foot","notes":["..."]}

Each row of the table is a list of its number, its ID and its cells. A row's line may be blanked.
The objects hold no cell: they say what the rest of the table added to the reading of these rows.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import IO, Any

import msgspec

from scanloop.contracts.id_files import IdFile, about_blanks, about_its_header, add_rows, as_found
from scanloop.errors import Fault, Refusal, shown
from scanloop.files.chosen_columns import ChosenColumns
from scanloop.files.doubts import Hint, Hints
from scanloop.files.keys import Keyed
from scanloop.files.layout import Layout, Raw, Table
from scanloop.files.opening import File, Source
from scanloop.files.tables import read_table
from scanloop.readers.rows import RowShape
from scanloop.readers.snapshots import About, Parts
from scanloop.readers.table_rows import Page, Watch, packer, pages_in
from scanloop.records.fields import Field
from scanloop.records.ids import IdList
from scanloop.records.jsondata import encode
from scanloop.records.warnings import ScanWarning


class _Head(msgspec.Struct, tag="head", omit_defaults=True):
    width: int  # Warnings speak of the other columns by their numbers.
    columns: list[tuple[int, str]]  # Each with its place in the table.
    delimiter: str | None = None


class _PageStart(msgspec.Struct, tag="page", omit_defaults=True):
    hints: list[Hint] = []


class _Foot(msgspec.Struct, tag="foot", omit_defaults=True):
    """The last notes and warnings are those that come after any about the inputs."""

    notes: list[str] = []
    warnings: list[ScanWarning] = []
    last_notes: list[str] = []
    last_warnings: list[ScanWarning] = []


_Row = tuple[int, str, list[Raw]]
_decode_head = msgspec.json.Decoder(_Head).decode
_decode_line = msgspec.json.Decoder(_Row | _PageStart | _Foot, float_hook=Decimal).decode


def write_extract(
    source: Source, column: str, layout: Layout, locations: Sequence[str], target: IO[bytes]
) -> None:
    """For a table that `read_ids` has accepted. Raises Refusal."""
    try:
        for line in _lines(source, column, layout, locations):
            target.write(encode(line) + b"\n")
    except Fault as fault:
        raise Refusal(fault.reason, "input_columns") from None


def _lines(source: Source, column: str, layout: Layout, locations: Sequence[str]) -> Iterator[Any]:
    with read_table(File(source.stream, layout.encoding), layout, [column]) as table:
        chosen = ChosenColumns(table.columns, locations)
        hints = Hints(len(table.columns), chosen.whole, table.delimiter)
        keyed = Keyed(table, [column])
        names = [(at, table.columns[at]) for at in chosen.places]
        yield _Head(len(table.columns), names, table.delimiter)
        for page in pages_in(keyed):
            yield _PageStart(hints.of([cells for _, (_, cells, _) in page]))
            for item_id, (number, cells, _) in page:
                yield number, item_id, chosen.pick(cells)
    for path in chosen.never_found:
        raise Fault("missing_field", f"No row has anything at {shown(path)}. Check the path.")
    header = about_its_header(source, column, layout)
    last_notes = about_blanks(keyed.blanks) + header.notes
    yield _Foot(table.notes + keyed.notes, table.warnings, last_notes, header.warnings)


def read_extract(stream: IO[bytes], inputs: Sequence[Field]) -> IdFile:
    """What `read_ids` gave for the table itself. Raises Refusal."""
    stream.seek(0)
    extract = _Extract(stream)
    ids = IdList()
    about = About()
    try:
        shape = RowShape(inputs, False, extract.table.columns)
        add_rows(ids, extract.parts(shape.columns, inputs, about), shape, inputs, about)
    except Fault as fault:
        raise Refusal(fault.reason, "ids") from None
    if not ids:
        raise Refusal("The list of IDs is empty. Add at least one ID.", "ids")
    found = as_found(ids, about, "", Layout())
    return found._replace(
        notes=found.notes + extract.foot.last_notes,
        warnings=[*found.warnings, *extract.foot.last_warnings],
    )


class _Extract:
    """As a table of its first width, in which the other columns have no names and no cells."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._lines = filter(bytes.strip, stream)
        head = _decode_head(next(self._lines))
        names = dict(head.columns)
        columns = [names.get(at, "") for at in range(head.width)]
        self._places = list(names)
        self.table = Table(columns, iter(()), delimiter=head.delimiter)
        self.foot = _Foot()

    def parts(
        self, columns: Sequence[str], inputs: Sequence[Field], about: About
    ) -> Iterator[Parts]:
        watch = Watch(self.table, columns, inputs, None)
        pack = packer(self.table, columns, 0)
        for page, hints in self._pages():
            yield pack(watch.look(page, hints))
        self.table.notes = self.foot.notes
        self.table.warnings = self.foot.warnings
        watch.describe(Keyed(self.table, ()), about)

    def _pages(self) -> Iterator[tuple[Page, list[Hint]]]:
        page: Page = []
        hints: list[Hint] = []
        for line in map(_decode_line, self._lines):
            if isinstance(line, tuple):
                number, item_id, cells = line
                page.append((item_id, (number, self._widened(cells), None)))
                continue
            if page or hints:
                yield page, hints
            page = []
            if isinstance(line, _Foot):
                self.foot = line
            else:
                hints = line.hints

    def _widened(self, cells: list[Raw]) -> list[Raw]:
        row: list[Raw] = [None] * len(self.table.columns)
        for at, cell in zip(self._places, cells, strict=True):
            row[at] = cell
        return row
