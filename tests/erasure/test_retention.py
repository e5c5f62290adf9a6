"""What each period erases, and what keeps it longer."""

import io
import re

import pytest

from receipts.models import ErasureStep
from scanbase.actors import Conflict
from scanbase.background import asking
from scanbase.background.models import Job
from scanledger.assistant import conversations
from scanledger.audit.bundles.writing import Bundle
from scanledger.erasure import retention, worker
from scanledger.erasure.policy import Policy
from scanledger.lifecycle import changes
from scanledger.lifecycle.contracts import ManagedContract
from scanledger.lifecycle.endpoints import ManagedTool
from scanloop.contracts.tool import Tool
from scans import runs, tools, uploads
from scans.findings import triage
from scans.models import Finding, IdSet, Upload
from tests.support.acting import approve, delivered, propose
from tests.support.api import Api
from tests.support.auditing import files_of
from tests.support.erasing import (
    NON_MATCHES,
    WHOLE,
    documents,
    dump,
    erased_ids,
    fresh,
    keep_days,
    lines_with,
    swept,
)
from tests.support.jobs import done
from tests.support.model import says
from tests.support.packs import pack_of, run_pack, write
from tests.support.pages import fields_of, text_of
from tests.support.relating import fields, table
from tests.support.scanning import register, start, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply
from tests.support.talking import at_rest, turn_on


def policy(admin, **periods):
    retention.set_policy(admin, Policy.parse(periods))


def test_nothing_is_erased_by_default_or_before_its_time(receipt, admin):
    swept()
    keep_days(admin, values=1, matches=1)
    swept()
    assert (erased_ids(receipt), ErasureStep.objects.count()) == ([], 0)


def test_non_matches_and_matches_each_have_their_period(source, scan_now, admin, verify):
    source.replies["2"] = Reply(status=403)
    receipt = scan_now(summary={"totals": ["amount"], "group_by": "name", "order_by": "amount"})
    keep_days(admin, values=0, matches=30)
    swept()
    assert erased_ids(receipt) == ["1", "3", "4", "5", "6", "7"]
    assert fresh(receipt).findings.summary == receipt.findings.summary
    assert "retention period of 0 days" in verify(files_of(admin, receipt))[1]

    keep_days(admin, values=0, matches=0)
    swept()
    assert len(erased_ids(receipt)) == 10
    assert [one["outcome"] for one in documents(receipt)][:3] == [
        "not_matched",
        "failed",
        "not_matched",
    ]
    assert fresh(receipt).findings.summary["totals"] == {"amount": "27"}
    assert re.findall(rb"Account \d", dump()) == []
    status, said = verify(files_of(admin, receipt))
    assert (status, "could not be replayed: 10." in said) == (0, True)
    assert signed_in(admin).get(receipt.get_absolute_url()).status_code == 200


def test_a_tools_own_period_comes_before_the_installations(source, scan_now, admin, operator):
    register(admin, source.tool(name="longer", keep_days={"values": 9}))
    usual = scan_now()
    longer = worked(start(operator, tool="longer"))
    policy(admin, keep_days={"values": 0})
    swept()
    assert (erased_ids(usual), erased_ids(longer)) == (NON_MATCHES, [])


def test_the_form_says_how_much_it_would_erase_before_it_saves(receipt, admin):
    client = signed_in(admin)
    form = fields_of(client.get("/tools/accounts/edit/")) | {"keep_days.values": "0"}
    asked = client.post("/tools/accounts/edit/", form)
    assert "erase the values of 7 non-matches in 1 receipt, at once" in text_of(asked)
    swept()
    assert erased_ids(receipt) == []
    mark = asked.context["form"].consequences_mark
    assert client.post("/tools/accounts/edit/", form | {"confirmed": mark}).status_code == 302
    swept()
    assert erased_ids(receipt) == NON_MATCHES
    assert fields_of(client.get("/tools/accounts/edit/"))["keep_days.values"] == "0"


