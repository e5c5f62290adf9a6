"""IDs pasted into a form: one on each line, with any inputs in further columns."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import msgspec

from scanloop.errors import Refusal
from scanloop.fields import Field
from scanloop.ids import from_list
from scanloop.limits import MAX_ID_LENGTH, MAX_IDS
from scans import id_sets
from scans.models import IdSet

MAX_EDITABLE = 10_000


def read_pasted(text: str, inputs: Sequence[Field]) -> list[Any]:
    """Entries for a contract's list. Cells are trimmed and blank lines skipped. Double quotes work as in CSV."""
    if text.count("\n") >= MAX_IDS:
        raise Refusal(f"There are more lines than the limit of {MAX_IDS:,} IDs. Split the list.", "ids")
    # An ID may hold commas, so they part columns only where inputs are expected and there is no tab.
    reader = csv.reader(io.StringIO(text), delimiter="," if inputs and "\t" not in text else "\t", strict=True)
    keys, entries = ["id", *(field.location for field in inputs)], []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(keys) :]):
                fix = "Add an input for each further column, or paste only the IDs."
                raise Refusal(f"Line {reader.line_num:,} has {len(cells)} columns, not {len(keys)}. {fix}", "ids")
            if any("\n" in cell for cell in cells):
                raise csv.Error
            if any(cells):
                entries.append(dict(zip(keys, cells + [""] * len(keys), strict=False)) if inputs else cells[0])
    except csv.Error:
        causes = f"a double quote is not paired, or it is far past the limit of {MAX_ID_LENGTH:,} characters for an ID"
        raise Refusal(f"Line {reader.line_num:,} cannot be read: {causes}. Correct it.", "ids") from None
    if len(entries) == 1 and not inputs and '"' not in text and any(mark in text for mark in (",", ";")):
        raise Refusal("Put each ID on a line of its own. If this is one ID, put it in double quotes.", "ids")
    return entries


def as_pasted(id_set: IdSet, inputs: Sequence[Field]) -> str | None:
    """The set as text to edit. None if it is too long, or if reading that text would not give the same set."""
    if id_set.count > MAX_EDITABLE or id_set.gaps:
        return None
    entries = list(id_sets.every_entry(id_set))
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    for entry in entries:
        values = msgspec.json.decode(entry.inputs or "{}")
        writer.writerow([entry.item_id, *(values.get(field.name) for field in inputs)])
    try:
        same = list(from_list(read_pasted(text.getvalue(), inputs), inputs)) == entries
    except Refusal:
        same = False
    return text.getvalue().strip() if same else None
