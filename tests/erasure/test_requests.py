import pytest
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils import timezone

from approvals import proposals, reviews
from receipts import items
from receipts.models import LedgerEntry
from scanbase.actors import COMMAND, Actor, Conflict
from scanledger.accounts import groups
from scanledger.accounts.users import save_user
from scanledger.erasure import holds, requesting, retention, worker
from scanledger.erasure.models import Erasure
from scanledger.erasure.policy import Policy
from scanloop.errors import Refusal
from scans import runs
from scans.findings import triage
from scans.models import Finding
from scans.pages.finding_lists import with_evidence
from tests.support.acting import approve, delivered, now, propose, strike
from tests.support.api import Api
from tests.support.auditing import as_csv, files_of
from tests.support.erasing import ask, documents, dump, erased_ids, fresh, kept, lines_with, swept
from tests.support.packs import write
from tests.support.pages import text_of
from tests.support.relating import table
from tests.support.scanning import register, start, worked
from tests.support.scheduling import memory
from tests.support.servers import past_the_triggers, person, signed_in
from tests.support.sources import Reply
from tests.support.talking import Agent

WHOLE = {"fields": ["name", "amount"]}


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


def test_a_value_leads_to_the_same_record_in_receipts_that_lack_it(source, scan_now, erase):
    source.replies["2"] = {"name": "Ada Quill", "amount": 2}
    source.replies["4"] = {"name": "Ada Quillon", "amount": 4}
    named = scan_now()
    bare = scan_now(fields=["amount"])
    erase(values=["ada QUILL"])
    assert (erased_ids(named), erased_ids(bare)) == (["2"], ["2"])


def test_a_hold_on_a_receipt_that_lacks_the_value_only_puts_its_erasure_off(
    source, scan_now, admin, erase
):
    source.replies["2"] = {"name": "Ada Quill", "amount": 2}
    named = scan_now()
    bare = scan_now(fields=["amount"])
    hold = holds.place(admin, str(bare.public_id), "Quill against us.")
    erasure = erase(values=["Quill"])
    assert (erased_ids(named), erased_ids(bare)) == (["2"], [])
    assert {kind for kind, _ in kept(erasure)} == {"items", "notes", "ledger_texts"}
    assert LedgerEntry.objects.get(action="hold.placed").detail["reason"] == "Quill against us."

    meanwhile = scan_now(fields=["amount"])
    holds.release(admin, hold)
    swept()
    assert (erased_ids(bare), erased_ids(meanwhile), kept(erasure)) == (["2"], ["2"], set())
    assert lines_with("Quill", dump()) == []


def test_a_record_that_only_mentions_them_is_erased_only_where_it_does(
    admin, operator, processes, erase
):
    rows = "id,boss,pay\nann@example.org,,9\nbob,ann@example.org,8\ncy,bob,7\n"
    register(admin, table(processes.home.path, "accounts", rows, boss="text", pay="number"))
    whole, bare = (
        worked(start(operator, {"query": "all"}, "pay > 8", fields=fields))
        for fields in (["boss", "pay"], ["pay"])
    )
    found = Api(admin).post("/erasures/search", {"values": ["ann@example.org"]}).json()
    lists = [[one["item_id"] for one in found[name]] for name in ("theirs", "mentions")]
    assert lists == [["ann@example.org"], ["bob"]]
    hold = holds.place(admin, str(whole.public_id), "Case 12.")
    erase(values=["ann@example.org"], erase_ids=True)
    holds.release(admin, hold)
    swept()
    assert (erased_ids(whole), erased_ids(bare)) == (["[erased 1]", "bob"], ["[erased 1]"])


def test_evidence_that_quotes_their_related_record_goes_with_its_payload(
    admin, operator, reviewer, action, processes, erase
):
    folder = processes.home.path
    register(admin, table(folder, "accounts", "id,key\n1,a\n2,b\n", key="text"))
    staff = "id,key,pay\n41,a,80123\n42,b,91234\n"
    register(admin, table(folder, "hr", staff, key="text", pay="number"))
    related = {"hr": {"tool": "hr", "on": ["key"], "ids": {"query": "all"}}}
    receipt = worked(start(operator, {"query": "all"}, "any(hr where pay > 5)", related=related))
    proposal = propose(operator, receipt, action, {"why": "{evidence}"})
    reviews.reject(reviewer, proposal, now(proposal).hash, "No.")
    erase(tool="hr", item_ids=["42"])
    everything = dump()
    assert (lines_with("pay = 91234", everything), erased_ids(receipt)) == ([], ["2"])
    assert len(lines_with("pay = 80123", everything)) == 2


