"""Files through the server: staged for slices, uploaded, and as sets of IDs."""

import io
import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import id_sets, runs, tools, uploads
from scans.models import NamedSet, StagedChunk, Upload
from scans.pages.pasted_ids import about_pasted, read_pasted
from scans.work.worker import take_turn
from tests.support.acting import approve, delivered, propose
from tests.support.api import Api
from tests.support.files import AMOUNT, EVERY, saved, tool_of, workbook
from tests.support.mcp_server import CHANGES
from tests.support.pages import fields_of, text_of
from tests.support.peers import listening
from tests.support.scanning import counts, register, scan, start, worked
from tests.support.servers import signed_in

CAP = [{"name": "cap", "type": "number"}]


@pytest.fixture
def folder(processes, site):
    return processes.home.path


def table(**config):
    return tool_of("table", [AMOUNT], id_column="id", **config)


def send(actor, path, content, **more):
    return Api(actor).client.post(
        f"/api/v1{path}", {"file": SimpleUploadedFile("list.csv", content), **more}
    )


@pytest.mark.parametrize("ids", [EVERY, {"range": [0, 9000]}])
def test_a_file_is_parsed_once_for_all_slices(ids, folder, admin, operator):
    content = (
        "id;amount;private\n"
        + "".join(f"{n};{n % 10 + 1}.000;hidden\n" for n in range(9000, 0, -1))
        + "x;0,5;\n"
    )
    tool = table(path=saved(folder, content))
    register(admin, tool)
    expected = scan(tool, ids, "amount > 8000").findings
    run = start(operator, ids, "amount > 8000")
    assert take_turn()
    assert StagedChunk.objects.count() == 5
    saved(folder, "id,amount\n")
    receipt = worked(run)
    assert (receipt.digest, receipt.matched, StagedChunk.objects.count()) == (
        expected.digest,
        1800,
        0,
    )
    assert receipt.notes == expected.notes != []


@pytest.mark.parametrize("ids", [EVERY, {"range": [1, 60]}])
def test_a_slice_of_large_rows_is_cut_to_size(ids, folder, admin, operator):
    rows = "".join(f"{n},{n},{'x' * 600_000}\n" for n in range(1, 61))
    fields = [AMOUNT, {"name": "note", "type": "text"}]
    tool = tool_of("table", fields, id_column="id", path=saved(folder, f"id,amount,note\n{rows}"))
    register(admin, tool)
    rule = "amount > 58 and note != 'y'"
    run = start(operator, ids, rule)
    assert take_turn()
    assert list(run.staged.order_by("start").values_list("start", flat=True)) == [*range(0, 60, 2)]
    assert take_turn()
    assert list(run.slices.values_list("start", "stop")) == [(0, 28)]
    receipt = worked(run)
    assert (receipt.matched, receipt.digest) == (2, scan(tool, ids, rule).findings.digest)


def test_a_run_over_a_file_ends_when_it_is_cancelled_or_the_file_is_gone(folder, admin, operator):
    register(admin, table(path=str(folder / "gone.csv")))
    cancelled = start(operator, 3)
    runs.cancel(operator, cancelled)
    assert (counts(worked(cancelled)), worked(start(operator, 3)).failures_by_code) == (
        (0, 0, 0, 3),
        {"unreachable": 3},
    )
    assert "gone.csv cannot be read" in worked(start(operator, EVERY)).gaps[0]
    with pytest.raises(Refusal, match="SCANLEDGER_FILE_ROOTS"):
        register(admin, table(path=str(folder.parent / "other.csv")) | {"name": "other"})


def test_an_upload_is_scanned_and_looked_at_afresh_before_sending(
    admin, operator, reviewer, action, receiver
):
    def uploaded(content):
        return table(upload=send(admin, "/uploads", content).json()["id"])

    registered = register(admin, uploaded(workbook(S=[["id", "amount"], ["a", 8], ["b", 9]])))
    proposal = propose(operator, worked(start(operator, EVERY)), action)
    tools.edit(admin, registered, Tool.parse(uploaded(b"id,amount\na,8\nb,1\n")))
    assert delivered(approve(reviewer, proposal)) == {"a": "sent", "b": "held"}


