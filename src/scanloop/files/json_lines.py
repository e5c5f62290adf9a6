"""JSON Lines: an object on each line, whose keys are the columns."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scanloop.errors import Fault
from scanloop.files.columns import folded
from scanloop.files.cuts import cut_short, half_a_break
from scanloop.files.delimited import lines_of
from scanloop.files.layout import Row, Table
from scanloop.files.opening import File
from scanloop.records.jsondata import decode

MAX_KEYS = 2_000
NOT_JSON_LINES = "The file is JSON, but not JSON Lines. Put each record on one line, as an object."


def _objects(file: File) -> Iterator[tuple[int, dict[str, Any], str | None]]:
    with file.text() as text:
        for number, line in enumerate(lines_of(text), 1):
            if line.strip():
                try:
                    value = decode(line.encode())
                except ValueError as error:
                    yield (
                        number,
                        {},
                        f"is not JSON: {str(error).removesuffix(' on line 1')}. Correct it",
                    )
                else:
                    if type(value) is dict:
                        yield number, value, None
                    else:
                        yield number, {}, "is not an object. Correct it"


@contextmanager
def read_json_lines(file: File) -> Iterator[Table]:
    keys: dict[str, None] = {}
    twins: set[str] = set()  # Keys that differ only in case are one column, unless a line has both.
    for _, members, _ in _objects(file):
        if not members.keys() <= keys.keys():
            keys |= dict.fromkeys(members)
            twins |= {name for name, count in Counter(map(folded, members)).items() if count > 1}
        if len(keys) > MAX_KEYS:
            raise Fault(
                "too_large", f"The lines have more than the limit of {MAX_KEYS:,} different keys."
            )
    if not any(keys):
        raise Fault("malformed", NOT_JSON_LINES)
    first: dict[str, str] = {}
    column_of = {
        key: first.setdefault(key if folded(key) in twins else folded(key), key) for key in keys
    }
    columns = list(first.values())

    table = Table(columns, iter(()), keyed=True, notes=file.notes)

    def rows() -> Iterator[Row]:
        number = 0
        damage = None
        for number, members, damage in _objects(file):
            cells = {
                column_of.get(key): value if type(value) is str and value.strip() else [value]
                for key, value in members.items()
            }
            yield number, [cells.get(column, []) for column in columns], damage
        if file.half_ended:
            table.warnings.append(half_a_break(f"Row {number:,}"))
        elif file.unended and damage:
            table.warnings.append(cut_short(f"Row {number:,}", "is not a whole JSON object"))

    table.rows = rows()
    yield table
