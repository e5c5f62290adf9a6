"""Finding a person in an uploaded file, and taking their lines out of one that is text."""

import codecs
import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile

from scanledger.erasure.terms import Terms
from scanloop.errors import Fault
from scanloop.files.keys import Keyed
from scanloop.files.layout import Layout
from scanloop.files.opening import OLE, PARQUET, ZIP, File, check_size
from scanloop.files.tables import read_table
from scanloop.records.jsondata import decode

_SQLITE = b"SQLite format 3\0"
_JSON = re.compile(r"\s*(\[\s*)?\{")
_OF_XLS = [("cp1252", 0), ("utf-16-le", 0), ("utf-16-le", 1)]
_BLOCK = 2**22
_OVERLAP = 2**12
_XML_ESCAPES = {"&amp;": "&", "&apos;": "'", "&quot;": '"', "&lt;": "<", "&gt;": ">"}


class Reading(NamedTuple):
    """How a tool or an ID set reads the file as a table, and the IDs that are sought in it."""

    layout: Layout
    id_columns: Sequence[str]
    ids: Collection[str]


class Held(NamedTuple):
    lines: Sequence[int] = ()  # Counting from 1.
    is_whole: bool = False  # No line can be taken out of it alone.


def held_in(file: File, terms: Terms, readings: Sequence[Reading]) -> Held:
    """Raises Fault if it cannot be searched."""
    rows = {number: item_id for one in readings for number, item_id in _rows_of(file, one)}
    if file.is_binary or file.starts_with(_SQLITE):
        return Held(is_whole=bool(rows) or _binary_holds(file, terms))
    if _is_one_document(file):
        texts = _decoded(file.binary(), file.encoding)
        return Held(is_whole=bool(rows) or any(map(terms.are_in, texts)))
    lines: list[int] = []
    layout = readings[0].layout if readings else Layout()
    for number, (span, text) in enumerate(_records(file, layout), 1):
        item_id = rows.pop(number, None)
        if item_id and not all(part in text for part in re.findall(r"\w+", item_id, re.ASCII)):
            return Held(is_whole=True)  # Its rows are not counted as its reader counts them.
        if item_id or terms.are_in(text):
            lines += span
    return Held(lines, is_whole=bool(rows))


def held_in_extract(file: File, terms: Terms, ids: Collection[str]) -> Held:
    """See scanloop.contracts.id_extracts. Its other lines say how to read the rows."""
    lines = []
    with file.text() as text:
        for number, line in enumerate(text, 1):
            is_a_row = line.startswith("[")
            if terms.are_in(line) and not is_a_row:
                return Held(is_whole=True)
            if is_a_row and (terms.are_in(line) or (ids and decode(line.encode())[1] in ids)):
                lines.append(number)
    return Held(lines)


def _rows_of(file: File, reading: Reading) -> Iterator[tuple[int, str]]:
    if not (reading.ids and reading.id_columns):
        return
    with read_table(file, reading.layout, reading.id_columns) as table:
        for item_id, row in Keyed(table, reading.id_columns):
            if item_id in reading.ids:
                yield row[0], item_id


def _is_one_document(file: File) -> bool:
    """JSON, other than JSON Lines."""
    with file.text(errors="surrogateescape") as text:
        first, second = [*islice(filter(str.strip, text), 2), "", ""][:2]
    if not _JSON.match(first + second):
        return False
    with suppress(ValueError):
        return not (second and isinstance(decode(first.encode(errors="replace")), dict))
    return True


def _records(file: File, layout: Layout) -> Iterator[tuple[range, str]]:
    """The lines of each, and its text. A quoted cell may go on for several."""
    delimiter = None
    with suppress(Fault), read_table(file, layout, ()) as table:
        delimiter = table.delimiter if len(table.columns) > 1 else None
    taken: list[str] = []

    def noting(lines: IO[str]) -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    with file.text(errors="surrogateescape") as text:
        records: Iterator[object] = noting(text)
        if delimiter and layout.quote == Layout().quote:
            records = csv.reader(noting(text), delimiter=delimiter, skipinitialspace=True)
        first = 1
        try:
            for _ in records:
                yield range(first, first + len(taken)), "".join(taken)
                first += len(taken)
                taken.clear()
        except csv.Error:
            raise Fault("malformed", f"Line {first:,} has a quote that is not paired.") from None


def _binary_holds(file: File, terms: Terms) -> bool:
    if not terms:
        return False
    if file.starts_with(PARQUET):
        with read_table(file, Layout(), ()) as table:
            return any(terms.are_in(str(cells)) for _, cells, _ in table.rows)
    if file.starts_with(ZIP):
        return any(map(terms.are_in, _texts_of_workbook(file)))
    # Nothing sets the cells of these formats apart, so a word may have any letter beside it.
    for encoding, offset in _OF_XLS if file.starts_with(OLE) else [("utf-8", 0)]:
        stream = file.binary()
        stream.read(offset)
        if any(map(terms.are_anywhere_in, _decoded(stream, encoding))):
            return True
    return False


def _texts_of_workbook(file: File) -> Iterator[str]:
    """Of every sheet, comment and property. Bold or coloured parts split a cell's text."""
    try:
        with ZipFile(file.binary()) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                with archive.open(member) as stream:
                    for text in _decoded(stream, "utf-8"):
                        joined = re.sub(r"</t></r><r>(<rPr>.*?</rPr>)?<t[^>]*>", "", text)
                        yield re.sub(r"&\w+;", lambda one: _XML_ESCAPES.get(one[0], " "), joined)
    except (BadZipFile, NotImplementedError, RuntimeError, EOFError):
        raise Fault("malformed", "The workbook is damaged.") from None


def _decoded(stream: IO[bytes], encoding: str) -> Iterator[str]:
    """In pieces that overlap, so that no word is lost between two."""
    end = b""
    while block := stream.read(_BLOCK):
        yield (end + block).decode(encoding, "replace")
        end = block[-_OVERLAP:]


def lines_of(file: File, numbers: Collection[int]) -> Iterator[str]:
    with file.text(errors="replace") as text:
        yield from (line.rstrip() for number, line in enumerate(text, 1) if number in numbers)


def write_without(file: File, numbers: Collection[int], copy: IO[bytes]) -> int:
    """Each of these lines is left empty, so the others keep their numbers. Gives how many."""
    count = 0
    encoder = codecs.getincrementalencoder(file.encoding)("surrogateescape")
    with file.text(errors="surrogateescape") as text:
        for number, line in enumerate(text, 1):
            content = line.rstrip("\r\n")
            is_erased = number in numbers and bool(content)
            copy.write(encoder.encode(line[len(content) :] if is_erased else line))
            count += is_erased
    return count
