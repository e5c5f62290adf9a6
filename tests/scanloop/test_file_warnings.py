"""Files that may give a wrong answer are warned of, and whole files are not."""

import asyncio
import gzip
import io

import pytest

from scanloop.contracts.id_files import read_ids
from scanloop.files.layout import Layout
from scanloop.files.opening import Source
from scanloop.records.fields import Field
from scanloop.records.inference import propose_fields
from tests.support.files import (
    AMOUNT,
    reader_of,
    saved,
    tool_of,
    warnings_of,
    warnings_on,
    workbook,
)

OWNER = {"name": "owner", "type": "text", "nullable": True}
DUE = {"name": "due", "type": "date"}
STATUS = {"name": "status", "type": "number", "optional": True}


def ending_with(*cells):
    return "id,amount,last\n" + "\n".join(f"{number},5,{cell}" for number, cell in enumerate(cells))


def log_of(folder, content, fields=(STATUS,), pattern=r"status=(?P<status>\S+)"):
    return tool_of("log", list(fields), path=saved(folder, content), pattern=pattern)


@pytest.mark.parametrize(
    "content",
    [
        'id\titem\tamount\n1\t"Tall crate\t900\n2\tHose 3"\t5\n',
        'id,amount,item\n1,5,"Tall\n2,900,Box\n\n3,5,Hose 3"\n',
        'id, item, amount\r1, "Tall, 900\r2, Hose 3", 5\r',
        'id,amount,item,size\n1,5,"Tall,2\n2,900,Hose,3"\n',
        'id,amount,"size\n1,900,3"\n2,5,4\n',
        'id,amount,item\n1,5,"Tall,\n2,900,Hose 3",\n3,5,Box,\n',
        'id,amount,note\n1,5,"tall, thin\n2,9000,6 ft 3"\n3,5,x\n',
    ],
)
def test_stray_quotes_that_swallow_rows(content, tmp_path):
    assert "swallowed_rows" in warnings_on(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("id,amount,name\n1,5,A\n2,5", 3),
        ("id,amount,name\n1,5,A\n2,5\n", 3),
        ("id,amount,name\n1,5\n2,5,B\n3,5", 4),
        ("name,kind,id,amount\nA,x,1,5\n,", 3),
        ("id,amount\r\n1,5\r\n2,5\r", 3),
        ("id,amount\r\n1,5\r\n2,5\r".encode("utf-16"), 3),
        (gzip.compress(b"id,amount,name\n1,5,A\n2,5", mtime=0), 3),
        (ending_with(*"abcdefghijklmnopqrst", ""), 22),
        (ending_with("1.50", "-20.25", "3.00", "4.5"), 5),
        (ending_with("1.50", "20.25", "3.00", "4"), 5),
        (ending_with("2024-01-31", "2024-02-01", "2024-03-15", "2024-03-1"), 5),
        (ending_with("paid", "overdue", "paid", "overdue", "over"), 6),
        (ending_with(*range(10_000, 10_020), 100), 22),
        ('{"id": 1, "amount": 5}\n{"id": 2, "amount": 5', 2),
    ],
)
def test_a_file_that_ends_in_mid_row(content, row, tmp_path):
    assert warnings_on(tmp_path, content)["short_rows"].startswith(f"Row {row} is the last")


@pytest.mark.parametrize(
    "content",
    [
        'id,item,amount\n1,"two\nlines, and a comma",5\n',
        'id,address,amount\n1,"12 High St, Flat 2\nLondon, UK",5\n',
        'id,amount,json\n1,5,"{\n""a"":[1,2],\n""b"":2\n}"\n',
        "id,amount\n1,500\n2,600\n3,700\n4,8",
        "id,amount,name\n1,5\n2,5,B\n3,5\n",
        "id,amount,\n1,5,\n2,5",
        "id,amount\r1,5\r2,5\r",
        "id,amount\n1,5\n2,5\n  ",
        ending_with("a", "", "c", ""),
        ending_with("a", "b", "c", ""),
        ending_with(*"abcdefghijklmnopqrst", "") + "\n",
        ending_with("5.25", "6.75", "7.99", "8.5"),
        ending_with(10, 10, 20, 20, 1),
        ending_with("1.5", "20.25", "3.125", "4"),
        ending_with("Alice", "Alison", "Bob", "Al"),
        ending_with("10.0.0.10", "10.0.0.11", "10.0.0.12", "10.0.0.9"),
        '{"id": 1, "amount": 5}\n{"id": 2, "amount": 5}',
        "id,amount\n1,12.500\n2,950\n",
        "id;amount;price\n1;12.500;4.95\n",
        "id;amount;price\n1;12.500;4,95\n2;0.125;5\n",
        "id;amount;price\n1;12.500;4,95\n2;1,5;5\n",
        'id,amount,parts,host\n1,12.500,"1,2",192.168.100.200\n2,5,"1,2,3",192.168.100.201\n',
    ],
)
def test_a_whole_file_is_not_warned_of(content, tmp_path):
    assert warnings_on(tmp_path, content) == {}


