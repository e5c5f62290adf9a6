"""Runs with related lists: their sides, retries, cancelling, visibility and proofs."""

import json

import pytest
from django.db import DatabaseError

from receipts.models import Receipt
from receipts.results import Results
from scanbase.actors import COMMAND, Actor, Conflict
from scanledger.accounts.users import save_user
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import contracts, impact, previews, runs, tools
from scans.models import Run
from scans.progress import progress_of
from scans.work import policy
from scans.work.worker import take_turn
from tests.support.api import Api
from tests.support.auditing import files_of
from tests.support.files import EVERY
from tests.support.recording import faults
from tests.support.relating import fields, relate, table
from tests.support.scanning import AS_OF, contract, counts, register, start, worked
from tests.support.servers import past_the_triggers
from tests.support.sources import Reply

PAYMENTS = "id,vendor,amount\np1,Account 1,5\np2,Account 2,5\np3,Stranger,7\n"
APPROVED = {
    "approved": {
        "tool": "accounts",
        "ids": {"list": ["1", "2", "4"]},
        "on": [{"ours": "vendor", "theirs": "name"}],
    }
}
TWINS = {"twins": {"on": ["name"]}}


@pytest.fixture
def payments(processes, admin, source):
    tool = table(processes.home.path, "payments", PAYMENTS, vendor="text", amount="number")
    register(admin, tool)
    register(admin, source.tool())
    return tool


def unapproved(**changes):
    given = {"tool": "payments", "related": APPROVED, **changes}
    return Contract.parse(contract(EVERY, given.pop("rule", "not any(approved)"), **given))


def latest(receipt):
    results = Results(receipt)
    return {item.item_id: item.outcome for item in results.fetch(results.select())}


def read_since(source, count):
    return sorted(call.item_id for call in source.calls[count:])


@pytest.mark.parametrize(
    ("rule", "related", "limits"),
    [
        ("not any(approved)", APPROVED, {}),
        ("any(twins)", {"twins": {"on": ["amount"]}}, {"max_items": 2}),
        ("any(twins)", {"twins": {"on": ["amount"]}}, {"max_matches": 1}),
        ("any(own)", {"own": {"tool": "payments", "ids": {"same": True}}}, {}),
    ],
)
def test_the_workers_give_the_receipt_that_the_command_gives(
    payments, source, operator, rule, related, limits
):
    source.replies["2"] = Reply(status=403)
    found = worked(start(operator, EVERY, rule, tool="payments", related=related, limits=limits))
    expected = relate(payments, rule, related, source.tool(), limits=limits).findings
    assert (found.digest, found.related) == (expected.digest, expected.related)
    assert (found.counts, found.stop_reason) == (expected.counts, expected.stop_reason)
    assert (found.notes, found.reads) == (expected.notes, expected.reads)


def test_judging_goes_on_from_slice_to_slice_and_turn_to_turn(
    processes, admin, operator, monkeypatch
):
    rows = "".join(f"{number},{number % 150}\n" for number in range(200))
    tool = table(processes.home.path, "payments", "id,amount\n" + rows, amount="number")
    register(admin, tool)
    related = {"twins": {"on": ["amount"]}}
    run = start(operator, EVERY, "any(twins)", tool="payments", related=related)
    while run.sides.active().exists():
        take_turn()
    monkeypatch.setattr(policy, "SLICE_ITEMS", 70)
    monkeypatch.setattr(policy, "HEARTBEAT_SECONDS", 0.001)
    monkeypatch.setattr(policy, "TURN_SECONDS", 0.02)
    receipt = worked(run)
    assert counts(receipt) == (100, 100, 0, 0)
    assert receipt.digest == relate(tool, "any(twins)", related).findings.digest


def test_a_retry_reads_the_failed_supplier_and_settles_what_waited(
    payments, source, operator, auditor, verify
):
    source.replies["2"] = Reply(status=403)
    first = worked(runs.start(operator, unapproved()))
    assert latest(first) == {"p1": "not_matched", "p2": "failed", "p3": "failed"}

    del source.replies["2"]
    retry = worked(runs.retry(operator, first.run))
    assert latest(retry) == {"p1": "not_matched", "p2": "not_matched", "p3": "matched"}
    assert read_since(source, 3) == ["2"]
    side = retry.related["approved"]
    assert [side[key] for key in ("requested", "read", "failed", "unrelated")] == [3, 3, 0, 1]
    assert verify(files_of(auditor, retry))[0] == 0


