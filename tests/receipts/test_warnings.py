"""A warning, from the worker that raises it to everywhere that a receipt is shown."""

import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from receipts.models import Receipt
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import contracts, runs, tools
from scans.models import SavedContract, Upload
from tests.support.acting import approve, propose
from tests.support.api import Api
from tests.support.auditing import content, files_of
from tests.support.files import AMOUNT, EVERY, tool_of
from tests.support.pages import text_of
from tests.support.scanning import contract, register, start, worked
from tests.support.scheduling import memory
from tests.support.servers import past_the_triggers, signed_in
from tests.support.sources import Reply

GONE = {"name": "gone", "type": "boolean", "optional": True}
SAID = "No record that was read had the field gone"


@pytest.fixture
def saved(source, admin, operator):
    register(admin, source.tool(fields=[GONE], label=None))
    return contracts.create(operator, Contract.parse(contract(rule="coalesce(gone, false)")))


@pytest.fixture
def warned(saved, operator):
    return worked(runs.start(operator, saved))


def codes(receipt):
    return [warning.code for warning in receipt.scan_warnings]


def test_it_shows_on_the_page_and_in_lists_replies_exports_and_bundles(
    warned, operator, auditor, verify
):
    client, api = signed_in(auditor), Api(operator)
    page = text_of(client.get(warned.get_absolute_url()))
    assert "None found in 10 of 10. It has a warning, so the answer may be wrong." in page
    assert SAID in page
    assert "This is normal" not in page
    for listing in ("/", "/runs/", "/audit/", "/audit/ledger/"):
        assert "It has a warning" in text_of(client.get(listing))
    assert [Receipt.objects.with_verdict(tone).count() for tone in ("clean", "incomplete")] == [
        0,
        1,
    ]

    reply = api.get(f"/receipts/{warned.public_id}").json()
    assert (reply["warnings"][0]["code"], reply["next_safe_action"]) == ("no_values", "review")
    export = api.get(f"/receipts/{warned.public_id}/export?outcome=matched&format=jsonl")
    assert "incomplete-scan" in export["Content-Disposition"]
    assert SAID in json.loads(content(export))["scan_result"]

    files = files_of(auditor, warned)
    assert SAID in files["index.html"].decode()
    status, said = verify(files)
    assert (status, "It has a warning" in said, SAID in said) == (0, True, True)


@pytest.mark.rewrites_history
@pytest.mark.parametrize("change", ["warnings = '[]'", "warnings = '[]', format = 1"])
def test_it_cannot_be_taken_off_a_sealed_receipt(warned, auditor, verify, change):
    with past_the_triggers() as other:
        other.execute(f"UPDATE receipts_receipt SET {change}")
    status, said = verify(files_of(auditor, Receipt.objects.get()))
    assert (status, "was signed as" in said) == (1, True)


def test_an_operator_settles_it_once_from_the_receipt_page(warned, saved, operator, reviewer):
    settle, client = f"/runs/{warned.public_id}/expect-warning/", signed_in(operator)
    assert signed_in(reviewer).post(settle, {"code": "no_values"}).status_code == 403
    assert "no such warning" in text_of(client.post(settle, {"code": "hidden_rows"}, follow=True))
    for _ in range(2):
        page = text_of(client.post(settle, {"code": "no_values"}, follow=True))
    assert "The contract now expects this" in page
    assert "It has a warning" in page
    saved = SavedContract.objects.get()
    assert (saved.current.number, saved.current.definition.expected_warnings) == (2, ["no_values"])
    later = worked(runs.start(operator, saved))
    assert (later.verdict.tone, later.warnings, SAID in later.notes[0]) == ("clean", [], True)


def test_a_reviewer_and_an_export_see_a_warning_that_was_expected(
    source, saved, operator, reviewer, action
):
    receipt = worked(start(operator, 3, "coalesce(gone, true)", expected_warnings=["no_values"]))
    page = signed_in(reviewer).get(
        propose(operator, receipt, action, {"id": "{id}"}).get_absolute_url()
    )
    assert SAID in text_of(page)
    assert SAID.encode() in content(Api(operator).get(f"/receipts/{receipt.public_id}/export"))


def test_one_slice_that_saw_the_field_settles_it_for_the_whole_run(source, saved, operator):
    source.replies["2400"] = {"gone": False}
    limits = {"max_items": 2500}
    assert (
        worked(start(operator, 2500, "coalesce(gone, false)", limits=limits)).verdict.tone
        == "clean"
    )


def test_a_retry_is_judged_with_what_the_first_run_saw(source, saved, operator):
    source.replies = {"1": {"gone": False}, "2": (Reply(status=403), {})}
    assert codes(worked(runs.retry(operator, worked(runs.start(operator, saved)).run))) == []
    source.replies = {"3": (Reply(status=403),) * 2 + ({},)}
    first = worked(runs.start(operator, saved))
    retry = worked(runs.retry(operator, first.run))
    assert (codes(first), codes(retry), retry.combined.next_safe_action) == (
        ["no_values"],
        ["no_values"],
        "review",
    )


