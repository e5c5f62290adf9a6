"""IDs pasted into a form: one on each line, with any inputs in further columns."""

import csv
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from scanloop.errors import Refusal
from scanloop.limits import MAX_ID_LENGTH, MAX_IDS
from scanloop.records.fields import Field
from scanloop.records.ids import about_split, counted, from_list, split_line
from scans import id_sets
from scans.models import IdSet

MAX_EDITABLE = 10_000


class _Paste(NamedTuple):
    entries: list[Any]
    blanks: int
    was_split: bool


def read_pasted(text: str, inputs: Sequence[Field]) -> list[Any]:
    """Entries for a contract's list.

    Cells are trimmed and blank lines skipped. Double quotes work as in CSV.
    """
    return _read(text, inputs).entries


def about_pasted(text: str, inputs: Sequence[Field]) -> str:
    """How a paste was split and what was dropped, if anything. Raises Refusal as `read_pasted`."""
    paste = _read(text, inputs)
    ids = [entry["id"] if inputs else entry for entry in paste.entries]
    counts = {"blank": paste.blanks, "repeat": len(ids) - len(set(ids))}
    dropped = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    sentences = [about_split(len(ids))] if paste.was_split else []
    if dropped:
        sentences.append(f"{dropped} dropped from the list of IDs.")
    return " ".join(sentences)


def _read(text: str, inputs: Sequence[Field]) -> _Paste:
    if text.count("\n") >= MAX_IDS:
        raise Refusal(
            f"There are more lines than the limit of {MAX_IDS:,} IDs. Split the list.", "ids"
        )
    on_one_line = None if inputs else split_line(text)
    if on_one_line:
        return _Paste(list(filter(None, on_one_line)), on_one_line.count(""), was_split=True)
    # An ID may hold commas, so they part columns only where inputs are expected and there is no
    # tab.
    delimiter = "," if inputs and "\t" not in text else "\t"
    reader = csv.reader(io.StringIO(text.rstrip()), delimiter=delimiter, strict=True)
    keys = ["id", *(field.location for field in inputs)]
    entries = []
    blanks = 0
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(keys) :]):
                fix = "Add an input for each further column, or paste only the IDs."
                raise Refusal(
                    f"Line {reader.line_num:,} has {len(cells)} columns, not {len(keys)}. {fix}",
                    "ids",
                )
            if any("\n" in cell for cell in cells):
                raise csv.Error
            if any(cells):
                entries.append(
                    dict(zip(keys, cells + [""] * len(keys), strict=False)) if inputs else cells[0]
                )
            else:
                blanks += 1
    except csv.Error:
        causes = (
            "a double quote is not paired, "
            f"or it is far past the limit of {MAX_ID_LENGTH:,} characters for an ID"
        )
        raise Refusal(
            f"Line {reader.line_num:,} cannot be read: {causes}. Correct it.", "ids"
        ) from None
    return _Paste(entries, blanks, was_split=False)


def as_pasted(id_set: IdSet, inputs: Sequence[Field]) -> str | None:
    """The set as text to edit.

    None if it is too long, or if reading that text would not give the same set.
    """
    if id_set.count > MAX_EDITABLE or id_set.gaps:
        return None
    entries = list(id_sets.every_entry(id_set))
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for entry in entries:
        values = msgspec.json.decode(entry.inputs or "{}")
        writer.writerow([entry.item_id, *(values.get(field.name) for field in inputs)])
    try:
        same = list(from_list(read_pasted(text.getvalue(), inputs), inputs)) == entries
    except Refusal:
        same = False
    return text.getvalue().strip() if same else None
