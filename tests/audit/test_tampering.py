"""What the database's owner could do, who does not have the secret key."""

import json

import pytest
from django.conf import settings
from django.test import override_settings

from receipts import ledger, signing
from receipts.models import LedgerEntry, Receipt, Signature
from receipts.proofs import envelopes, sha256
from receipts.proofs.receipt import Sealed
from scanbase.actors import COMMAND
from scanledger.audit import checkpoints
from scanledger.audit.models import KeptCheckpoint
from scanloop.records.values import canonical_json
from tests.support.acting import approve, propose
from tests.support.auditing import content, files_of
from tests.support.recording import faults
from tests.support.scanning import AS_OF
from tests.support.servers import past_the_triggers, person, signed_in, unpack_chunks

pytestmark = pytest.mark.rewrites_history

ITEM = "UPDATE receipts_item SET {} WHERE item_id = '{}'"
CHUNK = "UPDATE receipts_chunk SET {}"
FOUR = """values = '{"name":"Account 4","amount":"5"}'"""
ITS_HASH = """values_hash = sha256('{"amount":"5","name":"Account 4"}')"""
RECEIPT = "UPDATE receipts_receipt SET {}"
CHANGES = {
    "a value": (ITEM.format(FOUR, 4), "Item 4, '4', has values that were changed"),
    "a value and its hash": (
        ITEM.format(f"{FOUR}, {ITS_HASH}", 4),
        "Item 4, '4', is not as it was signed",
    ),
    "a match cleared": (
        ITEM.format("outcome = 'not_matched', detail = NULL", 9),
        "Item 9, '9', is recorded as not matched, but the rule gives matched",
    ),
    "a failure cleared": (
        ITEM.format(
            "outcome = 'not_matched', code = NULL, values_hash = sha256('null'), missing = true", 2
        ),
        "Item 2, '2', is recorded as not matched, but the rule gives failed",
    ),
    "a source version": (
        ITEM.format("source_version = 'v2'", 3),
        "Item 3, '3', is not as it was signed",
    ),
    "a read time": (
        ITEM.format("read_at = read_at - interval '1 day'", 5),
        "Item 5, '5', is not as it was signed",
    ),
    "evidence": (ITEM.format("detail = 'amount = 80'", 8), "Item 8, '8', is not as it was signed"),
    "an ID": (ITEM.format("item_id = '99'", 11), "Item 11, '99', is not as it was signed"),
    "an item dropped": (
        "DELETE FROM receipts_item WHERE item_id = '9'",
        "Item 9 of 12, after '8', is missing",
    ),
    "the last dropped": (
        "DELETE FROM receipts_item WHERE item_id = '12'",
        "Item 12 of 12, after '11', is missing",
    ),
    "truncated cleared": (
        "DELETE FROM receipts_item WHERE outcome = 'not_scanned';"
        + RECEIPT.format("not_scanned = 0, requested = 10"),
        '"truncated" is false, but was signed as true',
    ),
    "a value in a chunk": (
        CHUNK.format("""values = replace(values, '"amount":"4"', '"amount":"5"')"""),
        "Item 4, '4', is not as it was signed",
    ),
    "a value in a chunk that would match": (
        CHUNK.format("""values = replace(values, '"amount":"4"', '"amount":"50"')"""),
        "Item 4, '4', is recorded as not matched, but the rule gives matched",
    ),
    "an ID in a chunk": (
        CHUNK.format("""ids = replace(ids, '"5"', '"55"')"""),
        "Item 5, '55', is not as it was signed",
    ),
    "a salt": (CHUNK.format("seed = 'other'"), "Item 1, '1', is not as it was signed"),
    "a chunk dropped": (
        "DELETE FROM receipts_chunk WHERE outcome = 'not_scanned'",
        "Item 11 of 12, after '10', is missing",
    ),
    "the stop reason": (
        RECEIPT.format("stop_reason = 'finished'"),
        '"stop_reason" is "finished", but was signed as',
    ),
    "the gaps": (
        RECEIPT.format("""gaps = '["None."]'"""),
        "Its summary, notes, warnings, gaps or parameters are not as they were signed.",
    ),
    "the summary": (
        RECEIPT.format("summary_json = replace(summary_json, '27', '17')"),
        "Its summary, notes, warnings, gaps or parameters are not as they were signed.",
    ),
    "the rule": (
        RECEIPT.format("contract_json = replace(contract_json, '> 7', '> 7.5')"),
        "Its contract is not",
    ),
    "the rule broken": (
        RECEIPT.format("contract_json = replace(contract_json, '> 7', '>')"),
        "Its contract is not",
    ),
    "the tool": (
        RECEIPT.format("tool_json = replace(tool_json, '/accounts/', '/other/')"),
        "Its tool is not",
    ),
    "the signature dropped": ("DELETE FROM receipts_signature", "Its signature is missing"),
    "the tags": ("UPDATE receipts_signature SET tags = ''", "The tags of its items were changed"),
    "who approved": (
        "UPDATE approvals_decision SET person_id = (SELECT min(id) FROM accounts_user) "
        "WHERE kind = 'approved'",
        "Decision 3 is not the one that ledger entry",
    ),
    "a comment": (
        "UPDATE approvals_decision SET comment = 'No.' WHERE kind = 'approved'",
        "Decision 3 is not the",
    ),
    "an approval dropped": (
        "DELETE FROM approvals_decision WHERE kind = 'approved'",
        "The decision of ledger entry",
    ),
    "a state": (
        "UPDATE approvals_request SET state = 'rejected'",
        "but the ledger gives 'approved'",
    ),
    "a payload": (
        "UPDATE approvals_send SET payload = '{}' WHERE item_id = '8'",
        "payloads are not those that",
    ),
    "a send hidden": (
        "UPDATE approvals_send SET state = 'held' WHERE item_id = '8'",
        "The send to '8' is recorded as",
    ),
    "a send's time": (
        "UPDATE approvals_send SET sent_at = now() WHERE item_id = '8'",
        "Its sends did not end as",
    ),
    "a send's note": (
        "UPDATE approvals_send SET note = 'Fine.' WHERE item_id = '8'",
        "Its sends did not end as",
    ),
    "the approvers needed": (
        "UPDATE approvals_request SET approvers_needed = 2",
        'Its "approvers_needed" is 2, but',
    ),
    "an approval voided": (
        "UPDATE approvals_request SET hash = 'other'",
        """Its "hash" is 'other', but""",
    ),
    "a route": ("UPDATE approvals_request SET route = 'api'", """Its "route" is 'api', but"""),
    "a proposal dropped": (
        "DELETE FROM approvals_request; DELETE FROM approvals_proposal",
        "is missing",
    ),
    "an entry": (
        "UPDATE receipts_ledgerentry SET body = body || ' ' WHERE number = 6",
        "Ledger entry 6 was changed",
    ),
    "an entry and its hash": (
        "UPDATE receipts_ledgerentry SET body = body || ' ', "
        "hash = encode(sha256((body || ' ')::bytea), 'hex') "
        "WHERE number = 6",
        "Ledger entry 6 was changed: entry 7 followed another",
    ),
    "an entry removed": (
        "DELETE FROM receipts_ledgerentry WHERE number = 6",
        "Ledger entry 6 is missing",
    ),
    "entries reordered": (
        "UPDATE receipts_ledgerentry SET number = -number WHERE number IN (6, 7);"
        "UPDATE receipts_ledgerentry SET number = 13 + number WHERE number < 0",
        "Ledger entry 6 is out of place: it was written as entry 7",
    ),
}


