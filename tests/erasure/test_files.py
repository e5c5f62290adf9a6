"""A person in an uploaded file, or in a list of IDs."""

import gzip
import io
import json

import openpyxl
import pytest

from scanloop.files.opening import Source
from scans import id_sets, named_sets, runs, uploads
from scans.models import SavedContract, Upload
from tests.support.erasing import documents, dump, kept, lines_with
from tests.support.packs import write
from tests.support.relating import fields
from tests.support.scanning import register, start, worked

TABLE = 'id,name\r\n1,"O\r\nther"\r\n2,"Zoë\r\nO\'Quill"\r\n3,"3"" pipe"\r\n'
ROWS = [{"id": "1", "name": "Other"}, {"id": "2", "name": "Zoë O'Quill"}, {"id": "3", "name": "x"}]


def workbook():
    book = openpyxl.Workbook()
    for row in [["id", "name"], *(list(one.values()) for one in ROWS)]:
        book.active.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def table_of(admin, content):
    upload = uploads.store(admin, "staff", io.BytesIO(content))
    config = {"upload": str(upload.pk), "id_column": "id"}
    register(
        admin,
        {"name": "accounts", "kind": "table", "config": config, "fields": fields(name="text")},
    )


def scanned(operator):
    return worked(start(operator, {"query": "all"}, "name = ''"))


BY = {"value": {"values": ["Zoë O'Quill"]}, "ID": {"tool": "accounts", "item_ids": ["2"]}}


@pytest.mark.parametrize("by", BY)
@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.replace(",", ";").encode("cp1252"),
        gzip.compress(TABLE.encode()),
        "".join(json.dumps(row) + "\n" for row in ROWS).encode(),
    ],
    ids=["UTF-8", "with a mark", "UTF-16", "Windows-1252", "gzip", "JSON Lines"],
)
def test_a_text_file_loses_only_their_rows(admin, operator, erase, content, by):
    table_of(admin, content)
    before = [(one["item_id"], one["values"]) for one in documents(scanned(operator))]
    assert kept(erase(**BY[by])) == set()
    receipt = scanned(operator)
    assert [(one["item_id"], one["values"]) for one in documents(receipt)] == [before[0], before[2]]
    assert [one.code for one in receipt.scan_warnings] == ["erased_records"]
    assert lines_with("Quill", dump().replace(b"\0", b"")) == []


@pytest.mark.parametrize("by", BY)
@pytest.mark.parametrize(
    "content", [workbook(), json.dumps(ROWS, indent=1).encode()], ids=["XLSX", "JSON"]
)
def test_any_other_file_goes_whole_and_its_tool_says_so(admin, operator, erase, content, by):
    table_of(admin, content)
    erasure = erase(**BY[by])
    assert "Give accounts a new file" in erasure.tasks.get().note
    assert not Upload.objects.get().parts.exists()
    receipt = scanned(operator)
    assert (receipt.verdict.tone, "Erased on" in " ".join(receipt.notes)) == ("incomplete", True)


def test_a_file_that_cannot_be_searched_is_named(source, scan_now, admin, erase):
    scan_now()
    uploads.store(admin, "broken.gz", io.BytesIO(gzip.compress(b"x" * 500)[:-12]))
    [(kind, why)] = kept(erase(values=["Account 3"]))
    assert (kind, "could not be searched" in why) == ("upload", True)


@pytest.mark.parametrize("columns", [None, ["owner"]], ids=["whole file", "chosen columns"])
@pytest.mark.parametrize("by", BY)
def test_a_list_closes_up_and_its_scans_warn(source, admin, operator, erase, by, columns):
    register(admin, source.tool())
    rows = "".join(
        f"{n},{'Zoë O' + chr(39) + 'Quill' if n == 2 else f'Owner {n}'}\n" for n in range(1, 4002)
    )
    listed = Source(io.BytesIO(f"id,owner\n{rows}".encode()), "")
    named = named_sets.create(operator, "Owners", listed, "id", input_columns=columns)
    options = {"inputs": [{"name": "owner", "type": "text"}], "limits": {"max_items": 3}}
    saved = write(operator, "First", {"set": str(named.pk)}, **options)
    worked(runs.start(operator, saved))

    assert kept(erase(**BY[by])) == set()

    assert lines_with("Quill", dump()) == []
    second = write(operator, "Second", {"set": str(named.pk)}, **options)
    for one in SavedContract.objects.filter(pk__in=[saved.pk, second.pk]):
        ids = [entry.item_id for entry in id_sets.every_entry(one.current.id_set)]
        assert ids == [str(n) for n in range(1, 4002) if n != 2]
        receipt = worked(runs.start(operator, one))
        assert (receipt.requested, [one.code for one in receipt.scan_warnings]) == (
            4000,
            ["erased_records"],
        )
