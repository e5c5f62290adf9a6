"""Asking to erase a person, deciding on it, and what has to wait."""

import pytest
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction

from receipts import items
from receipts.models import LedgerEntry
from scanbase.actors import Actor, Conflict
from scanledger.erasure import requesting, retention, worker
from scanledger.erasure.models import Erasure
from scanledger.erasure.policy import Policy
from scanloop.errors import Refusal
from scans import runs
from scans.findings import triage
from scans.models import Finding
from tests.support.acting import approve, delivered, propose, strike
from tests.support.api import Api
from tests.support.auditing import files_of
from tests.support.erasing import (
    WHOLE,
    ask,
    documents,
    dump,
    erased_ids,
    kept,
    lines_with,
    swept,
)
from tests.support.packs import write
from tests.support.pages import text_of
from tests.support.scanning import register, start, worked
from tests.support.scheduling import memory
from tests.support.servers import past_the_triggers, person, signed_in
from tests.support.sources import Reply


def test_an_erasure_over_rest_needs_a_second_person_and_keeps_the_proof(
    receipt, admin, operator, reviewer, verify
):
    api = Api(admin)
    before = api.get(f"/receipts/{receipt.public_id}").json()
    body = {"tool": "accounts", "item_ids": ["3", 9], "reason": "They asked."}
    assert Api(operator).post("/erasures", body).status_code == 403
    made = api.post("/erasures", body)
    assert (made.status_code, made.json()["state"]) == (201, "pending")
    swept()
    assert erased_ids(receipt) == []

    page = f"/erasures/{made.json()['id']}/"
    assert made.json()["url"].endswith(page)
    assert signed_in(operator).post(page, {"do": "approve"}).status_code == 403
    assert signed_in(admin).post(page, {"do": "approve"}).status_code == 403
    assert "Erasures to review 1" in text_of(signed_in(reviewer).get("/"))
    assert signed_in(reviewer).post(page, {"do": "approve"}).status_code == 302
    swept()

    done = api.get(f"/erasures/{made.json()['id']}").json()
    assert (done["state"], done["decided_by"], done["item_ids"]) == ("done", "reviewer", ["3", "9"])
    assert [(one["kind"], one["size"], one["state"]) for one in done["places"]] == [
        ("items", 2, "erased")
    ]
    listed = api.get(f"/receipts/{receipt.public_id}/items").json()["items"]
    erased = [(one["item_id"], one["outcome"], one["values"]) for one in listed if "erased" in one]
    assert erased == [("3", "not_matched", None), ("9", "matched", None)]
    assert listed[3]["values"] == {"name": "Account 4", "amount": "4"}
    after = api.get(f"/receipts/{receipt.public_id}").json()
    assert after.pop("erased") == 2
    assert after | {"matches": None} == before | {"matches": None}
    status, said = verify(files_of(admin, receipt))
    assert status == 0
    assert "as admin asked and reviewer approved" in said
    assert "Items that could not be replayed: 2." in said


def test_nobody_approves_their_own_even_in_the_database(receipt):
    both = person("both", "admin", "reviewer")
    erasure = ask(both, tool="accounts", item_ids=["3"])
    with pytest.raises(PermissionDenied, match="their own"):
        requesting.approve(both, erasure)
    with pytest.raises(PermissionDenied, match="No token"):
        requesting.approve(Actor(person("reviewer").person, "api", "a token"), erasure)
    with pytest.raises(IntegrityError), transaction.atomic():
        Erasure.objects.update(state="approved", decided_by="both")


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"tool": "accounts", "item_ids": []}, "would touch 0 records"),
        ({"tool": "accounts", "item_ids": ["77"]}, "would touch 0 records"),
        ({"tool": "acounts", "item_ids": ["3"]}, "would touch 0 records. Did you mean accounts"),
        ({"item_ids": list(range(1001))}, "would touch 1,001 records"),
        (
            {"values": ["account"]},
            "would touch 10 records, and the limit for a search by value is 5",
        ),
        ({"values": ["9"]}, "would touch 1 record, and any text with so short a word"),
        ({"values": ["*"]}, "with a letter or a digit"),
        ({"item_ids": ["a\0"]}, "An ID"),
    ],
)
def test_a_bad_or_broad_request_is_refused_with_its_count(receipt, admin, wanted, said):
    retention.set_policy(admin, Policy(most_records=5))
    reply = Api(admin).post("/erasures", wanted | {"reason": "Why not."})
    assert (reply.status_code, said in reply.text) == (422, True), reply.text
    assert not Erasure.objects.exists()