def tamper(*statement):
    if "receipts_item" in statement[0]:
        unpack_chunks()
    with past_the_triggers() as owner:
        owner.execute(*statement)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_named_by_the_check_and_by_the_bundle(story, auditor, verify, change):
    statement, named = CHANGES[change]
    tamper(statement)
    assert named in faults(auditor)[0]
    status, said = verify(files_of(auditor, Receipt.objects.get()))
    assert status == 1
    assert named in said


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        (
            "UPDATE receipts_ledgerentry SET actor = 'other' WHERE number = 3",
            "Ledger entry 3 was changed: its columns",
        ),
        ("UPDATE receipts_receipt SET sealed_at = NULL", "sealed, is missing"),
        (
            "UPDATE scans_toolversion SET json = json || ' '",
            "Version 1 of tool accounts is not what ledger entry",
        ),
        ("UPDATE scans_contractversion SET json = json || ' '", "Version 1 of contract"),
        ("UPDATE approvals_send SET item_key = gen_random_uuid()", "is filed under another ID"),
        ("UPDATE approvals_request SET title = 'Other'", "Its title, tool or action was changed"),
        (CHUNK.format("ids = 'not JSON'"), "The items from 1 on were changed, and cannot be read"),
        ("DELETE FROM receipts_idbucket", "The index of its IDs was changed"),
        (
            "UPDATE receipts_idbucket SET entries = set_byte(entries, 10, ascii('x'))",
            "The index of its IDs was changed",
        ),
        (
            "INSERT INTO receipts_item "
            "(receipt_id, position, item_id, outcome, missing, borderline) "
            "SELECT id, 90000, 'far', 'not_scanned', false, false FROM receipts_receipt",
            "It stores 13 items where it sealed 12",
        ),
        ("DELETE FROM scans_run", "Its run is missing"),
        ("DELETE FROM receipts_signingkey", "The signing key of ledger entry"),
        (
            "UPDATE receipts_item SET values = 'not JSON' WHERE item_id = '4'",
            "Item 4, '4', has values or inputs that",
        ),
        (
            "INSERT INTO scans_toolversion "
            "SELECT id + 1, 2, json, created_at, created_by_id, tool_id "
            "FROM scans_toolversion",
            "A version of a tool has no entry",
        ),
    ],
)
def test_the_check_also_covers_what_no_bundle_holds(story, auditor, statement, named):
    tamper(statement)
    assert named in faults(auditor)[0]
    assert signed_in(auditor).get("/audit/ledger/").status_code == 200