def test_the_installations_form_and_route_say_so_too(receipt, admin, operator):
    client = signed_in(admin)
    form = fields_of(client.get("/retention/")) | {"keep_days.matches": "0"}
    assert "the values of 3 matches and failures in 1 receipt" in text_of(
        client.post("/retention/", form)
    )
    body = {"keep_days": {"values": 0}}
    assert Api(operator).send("put", "/retention", body).status_code == 403
    tried = Api(admin).send("put", "/retention?dry_run=true", body).json()
    assert "7 non-matches" in tried["effects"][0]
    assert Api(admin).send("put", "/retention", {"upload_days": -1}).status_code == 422
    swept()
    assert erased_ids(receipt) == []
    Api(admin).send("put", "/retention", body)
    swept()
    assert erased_ids(receipt) == NON_MATCHES


def test_going_back_to_an_old_version_does_not_bring_its_period_back(receipt, admin):
    keep_days(admin, values=0)
    registered = keep_days(admin, values=90)
    assert ManagedTool(admin, registered).as_of_version(2).keep_days.values == 90


@pytest.mark.parametrize("held", ["contract", "pack run", "receipt", "retry"])
def test_a_legal_hold_stops_all_erasure_until_it_is_released(
    source, admin, operator, reviewer, erase, held
):
    source.replies["2"] = Reply(status=403)
    register(admin, source.tool())
    saved = write(operator, "Large", **WHOLE)
    other = worked(start(operator, **WHOLE))
    result = run_pack(operator, pack_of(operator, saved))
    receipt = result.parts[0].receipt
    retry = worked(runs.retry(operator, receipt.run))
    keys = {"contract": saved.pk, "pack run": result.run.pk}
    key = (keys | {"receipt": receipt.public_id, "retry": retry.public_id})[held]
    made = Api(admin).post("/holds", {"on": str(key), "reason": "Case 12."}).json()

    keep_days(admin, values=0)
    erasure = erase(tool="accounts", item_ids=["9"], end_findings=True)
    assert (erased_ids(receipt), len(erased_ids(other))) == ([], 7)
    reasons = set(erasure.tasks.filter(state="waiting").values_list("why_kept", flat=True))
    assert reasons == {f"admin placed a legal hold on the {held.replace('retry', 'receipt')}."}
    assert Finding.objects.get(item_id="9").is_open
    page = text_of(signed_in(operator).get(receipt.get_absolute_url()))
    assert ("admin placed it" in page, "Case 12." in page) == (True, True)

    assert Api(reviewer).post(f"/holds/{made['id']}/release").status_code == 403
    assert Api(admin).post(f"/holds/{made['id']}/release").json()["released_by"] == "admin"
    swept()
    assert erased_ids(receipt) == ["1", "3", "4", "5", "6", "7", "9"]


def test_findings_and_proposals_go_with_their_matches_once_they_end(
    source, admin, operator, reviewer, action
):
    register(admin, source.tool())
    saved = write(operator, "Large", **WHOLE)
    first = worked(runs.start(operator, saved))
    proposal = propose(operator, first, action, {"to": "{values.name}"}, ["8"])
    triage.comment(operator, Finding.objects.filter(item_id="9"), "Rang them.")
    keep_days(admin, values=0, matches=0)
    swept()
    assert erased_ids(first) == NON_MATCHES

    source.replies |= {one: {"name": f"Account {one}", "amount": 0} for one in ("9", "10")}
    second = worked(runs.start(operator, saved))
    swept()
    assert [one["item_id"] for one in documents(first) if one["values"]] == ["8"]
    assert delivered(approve(reviewer, proposal)) == {"8": "sent"}
    swept()
    assert len(erased_ids(first)) == 10
    assert [one["item_id"] for one in documents(second) if one["values"]] == ["8"]
    everything = dump()
    assert [
        text for text in ("Account 9", "Rang them", "overdue") if lines_with(text, everything)
    ] == []
    assert proposal.sends.get().decoded_payload == {}