@pytest.mark.rewrites_history
def test_an_upload_that_nothing_uses_is_deleted(admin, auditor, monkeypatch):
    used, unused = (uploads.store(admin, "a.csv", io.BytesIO(b"id,amount\n")) for _ in range(2))
    register(admin, table(upload=str(used.pk)))
    Upload.objects.update(uploaded_at=timezone.now() - timedelta(2))
    assert (
        send(auditor, "/uploads", b"x").status_code,
        send(admin, "/uploads", b"x").status_code,
    ) == (403, 201)
    with pytest.raises(Refusal, match="no such upload"):
        register(admin, table(upload=str(unused.pk)) | {"name": "other"})
    monkeypatch.setattr("scans.uploads.MAX_UPLOAD_BYTES", 3)
    assert (
        send(admin, "/uploads", b"four").status_code,
        Upload.objects.filter(pk=used.pk).exists(),
    ) == (413, True)


def test_a_set_is_uploaded_once_and_used_with_any_of_its_columns(source, admin, operator):
    register(admin, source.tool())
    reply = send(
        operator, "/id-sets", b"Name;No;Cap\nA; 8 ;7,5\nB;9;1.000\nAgain;8;7,50\n", column="no"
    )
    assert (reply.status_code, reply.json()["count"], reply.json()["duplicates"]) == (201, 2, 1)
    ids = {"set": reply.json()["id"]}
    capped = worked(start(operator, ids, "amount > input.cap", inputs=CAP))
    assert (counts(capped), counts(worked(start(operator, ids)))) == ((1, 1, 0, 0), (2, 0, 0, 0))
    assert "decimal comma" in capped.notes[0]
    for wrong, cause in (
        ({"name": "name", "type": "text"}, "different inputs"),
        (CAP[0] | {"name": "cup"}, "no input column"),
    ):
        with pytest.raises(Refusal, match=cause):
            start(operator, ids, inputs=[wrong])
    with pytest.raises(Refusal, match="Upload it as an ID set"):
        start(operator, {"file": "ids.csv"})


@pytest.mark.parametrize(
    ("content", "more", "cause"),
    [
        (b"id,cap\n,5\n", {}, "Row 2"),
        (b"", {}, "empty"),
        (b"", {"header_row": "0"}, "empty"),
        (b'{"":1}', {}, "JSON"),
        (b"no\0\n1\n", {}, "NUL"),
        (b"id\n\\ud800", {"encoding": "unicode_escape"}, "encoding"),
        (b"id\n1\n", {"colum": "id"}, "Did you mean column"),
        (b"id\n1\n", {"encoding": "x"}, "encoding"),
    ],
)
def test_a_bad_set_is_refused(content, more, cause, operator):
    reply = send(operator, "/id-sets", content, **more)
    assert (reply.status_code, cause in reply.json()["detail"], NamedSet.objects.count()) == (
        422,
        True,
        0,
    )


@pytest.mark.parametrize(
    ("pasted", "said"),
    [
        ("007\n7\n007", "2 IDs. 1 repeat dropped"),
        ("Account\tCap\nA-1\t5", "1 ID. 0 repeats"),
        ("A-1\t5\nA-2\t6", "2 IDs."),
        ("1, 2, 3", "3 IDs."),
        ("US,GB,ID,FR,DE", "was split into 5 IDs"),
        ("ID,US,GB,FR,DE", "5 IDs."),
        ('"10248,11"', "1 ID."),
        ("US\nGB\nID\nFR\nDE", "5 IDs."),
        ("US\n\nGB\n \nUS\n", "2 blanks dropped"),
        ("ALFKI\nANATR\nBERGS\tvip\nBLAUS", "4 IDs."),
        ("ALFKI\tAl\nANATR\tAna", "2 IDs."),
        ("10248,11\n10248,42", "2 IDs. 0 repeats"),
        ("Account\tCap\nA-1\t5", "with 'Account', was taken as its header"),
        ("", "Choose a file"),
    ],
)
def test_a_paste_is_previewed(pasted, said, operator):
    assert said in text_of(signed_in(operator).post("/new/id-set/", {"pasted": pasted}))