def test_retries_find_twins_among_the_items_that_were_answered_before(source, admin, operator):
    register(admin, source.tool())
    source.default = lambda call: {"name": "Same" if call.item_id in "124" else call.item_id}
    source.replies |= dict.fromkeys("45", Reply(status=403))
    first = worked(start(operator, 5, "any(twins)", related=TWINS))
    assert counts(first) == (2, 0, 3, 0)
    del source.replies["4"]
    second = worked(runs.retry(operator, first.run))
    assert counts(second) == (1, 0, 2, 0)
    del source.replies["5"]
    third = worked(runs.retry(operator, second.run))
    assert [item for item, outcome in latest(third).items() if outcome == "matched"] == list("124")
    assert (third.combined.complete, third.related["twins"]["requested"]) == (True, 5)


def test_a_retry_lists_again_a_side_that_had_a_gap(payments, processes, admin, operator):
    empty = table(processes.home.path, "suppliers", "id,vendor\n", vendor="text")
    register(admin, empty)
    related = {"approved": {"tool": "suppliers", "on": ["vendor"]}}
    first = worked(runs.start(operator, unapproved(related=related)))
    assert counts(first) == (0, 0, 3, 0)
    table(processes.home.path, "suppliers", "id,vendor\ns1,Stranger\n")
    retry = worked(runs.retry(operator, first.run))
    assert (counts(retry), retry.related["approved"]["truncated"]) == ((2, 1, 0, 0), False)
    assert not any("listed no IDs" in note for note in retry.notes)


def test_a_retry_is_refused_once_a_side_has_other_types(payments, source, admin, operator):
    source.replies["2"] = Reply(status=403)
    related = {"approved": APPROVED["approved"] | {"fields": ["name", "amount"]}}
    first = worked(runs.start(operator, unapproved(related=related)))
    changed = source.tool(fields=fields(name="text", amount="text"))
    tools.edit(admin, tools.find(admin, "accounts"), Tool.parse(changed))
    with pytest.raises(Conflict, match="types of the fields of accounts"):
        runs.retry(operator, first.run)


@pytest.mark.parametrize("turns", range(7))
def test_a_run_that_is_cancelled_at_any_point_is_never_clean_and_can_be_finished(
    payments, operator, turns
):
    related = APPROVED | {"own": {"tool": "payments", "ids": {"same": True}}}
    written = unapproved(related=related, rule="any(own) and not any(approved)")
    run = runs.start(operator, written)
    for _ in range(turns):
        take_turn()
    runs.cancel(operator, run)
    receipt = worked(run)
    assert (receipt.stop_reason, receipt.counts.scanned) == ("cancelled", 0)
    assert receipt.counts.truncated
    assert not Run.with_sides.active().exists()
    if receipt.requested:
        assert counts(worked(runs.retry(operator, run))) == (1, 2, 0, 0)


def test_sides_are_seen_only_through_their_whole(payments, operator):
    run = runs.start(operator, unapproved())
    take_turn()
    assert list(progress_of(run).sides) == ["this", "approved"]
    receipt = worked(run)
    assert (list(Run.objects.all()), list(Receipt.objects.all())) == ([run], [receipt])
    side = receipt.sides["approved"]
    assert Api(operator).get(f"/receipts/{side.public_id}").status_code == 404
    assert Api(operator).get(f"/runs/{side.public_id}").status_code == 404
    with pytest.raises(DatabaseError, match="sealed"):
        side.rows.all().delete()