def test_an_id_leads_to_texts_with_its_name_unless_another_record_has_that(
    source, scan_now, operator, reviewer, action, erase
):
    source.replies |= {one: {"name": "Sam Smith", "amount": 9} for one in ("7", "8")}
    source.replies["9"] = {"name": "Ada Quill", "amount": 9}
    receipt = scan_now()
    proposal = proposals.propose(operator, receipt, action, "Sam Smith is late.", {"a": "{id}"})
    reviews.reject(reviewer, proposal, now(proposal).hash, "Ada Quill has paid.")
    erase(tool="accounts", item_ids=["8", "9"])
    comments = [one.comment[:9] for one in proposal.history()]
    assert comments == ["Sam Smith", "Erased on"]
    sends = proposal.sends.order_by("position")
    assert [(one.item_id, bool(one.erased_at)) for one in sends] == [
        ("7", False),
        ("8", True),
        ("9", True),
        ("10", False),
    ]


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


def test_a_report_and_the_findings_say_when_a_match_was_erased(source, admin, operator, erase):
    source.replies["2"] = Reply(status=403)
    register(admin, source.tool())
    receipt = worked(runs.start(operator, write(operator, "Large", **WHOLE)))
    client = signed_in(operator)
    assert "Retry 1 unchecked" in text_of(client.get(receipt.get_absolute_url()))
    erase(tool="accounts", item_ids=["9"], end_findings=True)
    today = f"Erased on {timezone.now():%-d %b %Y}"
    report = text_of(client.get(f"{receipt.get_absolute_url()}report/"))
    assert (f"9 {today}" in report, "The values of 1 record" in report) == (True, True)
    assert with_evidence([Finding.objects.get(item_id="9")])[0][1] == today
    assert "Retry 1 unchecked" not in text_of(client.get(receipt.get_absolute_url()))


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


def test_what_was_erased_cannot_be_proposed_and_is_never_taken_for_null(
    receipt, operator, action, erase
):
    erase(tool="accounts", item_ids=["9"])
    receipt = fresh(receipt)
    with pytest.raises(Refusal, match="erased cannot be proposed"):
        propose(operator, receipt, action, item_ids=["9"])
    assert sorted(propose(operator, receipt, action).sends.values_list("item_id", flat=True)) == [
        "10",
        "8",
    ]
    api = Api(operator)
    assert api.get(f"/receipts/{receipt.public_id}/items?where=name is null").json()["items"] == []
    rows = as_csv(signed_in(operator).get(f"{receipt.get_absolute_url()}?items_export=csv"))
    assert [row["item_id"] for row in rows if row["erased_at"]] == ["9"]
    told = Agent(operator)("get_item", receipt_id=str(receipt.public_id), item_id="9")
    assert (told["outcome"], "erased_at" in told) == ("matched", True)


def test_every_page_says_when_a_value_was_erased(receipt, operator, erase):
    erase(tool="accounts", item_ids=["3", "9"])
    client = signed_in(operator)
    today = f"Erased on {timezone.now():%-d %b %Y}"
    address = receipt.get_absolute_url()
    assert text_of(client.get(address)).count(today) >= 4
    for page in (f"{address}items/2/", f"{address}items/8/", "/audit/item/?id=3"):
        said = text_of(client.get(page))
        assert (today in said, "No record ha" in said) == (True, False), page


def test_what_no_erasure_can_change_is_listed_with_the_reason(source, admin, operator, erase):
    source.replies["2"] = {"name": "Ada Quill", "amount": 2}
    register(admin, source.tool())
    worked(start(operator, rule="amount > 7 and name != 'Ada Quill'"))
    [(kind, why)] = kept(erase(values=["Quill"]))
    assert (kind, "a rule or a setting" in why) == ("definition", True)


def test_an_administrator_finds_a_closed_tools_places_and_not_its_values(source, admin, operator):
    groups.add(admin, "finance")
    operator = Actor(save_user(COMMAND, "operator", ["operator"], groups=["finance"]), "page")
    source.replies["2"] = {"name": "Ada Quill", "amount": 4242}
    register(admin, source.tool(groups=["finance"]))
    register(admin, source.tool(name="open"))
    worked(start(operator, name="Closed title", **WHOLE))
    worked(start(operator, 2, tool="open", fields=["name", "amount"]))
    client = signed_in(admin)
    rows = as_csv(client.post("/new/erasure/", {"values": "Quill", "export": "csv"}))
    assert [("limited to groups" in row["where"], "4242" in row["holds"]) for row in rows] == [
        (True, False),
        (False, True),
    ]
    page = text_of(client.post("/new/erasure/", {"values": "Quill"}))
    assert ("2 records, in 2 places" in page, "Closed title" in page) == (True, False)
    assert (
        lines_with("Quill", "".join(LedgerEntry.objects.values_list("body", flat=True)).encode())
        == []
    )


def test_the_ledger_holds_no_id_and_no_words(story):
    bodies = "".join(LedgerEntry.objects.values_list("body", flat=True))
    assert [text for text in ('"item_id"', "Large accounts", "overdue") if text in bodies] == []
    struck = LedgerEntry.objects.get(action="proposal.struck")
    assert struck.detail["item_id"] == "9"
