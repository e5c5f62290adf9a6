"""An extract reads as its table did, and holds nothing else of it."""

import io
import json
from datetime import datetime
from decimal import Decimal
from itertools import product

import pyarrow
import pyarrow.parquet
import pytest

from scanloop.contracts.id_extracts import read_extract, write_extract
from scanloop.contracts.id_files import read_ids
from scanloop.errors import Refusal
from scanloop.files.layout import Layout
from scanloop.files.opening import Source
from scanloop.records.fields import Field
from tests.support.files import workbook

NOON = datetime(2026, 3, 2, 12)  # noqa: DTZ001
READINGS = [
    {"type": "text"},
    {"type": "text", "optional": True},
    {"type": "number"},
    {"type": "number", "optional": True},
    {"type": "number", "optional": True, "decimal_mark": "."},
    {"type": "number", "optional": True, "percent": "whole", "null_values": ["#N/A", "NULL"]},
    {"type": "boolean", "optional": True},
    {"type": "date", "optional": True},
    {"type": "date", "optional": True, "format": "%m/%d/%Y"},
    {"type": "datetime", "optional": True, "timezone": "UTC"},
    {"type": "list", "optional": True, "fields": [{"name": "n", "type": "number"}]},
]


def parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


def long_table(cap_at, other_at):
    """Whether the other column is heard so far down depends on the cap's being in doubt."""
    rows = [[str(number), "", "", "SECRET"] for number in range(2_000)]
    rows[cap_at][1] = "1.250"
    rows[other_at][2] = "4,95"
    return "\n".join(map("|".join, [["id", "cap", "weight", "note"], *rows, []]))


NESTED = [
    {"user": {"id": 1, "cap": 1.50, "pay": "SECRET"}, "tags": [{"n": 1}, {"n": 2, "k": "SECRET"}]},
    {"user": {"id": 2, "cap": None, "pay": "SECRET"}, "tags": [{"n": 3}]},
    {"user": {"id": 3}, "tags": "SECRET"},
    {"user": {"id": 4, "cap": 7}},
]
SHEET = [
    ["SECRET report"],
    ["pay", "id", "cap", "day", "share", "typed", "price"],
    ["SECRET", 1, 7.5, NOON, (0.25, "0%"), "5.000", (3, "[$€-407]0.00")],
    ["SECRET", "007", "#N/A", None, True, "4,95", (4, "[$$-409]0.00")],
]
# Each has a table, the columns to keep, how to read it, and something that some reading says.
CASES = {
    "decimal commas": (
        "SECRET export\n\npay;id;cap\nSECRET; 8 ;7,5\n\nSECRET;9;1.000\nx;8;7,50\nSECRET;;1\n",
        ["cap"],
        {"footer_rows": 1},
        "decimal comma",
    ),
    "semicolons alone": ("id;cap;pay\n1;1.250;SECRET\n", ["cap"], {}, "semicolons separate"),
    "another column's numbers": (
        "id|pay|weight|cap\n1|SECRET|4,95 kg|1.250\n",
        ["cap"],
        {},
        "column number 3 has a decimal comma",
    ),
    "another column's dates": (
        "id,day,born,pay\n1,01/02/2026,01/31/1990,SECRET\n2,13/02/2026,,\n",
        ["day"],
        {},
        "column number 3 has the month before",
    ),
    "heard far down": (long_table(1_300, 1_900), ["cap"], {}, "column number 3"),
    "not heard far down": (long_table(1_900, 1_300), ["cap"], {}, "1.25"),
    "null words and short rows": (
        "id,pay,cap\n1,SECRET,NULL\nid,pay,cap\n2,SECRET",
        ["cap"],
        {},
        "exports write it for null",
    ),
    "repeats that differ": ("id,cap,pay\n1,5,SECRET\n1,6,x\n", ["CAP"], {}, "different inputs"),
    "another encoding": (
        'id,cap,pay\né,"a\nb\u2028c",SECRET\n'.encode("utf-16"),
        ["cap"],
        {},
        "é",
    ),
    "no header": ("1\t5\tSECRET\n2\t6\t\n", ["B"], {"header_row": 0, "column": "A"}, "5"),
    "JSON in a cell": (
        'id|user\n1|{"cap": 2.50, "pay": "SECRET"}\n2|SECRET\n3|\n',
        ["user.cap"],
        {},
        "2.5",
    ),
    "nested JSON": (
        json.dumps({"title": "SECRET", "rows": NESTED}),
        ["user.cap", "tags.0.n", "tags.-1.n"],
        {"column": "user.id"},
        "1.5",
    ),
    "JSON lines": (
        '{"id":1,"cap":12345678901234567890.10,"pay":"SECRET","all":[{"n":1}]}\n'
        '{"id":2,"cap":" "}\n',
        ["cap", "all"],
        {},
        "12345678901234567890.1",
    ),
    "a workbook": (
        workbook(Other=[["SECRET"]], Caps=SHEET),
        ["cap", "day", "share", "typed", "price"],
        {},
        "spreadsheet's error",
    ),
    "Parquet": (
        parquet([{"id": 1, "cap": Decimal("1.50"), "at": NOON, "in": {"at": NOON, "k": "SECRET"}}]),
        ["cap", "at", "in.at"],
        {},
        "2026-03-02",
    ),
}


def source_of(content):
    return Source(io.BytesIO(content.encode() if isinstance(content, str) else content), "")


def extract_of(content, locations, column="id", **layout):
    extract = io.BytesIO()
    write_extract(source_of(content), column, Layout.parse(layout), locations, extract)
    return extract


def outcome(read, *arguments):
    try:
        found = read(*arguments)
    except Refusal as refusal:
        return refusal.problems
    return list(found.ids), found.ids.duplicates, found.notes, list(found.warnings)


@pytest.mark.parametrize("case", CASES)
def test_every_reading_is_that_of_the_table(case):
    content, locations, settings, expected = CASES[case]
    extract = extract_of(content, locations, **settings)
    assert "SECRET" not in extract.getvalue().decode()
    layout = Layout.parse({key: value for key, value in settings.items() if key != "column"})
    said = []
    for location, reading in product(locations, READINGS):
        inputs = [Field.parse({"name": "value", "path": location, **reading})]
        whole = outcome(read_ids, source_of(content), settings.get("column", "id"), layout, inputs)
        assert outcome(read_extract, extract, inputs) == whole
        said.append(str(whole))
    assert expected in " ".join(said)


def test_a_row_can_be_blanked():
    lines = extract_of("id,cap\na,1\nb,2\nc,3\n", ["cap"]).getvalue().split(b"\n")
    assert lines[3] == b'[3,"b",["2"]]'
    for blank in (b"", b" " * len(lines[3])):
        lines[3] = blank
        found = read_extract(io.BytesIO(b"\n".join(lines)), [Field(name="cap", type="number")])
        assert [entry.item_id for entry in found.ids] == ["a", "c"]
        assert (found.notes, found.warnings) == ([], [])


@pytest.mark.parametrize(
    ("location", "cause"), [("cop", "Did you mean cap"), ("cap.top", "No row has anything at")]
)
def test_a_column_that_is_not_there_is_refused(location, cause):
    with pytest.raises(Refusal, match=cause):
        extract_of("id,cap\n1,2\n", [location])
