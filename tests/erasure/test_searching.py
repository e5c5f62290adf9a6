"""What a search for a person finds, and what it leaves alone."""

from approvals import proposals, reviews
from receipts.models import LedgerEntry
from scanbase.actors import COMMAND, Actor
from scanledger.accounts import groups
from scanledger.accounts.users import save_user
from scanledger.erasure import holds
from tests.support.acting import now, propose
from tests.support.api import Api
from tests.support.auditing import as_csv
from tests.support.erasing import WHOLE, dump, erased_ids, kept, lines_with, swept
from tests.support.pages import text_of
from tests.support.relating import table
from tests.support.scanning import register, start, worked
from tests.support.servers import signed_in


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