def test_one_that_has_become_too_broad_stops_and_erases_nothing(source, scan_now, admin, reviewer):
    source.replies["1"] = {"name": "Ada Quill", "amount": 1}
    first = scan_now(1)
    retention.set_policy(admin, Policy(most_records=2))
    erasure = ask(admin, values=["Quill"])
    source.default = lambda call: {"name": "Ada Quill", "amount": 2}
    scan_now(5)
    requesting.approve(reviewer, erasure)
    swept()
    erasure.refresh_from_db()
    assert (erasure.state, erasure.sought, erased_ids(first)) == ("stopped", None, [])
    assert "would touch 5 records" in erasure.problem


@pytest.mark.parametrize("ending", ["rejected", "withdrawn", "expired"])
def test_one_that_is_not_approved_forgets_the_name(source, scan_now, admin, reviewer, ending):
    source.replies["1"] = {"name": "Ada Quill", "amount": 1}
    receipt = scan_now()
    erasure = ask(admin, values=["Quill"])
    if ending == "rejected":
        requesting.reject(reviewer, erasure, "It is another person.")
    elif ending == "withdrawn":
        requesting.withdraw(admin, erasure)
    else:
        with past_the_triggers() as owner:
            owner.execute("UPDATE erasure_erasure SET asked_at = now() - interval '31 days'")
        worker.sweep()
    swept()
    erasure.refresh_from_db()
    assert (erasure.state, erasure.sought, erased_ids(receipt)) == (ending, None, [])
    with pytest.raises(Conflict, match="decided meanwhile"):
        requesting.approve(reviewer, erasure)


@pytest.mark.parametrize("first", ["the values", "nothing"])
def test_an_id_can_be_erased_too(
    source, scan_now, operator, reviewer, action, erase, verify, first
):
    source.default = lambda call: {"name": "Someone", "amount": len(call.item_id)}
    theirs = ["a@b.org", "long.address@example.org", "failing@example.org", "late@example.org"]
    source.replies[theirs[2]] = Reply(status=403)
    ids = [*theirs[:3], "other@example.org", "x", theirs[3]]
    receipt = scan_now(ids, limits={"max_items": 5}, summary={"order_by": "amount"})
    proposal = propose(operator, receipt, action)
    strike(reviewer, proposal, theirs[1])
    delivered(approve(reviewer, proposal, gaps_acknowledged=True))
    if first == "the values":
        erase(tool="accounts", item_ids=theirs)
        assert lines_with(theirs[0], dump())

    erasure = erase(tool="accounts", item_ids=theirs, erase_ids=True)

    assert kept(erasure) == set()
    left = [(one["item_id"], one["outcome"]) for one in documents(receipt)]
    assert left == [
        ("[erased 1]", "not_matched"),
        ("[erased 2]", "matched"),
        ("[erased 3]", "failed"),
        ("other@example.org", "matched"),
        ("x", "not_matched"),
        ("[erased 6]", "not_scanned"),
    ]
    everything = dump()
    assert [line for one in theirs for line in lines_with(one, everything)] == []
    assert not any(some.exists() for one in theirs for some in items.holders(one))
    assert items.with_id("x", [receipt.pk])[receipt.pk].values
    assert verify(files_of(operator, receipt))[0] == 0
    with pytest.raises(Conflict, match="has been erased"):
        runs.retry(operator, receipt.run)