def test_it_needs_every_one_of_its_tools(payments, source, admin, operator):
    member = Actor(save_user(COMMAND, "member", ["operator"], groups=["Finance"]), "page")
    tools.edit(admin, tools.find(admin, "accounts"), Tool.parse(source.tool(groups=["Finance"])))
    with pytest.raises(Refusal, match="no tool 'accounts'") as refused:
        runs.start(operator, unapproved())
    assert (refused.value.problems[0].key, source.calls) == ("related.approved.tool", [])

    saved = contracts.create(member, unapproved())
    receipt = worked(runs.start(member, saved))
    for path in (f"/receipts/{receipt.public_id}", f"/runs/{receipt.public_id}"):
        assert (Api(member).get(path).status_code, Api(operator).get(path).status_code) == (
            200,
            404,
        )
    assert Api(operator).post("/runs", {"contract_id": str(saved.pk)}).status_code == 404


def test_a_bad_parameter_starts_nothing(payments, operator):
    written = unapproved(rule="amount > param.limit", related={}, parameters=fields(limit="number"))
    body = {"contract": written.definition(), "parameters": {"limit": "six"}}
    reply = Api(operator).post("/runs", body)
    assert (reply.status_code, Run.objects.count()) == (422, 0)
    assert "The parameter limit is 'six'" in reply.text


def test_a_retry_keeps_the_parameters(source, admin, operator):
    register(admin, source.tool())
    source.replies["9"] = Reply(status=403)
    written = contract(10, "amount > param.limit", parameters=fields(limit="number"))
    first = worked(runs.start(operator, Contract.parse(written), AS_OF, None, {"limit": "8.50"}))
    del source.replies["9"]
    retry = worked(runs.retry(operator, first.run))
    assert (retry.parameters, retry.combined.matched) == ({"limit": "8.5"}, 2)


def test_an_edit_is_replayed_by_its_own_keys(payments, operator):
    saved = contracts.create(operator, unapproved())
    worked(runs.start(operator, saved))
    on = [{"ours": "left(vendor, 0)", "theirs": "left(name, 0)"}]
    edited = unapproved(related={"approved": APPROVED["approved"] | {"on": on}})
    [flip] = impact.of_edit(operator, saved, edited).flips
    assert (flip.item.item_id, flip.after) == ("p3", "not_matched")
    more = unapproved(rule="not any(approved where amount > 1)")
    assert impact.of_edit(operator, saved, more).not_stored == ["approved.amount"]


def test_a_finding_is_resolved_by_the_other_side_and_not_by_an_edit(payments, source, operator):
    saved = contracts.create(operator, unapproved())
    source.replies["2"] = {"name": "Someone else"}
    assert worked(runs.start(operator, saved)).run.changes["new"] == 2
    del source.replies["2"]
    saved = contracts.edit(operator, saved, unapproved(rule="not any(approved) and amount < 6"))
    worked(runs.start(operator, saved))
    states = dict(saved.findings.values_list("item_id", "state"))
    assert states == {"p2": "resolved", "p3": "dropped"}


def test_a_preview_reads_the_other_side(payments, operator):
    tried = previews.preview(operator, unapproved())
    assert [item.outcome for item in tried.items] == ["not_matched", "not_matched", "matched"]
    assert (tried.related["approved"]["read"], tried.trouble) == (3, None)


def without_first_line(data):
    return data.partition(b"\n")[2]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("sides/approved/items.jsonl", without_first_line, "In the side approved: Item 1 of 3"),
        (
            "sides/approved/items.jsonl",
            lambda data: data.replace(b"Account 4", b"Stranger"),
            "In the side approved: Item 3, '4', has values that were changed",
        ),
        ("sides/this/items.jsonl", without_first_line, "In the side this"),
        (
            "sides/approved/tool.json",
            lambda data: data.replace(b"number", b"text"),
            "The tool of its side approved",
        ),
        (
            "receipt.json",
            lambda data: data.replace(b'"unrelated": 1', b'"unrelated": 0'),
            'Its "related"',
        ),
    ],
)
def test_a_change_to_a_side_of_a_bundle_is_named(
    payments, operator, auditor, verify, name, change, words
):
    files = files_of(auditor, worked(runs.start(operator, unapproved())))
    assert verify(files)[0] == 0
    status, said = verify(files | {name: change(files[name])})
    assert status == 1
    assert words in said