def rechain(edit):
    """Edits the entries, and mends every hash after them."""
    previous = None
    for entry in LedgerEntry.objects.order_by("number"):
        body = canonical_json(edit(json.loads(entry.body)) | {"previous": previous}).decode()
        previous = sha256(body)
        tamper(
            "UPDATE receipts_ledgerentry SET body = %s, hash = %s WHERE number = %s",
            [body, previous, entry.number],
        )


def by_command(action):
    return lambda body: body | {"route": "command"} if body["action"] == action else body


def test_a_receipts_signature_covers_the_ledger_before_it(story, auditor, verify):
    rechain(by_command("tool.registered"))
    assert "The ledger was rewritten at or before entry" in faults(auditor)[0]
    assert "The ledger was rewritten" in verify(files_of(auditor, story.receipt))[1]


def test_a_later_receipt_covers_the_decisions_in_an_earlier_bundle(
    live_story, scan_now, auditor, verify
):
    scan_now()
    rechain(by_command("proposal.delivered"))
    assert "it is not what a receipt covers" in verify(files_of(auditor, live_story.receipt))[1]


def test_sends_that_never_went_and_a_proposal_moved_to_a_twin(
    scan_now, operator, reviewer, action, auditor, verify
):
    first, twin = scan_now(as_of=AS_OF), scan_now(as_of=AS_OF)
    approve(reviewer, propose(operator, first, action))
    tamper("UPDATE approvals_send SET state = 'sent'")
    assert "sends (0).\n  A delivery was still under way" in verify(files_of(auditor, first))[1]
    tamper("UPDATE approvals_proposal SET next_turn_at = NULL")
    assert "Its delivery is recorded as finished, but" in faults(auditor)[0]
    tamper("UPDATE approvals_proposal SET receipt_id = %s", [twin.pk])
    assert 'Its "receipt" is' in verify(files_of(auditor, twin))[1]


