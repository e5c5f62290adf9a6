"""Parsing a table once, for several scans with the same tool.

Each scan gets the notes and warnings that it would have got alone. Anything out of the ordinary,
such as a missing column, ends the sharing, and each scan then meets that for itself.
"""

import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from scanloop.errors import Fault
from scanloop.files.keys import Keyed
from scanloop.files.layout import Table
from scanloop.readers.rows import RowShape, row_fields
from scanloop.readers.snapshots import About, FileIndex, Parts
from scanloop.readers.table import TableReader, counted_again
from scanloop.readers.table_rows import Watch, packer, pages_in
from scanloop.records.fields import Field


class Need(NamedTuple):
    """One scan's."""

    fields: Sequence[Field]
    wanted: Collection[str] | None


class Shared(NamedTuple):
    rows: FileIndex  # The caller closes it.
    abouts: list[About | None]  # By need. None for one that has to parse the files itself.


def parse_once(
    reader: TableReader, needs: Sequence[Need], stopping: threading.Event
) -> Shared | None:
    """None if the files cannot be shared. It runs on a thread."""
    # With all of the tool's fields, the header that is found does not depend on any one scan.
    opener = TableReader(reader.config, replace(reader.access, fields=reader.access.tool_fields))
    index = FileIndex()
    by_need: list[list[About]] = [[] for _ in needs]
    try:
        files = reader.config.files(reader.access.guard)
        for number, file in enumerate(files):
            prefix = About(name=file.name).prefix
            with file.open() as source, opener.opened(source, prefix) as (table, keyed):
                watches = [_watch(table, reader.config.many, need) for need in needs]
                stored = list(dict.fromkeys(c for one in watches if one for c in one.columns))
                index.fill(_parts(table, keyed, watches, stored, number), stopping)
                for need, watch, abouts in zip(needs, watches, by_need, strict=True):
                    if watch:
                        about = About(source.version, source.changed_at, name=file.name)
                        watch.describe(keyed, about)
                        about.places = [stored.index(column) for column in watch.columns]
                        if reader.config.many:
                            about.warnings += counted_again(table, row_fields(need.fields, True))
                        abouts.append(about)
            if stopping.is_set():
                break
    except Fault:
        index.close()
        return None
    whole = [abouts if len(abouts) == len(files) else None for abouts in by_need]
    return Shared(index, [reader.as_one(abouts) if abouts else None for abouts in whole])


def _watch(table: Table, many: bool, need: Need) -> Watch | None:
    try:
        columns = RowShape(need.fields, many, table.columns).columns
    except Fault:
        return None
    return Watch(table, columns, row_fields(need.fields, many), need.wanted)


def _parts(
    table: Table, keyed: Keyed, watches: Sequence[Watch | None], stored: list[str], number: int
) -> Iterator[Parts]:
    pack = packer(table, stored, number)
    for page in pages_in(keyed):
        for watch in filter(None, watches):
            watch.look(page)
        yield pack(page)