@pytest.mark.rewrites_history
@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("DELETE FROM receipts_item WHERE item_id = '4'", "In the side approved"),
        ("UPDATE receipts_join SET unrelated = ''", "Its index of the records in approved"),
        ("DELETE FROM receipts_join", "Its index of the records in approved"),
        (
            "UPDATE receipts_receipt SET gaps = '[\"x\"]' WHERE side_name = 'approved'",
            "Its summary, notes, warnings, gaps or parameters are not as they were signed.",
        ),
    ],
)
def test_the_integrity_check_relates_again(payments, operator, statement, words):
    worked(runs.start(operator, unapproved()))
    with past_the_triggers() as other:
        assert other.execute(statement).rowcount == 1
    [fault] = faults()
    assert words in fault


@pytest.mark.rewrites_history
def test_a_wrong_join_is_not_saved_by_its_signature(
    payments, operator, auditor, verify, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("scanloop.contracts.related.lists.key_hash", lambda key: 0)
        receipt = worked(runs.start(operator, unapproved()))
    files = files_of(auditor, receipt)
    assert json.loads(files["receipt.json"])["matched"] == 3
    assert "is recorded as matched, but the rule gives not matched" in verify(files)[1]


@pytest.mark.parametrize(
    ("renamed", "codes"), [("Account 2", []), ("Stranger", ["changed_answers"])]
)
def test_a_retry_warns_if_what_it_reads_overturns_an_earlier_answer(
    payments, source, operator, renamed, codes
):
    source.replies["2"] = {"name": "Account 2", "amount": "unreadable"}
    first = worked(runs.start(operator, unapproved(rule="any(approved where amount > 1)"), AS_OF))
    assert latest(first) == {"p1": "not_matched", "p2": "failed", "p3": "not_matched"}
    source.replies["2"] = {"name": renamed, "amount": 2}
    second = worked(runs.retry(operator, first.run))
    assert [warning.code for warning in second.scan_warnings] == codes
    assert all("'p3'" in warning.message for warning in second.scan_warnings)


def test_a_retry_that_could_never_read_all_the_other_rows_is_refused(payments, operator):
    twins = {"twins": {"on": ["vendor"]}}
    asked = unapproved(rule="any(twins)", related=twins, limits={"max_items": 2})
    first = worked(runs.start(operator, asked, AS_OF))
    with pytest.raises(Conflict, match="Raise the contract's max_items"):
        runs.retry(operator, first.run)


def test_a_blank_tool_is_refused():
    with pytest.raises(Refusal, match=r"related\.twins\.tool"):
        unapproved(related={"twins": {"tool": "", "on": ["amount"]}})


def test_raising_the_limit_raises_each_side_and_lowers_none(payments, operator):
    narrow = {"approved": APPROVED["approved"] | {"limits": {"max_items": 1}}}
    saved = contracts.create(operator, unapproved(related=narrow))
    raised = contracts.raise_max_items(operator, saved, 10, None).current.definition
    assert (raised.limits.max_items, raised.related["approved"].limits.max_items) == (10_000, 10)


def test_a_twin_that_an_edit_leaves_out_resolves_nothing(payments, operator):
    twins = unapproved(rule="any(twins)", related={"twins": {"on": ["amount"]}})
    saved = contracts.create(operator, twins)
    assert worked(runs.start(operator, saved)).matched == 2
    fewer = Contract.parse(twins.definition() | {"ids": {"list": ["p1", "p3"]}})
    second = worked(runs.start(operator, contracts.edit(operator, saved, fewer, None)))
    assert (second.run.changes["resolved"], second.run.changes["dropped"]) == (0, 1)


def test_partners_that_an_edited_tool_no_longer_finds_resolve_nothing(
    payments, source, admin, operator
):
    saved = contracts.create(operator, unapproved(rule="any(approved)"))
    assert worked(runs.start(operator, saved)).matched == 2
    source.default = lambda call: {"name": "Another"}
    moved = Tool.parse(source.tool({"url": source.url + "/others/{id}"}))
    tools.edit(admin, tools.find(admin, "accounts"), moved)
    second = worked(runs.start(operator, saved))
    assert (second.run.changes["resolved"], second.run.changes["dropped"]) == (0, 2)