def test_a_receipt_cannot_be_moved_to_before_the_first_key(receipt, auditor, verify):
    made, sealed = (
        LedgerEntry.objects.get(action=action) for action in ("key.created", "receipt.sealed")
    )
    bodies = {made.number: json.loads(sealed.body), sealed.number: json.loads(made.body)}
    del bodies[made.number]["detail"]["statement_hash"]
    rechain(lambda body: bodies.get(body["number"], body) | {"number": body["number"]})
    for number, body in bodies.items():
        columns = [body["action"], body["subject"], body["at"], number]
        tamper(
            "UPDATE receipts_ledgerentry SET action = %s, subject = %s, at = %s WHERE number = %s",
            columns,
        )
    tamper("DELETE FROM receipts_signature")
    assert "Its signature is missing" in verify(files_of(auditor, receipt))[1]
    rechain(by_command("run.started"))
    assert "it is not what signing key" in verify(files_of(auditor, receipt))[1]


def test_a_receipt_cannot_be_passed_off_as_one_from_before_signing(story, auditor):
    rechain(
        lambda body: (
            body | {"detail": {k: v for k, v in body["detail"].items() if k != "statement_hash"}}
        )
    )
    tamper("DELETE FROM receipts_signature")
    assert "Its signature is missing" in faults(auditor)[0]


def test_a_key_that_was_slipped_in_is_not_trusted(story, auditor, verify):
    trusted = signing.public_keys()
    with override_settings(SECRET_KEY="the owner's own"):
        key = signing.current()
    statement = envelopes.read(Signature.objects.get().envelope, "It").unchecked(Sealed, "It")
    tamper("UPDATE receipts_signature SET envelope = %s", [envelopes.sign(statement, key).text()])
    assert "was not made under this installation's secret key" in faults(auditor)[0]
    assert signing.public_keys() == trusted
    assert "comes from a key that is not known" in verify(files_of(auditor, story.receipt))[1]


def test_a_tail_that_was_cut_off_after_a_checkpoint(story, auditor):
    end = ledger.head().number
    for name in ("first", "second", "third"):
        person(name, "operator")
    kept = checkpoints.make(auditor).envelope.encode()
    assert faults(auditor, kept) == []
    tamper("DELETE FROM receipts_ledgerentry WHERE number > %s", [end])
    assert (
        f"The ledger was cut off: it ends at entry {end + 1}, and the checkpoint of"
        in faults(auditor)[0]
    )

    tamper("DELETE FROM audit_keptcheckpoint")
    assert faults(auditor) == []  # Only a copy that left the server can show it now.
    [fault] = faults(auditor, kept)
    assert (
        fault == f"The ledger was rewritten at or before entry {end + 4}: "
        f"it is not what the checkpoint that you gave covers."
    )


def test_a_kept_checkpoint_shows_a_rewrite_offline_whoever_holds_the_key(story, auditor, verify):
    def offline():
        files = files_of(auditor, story.receipt)
        whole = content(signed_in(auditor).get("/audit/ledger/?list_export=jsonl"))
        return verify(files), verify(files, ledger=whole, checkpoint=kept)

    kept = checkpoints.make(auditor).envelope
    status, said = offline()[1]
    assert (status, "It covers the receipt." in said) == (0, True)
    rechain(by_command("proposal.delivered"))
    number = KeptCheckpoint.objects.get().number
    tamper("DELETE FROM audit_keptcheckpoint")
    alone, with_checkpoint = offline()
    assert (alone[0], with_checkpoint[0]) == (0, 1)
    assert f"rewritten at or before entry {number}" in with_checkpoint[1]


def test_after_the_secret_key_is_lost_runs_are_still_signed_and_old_keys_can_be_confirmed(
    scan_now, auditor, verify
):
    old, kept = scan_now(), signing.public_keys()
    with override_settings(SECRET_KEY=settings.SECRET_KEY + ", replaced"):
        assert scan_now().signer != old.signer
        assert [old.signer in fault for fault in faults(auditor)] == [True]
        assert signing.confirm(COMMAND, [old.signer]) == [old.signer]
        assert faults(auditor) == []
        assert verify(files_of(auditor, old), key=signing.public_keys())[0] == 0
        assert (
            verify(files_of(auditor, old), key=kept)[0] == 1
        )  # The old key never introduced the new one.
