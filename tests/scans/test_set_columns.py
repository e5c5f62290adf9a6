"""An ID set stores only the columns that were chosen."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from scanloop.errors import Refusal
from scans import named_sets
from scans.models import NamedSet, Upload, UploadPart
from tests.support.api import Api
from tests.support.files import AMOUNT, tool_of, workbook
from tests.support.pages import fields_of
from tests.support.scanning import counts, register, start, worked
from tests.support.servers import signed_in

FORM = "/new/id-set/"
CAP = [{"name": "cap", "type": "number"}]
PAY = [{"name": "pay", "type": "text"}]
TABLE = b"Hidden title\n\nid;Cap;Pay\n8;7,5;hidden-1\n9;10;hidden-2\n"


def stored():
    return b"".join(map(bytes, UploadPart.objects.values_list("content", flat=True)))


def send(actor, content=TABLE, **more):
    given = {"file": SimpleUploadedFile("list.csv", content), **more}
    return Api(actor).client.post("/api/v1/id-sets", given)


def looked_at(client, content, form=None):
    given = (form or {}) | {"upload-file": SimpleUploadedFile("list", content)}
    return fields_of(client.post(FORM, given))


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (TABLE, "Cap"),
        (workbook(Caps=[["id", "Cap", "Pay"], [8, 7.5, "hidden"], [9, 10, "hidden"]]), "Cap"),
        (b'{"id":8,"of":{"cap":7.5,"pay":"hidden"}}\n{"id":9,"of":{"cap":10}}\n', "of.cap"),
    ],
    ids=["CSV", "XLSX", "JSON"],
)
def test_the_form_stores_nothing_of_the_other_columns(content, column, source, admin, operator):
    register(admin, source.tool())
    client = signed_in(operator)
    form = looked_at(client, content)
    assert client.post(FORM, form | {"inputs": [column], "save": ""}).status_code == 302
    named = NamedSet.objects.get()
    assert list(Upload.objects.all()) == [named.upload]
    assert "hidden" not in stored().decode().lower()
    inputs = [CAP[0] | {"path": column}]
    receipt = worked(start(operator, {"set": str(named.pk)}, "amount > input.cap", inputs=inputs))
    assert counts(receipt) == (1, 1, 0, 0)


def test_with_no_input_column_no_file_is_left(operator):
    client = signed_in(operator)
    replaced = looked_at(client, TABLE, looked_at(client, b"id,pay\n1,2\n"))
    assert stored() == TABLE
    assert client.post(FORM, replaced | {"save": ""}).status_code == 302
    assert (NamedSet.objects.get().id_set.count, Upload.objects.count(), stored()) == (2, 0, b"")


def test_a_file_that_a_tool_reads_stays(admin, operator):
    client = signed_in(operator)
    content = b"id,amount\n1,2\n"
    form = looked_at(client, content)
    register(admin, tool_of("table", [AMOUNT], id_column="id", upload=form["upload"]))
    assert client.post(FORM, form | {"save": ""}).status_code == 302
    assert stored() == content


def test_the_api_stores_the_columns_that_it_is_told_to(source, admin, operator):
    register(admin, source.tool())
    made = send(operator, input_columns=["cap", "cap"]).json()
    assert made["input_columns"] == ["cap"]
    assert b"hidden" not in stored().lower()
    ids = {"set": made["id"]}
    assert counts(worked(start(operator, ids, "amount > input.cap", inputs=CAP))) == (1, 1, 0, 0)
    with pytest.raises(Refusal, match="no input column pay"):
        start(operator, ids, inputs=PAY)


def test_the_api_stores_none_or_by_default_all(source, admin, operator):
    register(admin, source.tool())
    assert (send(operator, input_columns="").json()["input_columns"], stored()) == ([], b"")
    made = send(operator).json()
    assert (made["input_columns"], stored()) == (["Cap", "Pay"], TABLE)
    assert start(operator, {"set": made["id"]}, inputs=PAY).id_set.count == 2


def test_columns_that_cannot_be_stored_are_refused(operator, monkeypatch):
    assert "Did you mean Cap" in send(operator, input_columns="Cop").json()["detail"]
    monkeypatch.setattr(named_sets, "MAX_UPLOAD_BYTES", 50)
    assert "Choose fewer columns" in send(operator, input_columns="Cap").json()["detail"]
    assert (NamedSet.objects.count(), Upload.objects.count()) == (0, 0)