@pytest.mark.parametrize("text", ["US\nGB\n\nID\nFR\nUS\nDE", "US,GB,,ID,FR,US,DE"])
def test_every_way_in_keeps_all_ids_and_counts_what_it_drops(text, operator):
    five = ["US", "GB", "ID", "FR", "DE"]
    client = signed_in(operator)
    form = fields_of(client.post("/new/id-set/", {"pasted": text}))
    assert client.post("/new/id-set/", form | {"name": "Lands", "save": ""}).status_code == 302
    assert send(operator, "/id-sets", text.encode()).status_code == 201
    for named in NamedSet.objects.all():
        assert [entry.item_id for entry in id_sets.every_entry(named.id_set)] == five
        assert named.input_columns == []
        page = text_of(client.get(named.get_absolute_url()))
        assert "1 blank dropped" in page
        assert re.search(r"Repeats dropped\s*1", page)
    assert NamedSet.objects.count() == 2
    assert read_pasted(text, []) == ["US", "GB", "ID", "FR", "US", "DE"]
    assert about_pasted(text, []).endswith("1 blank and 1 repeat dropped from the list of IDs.")
    assert about_pasted("\n".join(five), []) == ""


def test_a_paste_that_ends_with_an_empty_cell_is_not_cut_short(operator):
    page = signed_in(operator).post("/new/id-set/", {"pasted": "id\tcap\n1\t5\n2\t6\n3\t7\n4\t"})
    assert (page.context["preview"]["count"], page.context["preview"]["warnings"]) == (4, [])


def test_the_tool_form_keeps_every_key_of_a_field(admin, source):
    words = ["NULL", "\\N", "", 'a, "b"']
    field = AMOUNT | {"nullable": True, "optional": True, "null_values": words}
    register(admin, source.tool(fields=[field], label=None))
    client = signed_in(admin)
    form = fields_of(client.get("/tools/accounts/edit/"))
    assert form["fields-0-null_values"] == 'NULL, \\N, "", "a, ""b"""'
    assert "It is still version 1" in client.post("/tools/accounts/edit/", form, follow=True).text


def test_only_the_columns_that_were_picked_can_be_inputs(source, admin, operator):
    register(admin, source.tool())
    client = signed_in(operator)
    form = fields_of(client.post("/new/id-set/", {"pasted": "id,Cap,Salary\n8,7,1\n9,10,2"}))
    assert (
        client.post(
            "/new/id-set/", form | {"inputs": ["Cap"], "name": "Caps", "save": ""}
        ).status_code
        == 302
    )
    named = NamedSet.objects.get()
    assert "Caps" in text_of(client.get(named.get_absolute_url())) + text_of(
        client.get("/id-sets/")
    )
    contract = fields_of(client.get(f"/new/contract/?set={named.pk}")) | {
        "name": "Over",
        "rule": "amount > input.cap",
        "rule_view": "text",
    }
    saved_at = client.post("/new/contract/", contract).url
    assert (
        client.post(saved_at + "edit/", fields_of(client.get(saved_at + "edit/")), follow=True)
        .context["version"]
        .number
        == 1
    )
    with pytest.raises(Refusal, match="no input column salary"):
        start(operator, {"set": str(named.pk)}, inputs=[{"name": "salary", "type": "number"}])


def test_an_mcp_tool_is_pinned_when_it_is_registered(admin, operator):
    with listening("tests.support.mcp_server", "{port}") as url:
        tool = tool_of(
            "mcp", [AMOUNT], url=url + "/mcp", tool="get_account", arguments={"number": "{id}"}
        )
        with pytest.raises(Refusal, match="does not only read"):
            register(admin, tool | {"config": tool["config"] | {"tool": "close_account"}})
        registered = register(admin, tool)
        assert counts(worked(start(operator, 10))) == (3, 7, 0, 0)
        for ids in ([CHANGES], 10):
            receipt = worked(start(operator, ids))
            assert (
                receipt.stop_reason,
                receipt.counts.scanned,
                "has changed" in receipt.notes[0],
            ) == (
                "error",
                0,
                True,
            )
        tools.edit(admin, registered, Tool.parse(tool))
        assert counts(worked(runs.retry(operator, receipt.run))) == (3, 7, 0, 0)


def test_repeats_and_a_limit_leave_each_id_with_its_own_rows(folder, admin, operator):
    register(admin, table(path=saved(folder, "id,amount\na,9\nb,1\na,9\nc,9\nd,1\n")))
    receipt = worked(start(operator, EVERY, limits={"max_items": 3}))
    assert list(receipt.items.order_by("position").values_list("outcome", flat=True)) == [
        "failed",
        "not_matched",
        "matched",
        "not_scanned",
    ]