def test_an_open_proposal_keeps_its_items_until_it_ends(receipt, proposal, reviewer, erase):
    erasure = erase(tool="accounts", item_ids=["3", "9"])
    assert (erasure.state, erased_ids(receipt)) == ("done", ["3"])
    assert kept(erasure) == {
        ("items", "An open proposal needs it."),
        ("request", "It is still open."),
    }
    assert delivered(approve(reviewer, proposal)) == {"8": "sent", "9": "sent", "10": "sent"}
    swept()
    erasure.refresh_from_db()
    assert (erased_ids(receipt), kept(erasure)) == (["3", "9"], set())
    assert (erasure.sought, erasure.due_at) == (None, None)
    page = text_of(signed_in(reviewer).get(proposal.get_absolute_url()))
    assert ("Account 9" in page, "Account 8" in page, "Erased on" in page) == (False, True, True)


def test_an_open_finding_keeps_its_last_values_until_a_scan_closes_it(
    source, admin, operator, erase
):
    source.replies["9"] = {"name": "Ada Quill", "amount": 9}
    register(admin, source.tool())
    saved = write(operator, "Large", **WHOLE)
    older, newer = (worked(runs.start(operator, saved)) for _ in range(2))
    triage.comment(operator, Finding.objects.filter(item_id="9"), "Rang her.")
    erasure = erase(values=["Quill"])
    assert (erased_ids(older), erased_ids(newer)) == (["9"], [])
    assert {kind for kind, _ in kept(erasure)} == {"items", "findings", "comments"}

    source.replies["9"] = {"name": "Ada Quill", "amount": 0}
    last = worked(runs.start(operator, saved))
    swept()
    assert (erased_ids(newer), erased_ids(last), memory(saved)["9"]) == (["9"], ["9"], "resolved")
    everything = dump()
    assert lines_with("Quill", everything) + lines_with("Rang her", everything) == []


def test_a_request_can_end_the_findings_of_records_that_were_judged_with_theirs(
    source, admin, operator, erase
):
    source.replies |= {one: {"name": "Twin", "amount": 1} for one in ("1", "2")}
    source.replies |= {one: {"name": "Other twin", "amount": 1} for one in ("3", "4")}
    register(admin, source.tool())
    saved = write(operator, "Twins", rule="any(twins)", related={"twins": {"on": ["name"]}})
    worked(runs.start(operator, saved))
    wanted = {"tool": "accounts", "item_ids": ["1"], "end_findings": True}
    found = Api(admin).post("/erasures/search", wanted).json()
    assert found["ending"] == [{"tool": "accounts", "item_id": "2"}]
    assert kept(erase(**wanted)) == set()
    assert memory(saved) == {"1": "dropped", "2": "dropped", "3": "new", "4": "new"}
    with pytest.raises(Refusal, match="erased already"):
        ask(admin, **wanted)


def test_it_waits_for_a_run_that_may_have_read_the_person(source, admin, operator, reviewer):
    register(admin, source.tool())
    worked(start(operator, **WHOLE))
    erasure = ask(admin, tool="accounts", item_ids=["3"])
    run = start(operator, **WHOLE)
    requesting.approve(reviewer, erasure)
    swept()
    erasure.refresh_from_db()
    assert (erasure.state, "waits for runs" in erasure.problem) == ("approved", True)
    receipt = worked(run)
    swept()
    erasure.refresh_from_db()
    assert (erasure.state, erasure.problem, erased_ids(receipt)) == ("done", "", ["3"])


def test_the_ledger_holds_no_id_and_no_words(story):
    bodies = "".join(LedgerEntry.objects.values_list("body", flat=True))
    assert [text for text in ('"item_id"', "Large accounts", "overdue") if text in bodies] == []
    struck = LedgerEntry.objects.get(action="proposal.struck")
    assert struck.detail["item_id"] == "9"