def test_ids_from_a_receipt_bring_its_warning(warned, source, admin, operator):
    register(admin, source.tool(name="others"))
    ids = {"receipt": str(warned.public_id), "outcomes": ["matched"]}
    [warning] = worked(start(operator, ids, tool="others", allow_empty=True)).scan_warnings
    assert warning.message.startswith(
        f"The receipt that these IDs come from has this warning. {SAID}"
    )


def test_it_resolves_no_finding(source, saved, operator):
    source.replies["3"] = {"gone": True}
    worked(runs.start(operator, saved))
    source.replies.clear()
    worked(runs.start(operator, saved))
    assert memory(saved) == {"3": "new, warned"}


def upload(admin, text):
    reply = Api(admin).client.post(
        "/api/v1/uploads", {"file": SimpleUploadedFile("accounts.csv", text.encode())}
    )
    register(
        admin,
        tool_of("table", [AMOUNT | {"optional": True}], upload=reply.json()["id"], id_column="id"),
    )


def test_a_files_warning_outlasts_a_retry(admin, operator):
    upload(admin, "id,name,amount\n1,A,5\n2,B,6\n3,C")
    first = worked(start(operator, EVERY, "coalesce(amount, 0) > 7", limits={"max_items": 2}))
    assert codes(first) == codes(worked(runs.retry(operator, first.run))) == ["short_rows"]


@pytest.mark.rewrites_history
def test_an_upload_has_an_age_and_the_contract_a_limit_to_it(admin, operator):
    upload(admin, "id,amount\n1,5\n")
    Upload.objects.update(uploaded_at=timezone.now() - timedelta(days=40, hours=1))
    old = worked(start(operator, ["1"]))
    assert [(age.of, age.seconds // 86_400) for age in old.ages] == [("file", 40), ("ids", 0)]
    page = text_of(signed_in(operator).get(old.get_absolute_url()))
    assert (old.verdict.tone, "The tool's file was 40 days old." in page) == ("clean", True)
    assert codes(worked(start(operator, ["1"], max_data_age_days=31))) == ["old_file"]


def test_it_counts_as_incomplete_for_approvals(source, admin, operator, reviewer, action):
    register(admin, source.tool())
    proposal = propose(
        operator, worked(start(operator, rule="amount > 7 or amount != amount")), action
    )
    assert "The rule compares amount with itself" in text_of(
        signed_in(reviewer).get(proposal.get_absolute_url())
    )
    with pytest.raises(Refusal, match="The scan is incomplete"):
        approve(reviewer, proposal)


def retried_with(first, tool, admin, operator):
    tools.edit(admin, first.run.tool, Tool.parse(tool))
    return worked(runs.retry(operator, first.run))


def test_mending_the_tool_does_not_vouch_for_what_was_answered_before(source, admin, operator):
    gone = {"name": "gone", "type": "boolean", "optional": True}
    register(admin, source.tool(fields=[gone | {"path": "typo"}], label=None))
    source.replies = {"1": {"gone": True}, "2": (Reply(status=403), {"gone": False})}
    first = worked(start(operator, 2, "coalesce(gone, false)"))
    retry = retried_with(first, source.tool(fields=[gone], label=None), admin, operator)
    assert codes(retry) == ["no_values", "two_readings"]


@pytest.mark.parametrize("not_found", ["match", "no_match"])
def test_nor_for_records_that_were_missing_at_a_wrong_address(source, admin, operator, not_found):
    register(admin, source.tool({"url": source.url + "/x{id}"}))
    source.replies = {"x1": Reply(status=404), "x2": Reply(status=403)}
    first = worked(start(operator, 2, not_found=not_found))
    assert codes(retried_with(first, source.tool(), admin, operator)) == ["all_missing"]


def test_a_tool_that_had_answered_nothing_is_mended_without_a_trace(source, admin, operator):
    register(admin, source.tool(fields=[AMOUNT | {"path": "amnt"}], label=None))
    first = worked(start(operator, 3))
    retry = retried_with(first, source.tool(fields=[AMOUNT], label=None), admin, operator)
    assert (first.failed, retry.verdict.tone, retry.notes) == (3, "clean", [])


@pytest.mark.parametrize(
    ("config", "field", "expected"),
    [
        ({}, {"decimal_mark": ","}, ["two_readings"]),
        ({"record_path": "account"}, {}, ["two_readings"]),
        ({"headers": {"X-Team": "billing"}}, {}, []),
    ],
)
def test_an_edit_that_could_change_an_earlier_answer_is_a_warning(
    source, admin, operator, config, field, expected
):
    amount = AMOUNT | {"optional": True}
    register(admin, source.tool(fields=[amount], label=None))
    source.replies = {
        "1": {"amount": "1.500"},
        "2": (Reply(status=403), {"account": {"amount": 0}}),
    }
    first = worked(start(operator, 2, "coalesce(amount, 0) > 1000"))
    retry = retried_with(
        first, source.tool(config, fields=[amount | field], label=None), admin, operator
    )
    assert [code for code in codes(retry) if code != "no_values" or not expected] == expected
