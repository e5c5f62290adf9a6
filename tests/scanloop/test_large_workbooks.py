"""A small workbook that expands to far more than a row may hold."""

import io
import tracemalloc
import zipfile

import pytest

from scanloop.errors import Fault
from scanloop.files.layout import Layout
from scanloop.files.opening import File
from scanloop.files.sheets import read_sheet
from scanloop.limits import MAX_RECORD_BYTES
from tests.support.auditing import unzipped
from tests.support.files import scan_table, workbook
from tests.support.formats import ods, ods_cell, ods_row, rewritten
from tests.support.scanning import outcomes

MB = "x" * 2**20
HEADER = ["id", "amount"]


def expanded(book, text, times):
    """With the text, so many times, in place of @@."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in unzipped(book).items():
            first, *others = part.split(b"@@")
            with archive.open(name, "w") as member:
                member.write(first)
                for other in others:
                    for _ in range(times):
                        member.write(text.encode())
                    member.write(other)
    return content.getvalue()


def xlsx(old="</sheetData>", new="", shared="a"):
    return rewritten(workbook(S=[HEADER, [shared, 1]]), {old: new + old})


def inline(text):
    return f'<row><c t="inlineStr"><is><t>{text}</t></is></c></row>'


def in_ods(*cells, times=1):
    return ods(ods_row(*HEADER), ods_row(*cells, times=times))


def repeated(text, times):
    return ods_cell(text, f'table:number-columns-repeated="{times}"')


def rows_of(content):
    with read_sheet(File(io.BytesIO(content)), Layout(), ["id"]) as table:
        return sum(1 for _ in table.rows)


# A workbook, a text, and how often that stands in it.
TOO_LARGE = {
    "many cells": (xlsx(new="<row>@@</row>"), "<c><v>1</v></c>" * 1000, 6000),
    "one cell too many": (xlsx(new="<row>@@</row>"), "<c><v>1</v></c>", 16_385),
    "an inline text": (xlsx(new=inline("@@")), MB, 100),
    "an inline text just past the limit": (xlsx(new=inline("@@y")), MB, 5),
    "a shared text": (xlsx(shared="@@"), MB, 100),
    "a shared text just past the limit": (xlsx(shared="@@y"), MB, 5),
    "a shared text in many cells": (workbook(S=[HEADER, ["@@"] * 100]), MB, 1),
    "an attribute": (xlsx(new='<row note="@@"/>'), MB, 100),
    "styles": (xlsx("</cellXfs>", "@@"), "<xf/>" * 1000, 2000),
    "ODS: many cells": (in_ods("<a/>@@"), "<table:table-cell/>" * 1000, 3000),
    "ODS: a text": (in_ods("@@"), MB, 50),
    "ODS: a text in many cells": (in_ods(repeated("@@", 100)), MB, 1),
    "ODS: a value past the last column": (in_ods(repeated("@@", 16_385)), "1", 1),
    "ODS: spaces": (in_ods("a@@"), '<text:s text:c="10000"/>', 50_000),
    "ODS: a text in many rows": (in_ods("@@", times=2000), MB, 1),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_it_is_too_large_before_it_fills_the_memory(case):
    content = expanded(*TOO_LARGE[case])
    tracemalloc.start()
    try:
        with pytest.raises(Fault) as raised:
            rows_of(content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert raised.value.code == "too_large"
    assert peak < 80 * 2**20


@pytest.mark.parametrize(
    "case",
    [
        (xlsx(new=inline("@@")), "x" * MAX_RECORD_BYTES, 1),
        (xlsx(new="<row>@@</row>"), "<c><v>1</v></c>", 16_384),
        (xlsx("</worksheet>", "<hyperlinks>@@</hyperlinks>"), '<hyperlink ref="A1"/>', 300_000),
        (in_ods("a", repeated("1", 16_383), repeated("", 50_000)), "", 0),
    ],
    ids=["the longest text", "the most cells", "much beside the rows", "ODS"],
)
def test_what_is_just_within_the_limits_is_read(case):
    assert rows_of(expanded(*case)) > 0


def test_an_entity_cannot_multiply_a_text():
    declared = '<!DOCTYPE worksheet [<!ENTITY a "text">]><worksheet'
    with pytest.raises(Fault, match="damaged"):
        rows_of(rewritten(xlsx(new=inline("&a;")), {"<worksheet": declared}))


def test_a_scan_fails_its_items_and_names_the_limit(tmp_path):
    done = scan_table(tmp_path, expanded(*TOO_LARGE["one cell too many"]), ["a"])
    assert outcomes(done) == {"a": "too_large"}
    assert "5 MB or 16,384 cells" in done.items[0].reason