def test_what_is_made_from_a_match_past_its_period_goes_too(
    source, admin, operator, reviewer, action
):
    register(admin, source.tool())
    saved = write(operator, "Large", **WHOLE)
    receipt = worked(runs.start(operator, saved))
    keep_days(admin, matches=0)
    swept()
    proposal = propose(operator, fresh(receipt), action, {"to": "{values.name}"}, ["8"])
    triage.comment(operator, Finding.objects.filter(item_id="9"), "Rang them.")
    swept()
    assert delivered(approve(reviewer, proposal)) == {"8": "sent"}
    assert lines_with("Rang them", dump())
    changes.archive(ManagedContract(operator, saved))
    swept()
    everything = dump()
    assert lines_with("Account 8", everything) + lines_with("Rang them", everything) == []


def test_a_side_keeps_what_a_match_relates_to_for_as_long_as_matches(
    admin, operator, processes, verify
):
    folder = processes.home.path
    register(admin, table(folder, "accounts", "id,key\n1,a\n2,b\n3,c\n", key="text"))
    register(admin, table(folder, "others", "id,key\nx,b\ny,z\n", key="text"))
    related = {"others": {"tool": "others", "on": ["key"], "ids": {"query": "all"}}}
    receipt = worked(start(operator, {"query": "all"}, "count(others) > 0", related=related))
    policy(admin, keep_days={"values": 0})
    swept()
    sides = receipt.sides
    assert (erased_ids(sides["this"]), erased_ids(sides["others"])) == (["1", "3"], ["y"])
    partners = Api(admin).get(f"/receipts/{receipt.public_id}/related/others/partners?item_id=2")
    assert [one["values"] for one in partners.json()["items"]] == [{"key": "b"}]
    # The match has its values, but nobody can now count its list.
    assert "could not be replayed: 3." in verify(files_of(admin, receipt))[1]

    keep_days(admin, matches=0)
    swept()
    keep_days(admin, "others", matches=0)
    swept()
    assert (erased_ids(sides["this"]), erased_ids(sides["others"])) == (["1", "2", "3"], ["x", "y"])
    assert bytes(receipt.joins.get().index) == b""
    assert verify(files_of(admin, receipt))[0] == 0


def test_lists_and_files_go_once_nothing_in_use_has_them(admin, operator):
    def tool(text):
        upload = uploads.store(admin, "staff.csv", io.BytesIO(f"id,name\nann,{text}\n".encode()))
        config = {"upload": str(upload.pk), "id_column": "id"}
        return {
            "name": "accounts",
            "kind": "table",
            "config": config,
            "fields": fields(name="text"),
        }

    registered = register(admin, tool("Old"))
    saved = write(operator, "Listed", ["ann"], "name = ''")
    worked(runs.start(operator, saved))
    tools.edit(admin, registered, Tool.parse(tool("New")))
    policy(admin, upload_days=0, id_set_days=0)
    swept()
    sizes = Upload.objects.order_by("uploaded_at").values_list("size", flat=True)
    assert (list(sizes), IdSet.objects.get().erased_at) == ([0, 16], None)

    changes.archive(ManagedContract(operator, saved))
    swept()
    assert not IdSet.objects.get().chunks.exists()
    changes.restore(ManagedContract(operator, saved))
    with pytest.raises(Conflict, match=r"Erased on .* Give the contract another"):
        runs.start(operator, type(saved).objects.get())
    assert "Give the contract another" in text_of(signed_in(operator).get(saved.get_absolute_url()))


def test_conversations_and_downloads_have_limits_too(model, receipt, admin, operator):
    turn_on(admin, actions=[])
    model.begin(says({"type": "text", "text": "Nobody."}))
    conversation = at_rest(conversations.start(operator, "Who is Ada Quill?"))
    job = done(asking.start(operator, Bundle(receipt.public_id)))
    policy(admin, conversation_days=0, download_hours=2)
    worker.sweep()
    swept()
    job.refresh_from_db()
    assert (job.expires_at - job.started_at).total_seconds() == 7200
    assert lines_with("Quill", dump()) == []
    client = signed_in(operator)
    assert "were erased on" in text_of(client.get(conversation.get_absolute_url()))
    with pytest.raises(Conflict):
        conversations.go_on(operator, conversation, "And now?")
    keep_days(admin, values=0)
    swept()
    assert not Job.objects.exists()