@pytest.mark.parametrize(
    ("content", "field", "against"),
    [
        (
            "id;amount;secret\n1;12.500;4,95 kg\n2;950;12,50 kg\n",
            AMOUNT,
            "column number 3 has a decimal comma",
        ),
        ("id,amount,secret\n1,12.500,1.250.000\n", AMOUNT, "column number 3 has a decimal comma"),
        ("id|amount|secret\n" + "1|5|\n" * 3000 + "2|12.500|4,95\n", AMOUNT, "column number 3"),
        ("id;amount\n1;12.500\n2;950\n", AMOUNT, "semicolons"),
        (
            "id;amount;secret\n1;1,250;4.95\n2;0,5;3\n",
            AMOUNT,
            "column number 3 has a decimal point",
        ),
        (
            "id;amount\n1;12.500\n2;4,95\n",
            AMOUNT | {"decimal_mark": "."},
            "others there have a decimal comma",
        ),
        ('{"id": 1, "amount": "12.500", "secret": "4,95"}', AMOUNT, "column number 3"),
        (
            workbook(S=[["id", "amount", "secret"], [1, "12.500", "4,95"]]),
            AMOUNT,
            "column number 3",
        ),
        (
            "id,due,secret\n1,03/04/2024,01/31/2024\n2,31/01/2024,\n",
            DUE,
            "3 has the month before the day",
        ),
        (
            "id,due\n1,03/04/2024\n2,01/31/2024\n",
            DUE | {"format": "%d/%m/%Y"},
            "the month before the day",
        ),
    ],
    ids=range(10),
)
def test_something_in_the_file_speaks_for_another_reading(content, field, against, tmp_path):
    message = warnings_on(tmp_path, content, [field], wanted={"1"})["two_readings"]
    assert against in message
    assert "secret" not in message


def test_the_fields_own_setting_settles_a_reading(tmp_path):
    content = "id;amount;price\n1;12.500;4,95\n"
    for mark in ".,":
        assert warnings_on(tmp_path, content, [AMOUNT | {"decimal_mark": mark}]) == {}


@pytest.mark.parametrize("word", ["NULL", "\\N", " null ", "NaN"])
def test_what_exports_write_for_null(word, tmp_path):
    content = f"id,owner\n1,ops\n2,{word}\n"
    assert (
        f"Row 3 has '{word.strip()}' for owner"
        in warnings_on(tmp_path, content, [OWNER])["null_words"]
    )
    assert warnings_on(tmp_path, content, [OWNER | {"null_values": [word]}]) == {}
    assert warnings_on(tmp_path, content, [OWNER | {"nullable": False}]) == {}
    assert warnings_on(tmp_path, content, [OWNER], wanted={"1"}) == {}


def test_a_country_an_answer_and_a_name_are_not_null(tmp_path):
    assert warnings_on(tmp_path, "id,owner\n1,NA\n2,None\n3,Null\n", [OWNER]) == {}


@pytest.mark.parametrize(
    ("content", "codes"),
    [
        ("a status=200\nb status=404\nc status=200\nd sta", ["short_rows"]),
        ("a status=200 ok\nb status=200 ok\nstarted\nc status=200 ok\nd status=2", ["short_rows"]),
        ('"a"\n"b"\n"c"\n"d', ["short_rows"]),
        ("caf\u00e9\ncaf\u00e9".encode()[:-1], ["short_rows"]),
        ("a\r\nb\r", ["short_rows"]),
        ("status=12.500\nstatus=4,95\n", ["two_readings"]),
        ("a status=200\nb status=404\nc status=200\nd status=500", []),
        ("started\nb status=404\nc status=200\nstopped", []),
        ("a status=200\nb status=404\nc status=200\nstopped\n", []),
    ],
)
def test_logs(content, codes, tmp_path):
    assert list(warnings_of(log_of(tmp_path, content))) == codes
    assert warnings_of(log_of(tmp_path, content), {"1"}) == {}


def test_a_logs_group_may_hold_a_word_for_null(tmp_path):
    tool = log_of(tmp_path, "owner=ops\nowner=null\n", [OWNER], r"owner=(?P<owner>\w+)")
    assert warnings_of(tool)["null_words"].startswith("Line 2 has 'null'")


@pytest.mark.parametrize(
    ("content", "column", "inputs", "code"),
    [
        ('id\n"A1\nA2\nA3"\n', None, [], "swallowed_rows"),
        ("id,name\n100,A\n10", None, [], "short_rows"),
        ("id,owner\n1,NULL\n", None, [OWNER], "null_words"),
        ("id;amount;price\n1;12.500;4,95\n", None, [AMOUNT], "two_readings"),
        ("US\nGB\nID\nFR\n", "id", [], "two_readings"),
    ],
)
def test_files_of_ids(content, column, inputs, code):
    source = Source(io.BytesIO(content.encode()), "")
    [warning] = read_ids(source, column, Layout(), list(map(Field.parse, inputs))).warnings
    assert (warning.code, warning.message.startswith("In the list of IDs, ")) == (code, True)


def test_a_sample_shows_the_warnings_and_proposes_null_values(tmp_path):
    rows = "".join(f"{number};12.500;4,95;NULL;NA;NA\n" for number in range(2, 6000))
    content = f"id;amount;price;owner;land;size\n1;950;12,50;ops;DE;3\n{rows}6000;9"
    tool = tool_of("table", [AMOUNT], path=saved(tmp_path, content), id_column="id")
    sample = asyncio.run(reader_of(tool).sample(None))
    said = " ".join(sample.warnings)
    for words in ("Row 6,001 is the last", "values of amount have two readings", "NULL for owner"):
        assert words in said
    proposed = {one.name: one.keys for one in propose_fields(sample.records, flat=True, zone="UTC")}
    assert proposed["owner"] == {"type": "text", "nullable": True, "null_values": ["NULL"]}
    assert proposed["size"] == {"type": "number", "nullable": True, "null_values": ["NA"]}
    assert proposed["land"] == {"type": "text"}
