"""An approved erasure verifies. Anything that only looks like one does not."""

import json

import pytest
from django.db import DatabaseError, connection, transaction

from receipts.erasing import items as erasing
from receipts.erasing.steps import Step
from receipts.proofs.erasures import Authority
from tests.support.auditing import files_of
from tests.support.erasing import fresh
from tests.support.recording import faults
from tests.support.servers import past_the_triggers

pytestmark = pytest.mark.rewrites_history

BLANK = """
    UPDATE receipts_item SET "values" = NULL, values_hash = NULL, label = NULL, detail = NULL,
        source_version = NULL, erased_at = now() WHERE item_id = '8'
"""


def by_hand(receipt, position, authority, *, recorded=True):
    """With the product's own code and key, as one who has broken into the server would."""
    [place] = erasing.places_for(receipt, [position])
    step = Step(place, authority)
    with transaction.atomic():
        erasing.erase(receipt, step)
        if recorded:
            step.record()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (BLANK, "Item 8, '8', was blanked, and no erasure in the ledger covers it"),
        (
            """UPDATE receipts_item SET "values" = NULL, label = NULL WHERE item_id = '8'""",
            "Item 8",
        ),
        ("""UPDATE receipts_chunk SET "values" = '' WHERE outcome = 'not_matched'""", "Item 1"),
        ("UPDATE receipts_item SET outcome = 'not_matched' WHERE item_id = '10'", "Item 10"),
        ("UPDATE receipts_item SET item_id = '11' WHERE item_id = '10'", "not as it was signed"),
        (
            "UPDATE receipts_item SET erased_at = '2020-01-01' WHERE item_id = '10'",
            "as its erasure left",
        ),
        ("UPDATE receipts_item SET item_id = '9' WHERE position = 8", "lost its ID"),
        ("UPDATE receipts_item SET borderline = true WHERE position = 8", "as its erasure left it"),
        (
            """UPDATE receipts_receipt SET notes = '["All is well."]'""",
            "notes, warnings, gaps or parameters",
        ),
        ("UPDATE approvals_decision SET comment = 'Erased on 1 Jan 2026'", "Decision 1"),
        ("UPDATE approvals_send SET payload = '{}' WHERE item_id = '8'", "payloads are not those"),
        ("UPDATE approvals_send SET erased_at = now() WHERE item_id = '8'", "marked as erased"),
        ("UPDATE receipts_entrytext SET detail = '{}'", "The text of ledger entry"),
        ("DELETE FROM receipts_entrytext", "The text of ledger entry"),
    ],
)
def test_a_change_beside_an_erasure_fails_the_check(story, auditor, erase, change, said):
    erase(tool="accounts", item_ids=["10"])
    erase(tool="accounts", item_ids=["9"], erase_ids=True)
    assert faults(auditor) == []
    with past_the_triggers() as owner:
        owner.execute(change)
    assert said in " ".join(faults(auditor))


@pytest.mark.parametrize(
    "change",
    [
        """UPDATE receipts_item SET "values" = '{"amount":"10"}' WHERE item_id = '10'""",
        "UPDATE approvals_send SET payload = '{}' WHERE item_id = '8'",
    ],
)
def test_an_erasure_does_not_cover_up_an_earlier_change(story, auditor, erase, change):
    with past_the_triggers() as owner:
        owner.execute(change)
    assert erase(tool="accounts", item_ids=["10"]).state == "done"
    assert faults(auditor)


@pytest.mark.parametrize(
    ("authority", "said"),
    [
        (Authority("request", "none", "admin", "reviewer"), "No second person approved"),
        (Authority("request", "none", "admin", "admin"), "No second person approved"),
        (Authority("retention", days=30), "before their 30 days had passed"),
        (Authority("contract"), "asks for no such thing"),
    ],
)
def test_a_signed_erasure_still_needs_its_authority(story, auditor, verify, authority, said):
    by_hand(story.receipt, 0, authority)
    assert said in " ".join(faults(auditor))
    status, printed = verify(files_of(auditor, story.receipt))
    assert (status, said in printed) == (1, True)


def test_a_value_that_is_blanked_in_a_bundle_does_not_pass_for_erased(
    story, auditor, erase, verify
):
    erase(tool="accounts", item_ids=["3"])
    files = files_of(auditor, story.receipt)
    lines = list(map(json.loads, files["items.jsonl"].splitlines()))
    lines[3] = lines[2] | {"position": 3, "item_id": "4"}
    files["items.jsonl"] = "".join(
        json.dumps(one, separators=(",", ":")) + "\n" for one in lines
    ).encode()
    status, said = verify(files)
    assert (status, "Item 4, '4', was blanked" in said) == (1, True)


@pytest.mark.parametrize(
    "change",
    [
        BLANK,
        "UPDATE receipts_chunk SET \"values\" = '', seed = ''",
        "UPDATE receipts_receipt SET notes = '[\"x\"]'",
        "UPDATE receipts_entrytext SET detail = '{}'",
        "UPDATE approvals_decision SET comment = 'Erased on 1 Jan 2026'",
        """UPDATE approvals_send SET erased_at = now(), payload = '{"erased":"Erased on 1 Jan"}'""",
        "UPDATE scans_contractversion SET json = '{}'",
    ],
)
def test_the_triggers_allow_no_erasure_outside_a_step(story, change):
    with pytest.raises(DatabaseError, match="Cannot"), connection.cursor() as cursor:
        cursor.execute(change)


@pytest.mark.parametrize(
    "change",
    [
        BLANK.replace("label = NULL", "label = NULL, outcome = 'not_matched'"),
        BLANK.replace("label = NULL", "label = NULL, item_id = 'another'"),
        BLANK.replace("label = NULL", "label = 'another'"),
        "UPDATE receipts_item SET label = 'another'",
        "DELETE FROM receipts_item",
        "UPDATE receipts_chunk SET \"values\" = replace(\"values\", 'Account', 'Other'), seed = ''",
        "UPDATE receipts_chunk SET ids = replace(ids, '4', '5'), seed = ''",
        "UPDATE receipts_receipt SET matched = matched - 1, not_matched = not_matched + 1",
        "UPDATE receipts_receipt SET digest = 'another'",
        "UPDATE approvals_decision SET comment = 'Another'",
        "UPDATE approvals_send SET erased_at = now(), payload = '{}'",
        "UPDATE receipts_ledgerentry SET actor = 'another'",
    ],
)
def test_inside_a_step_they_allow_that_one_change_and_no_other(story, change):
    [place] = erasing.places_for(story.receipt, [0])
    with transaction.atomic():
        Step(place, Authority("retention", days=0)).begin(1, story.receipt)
        with pytest.raises(DatabaseError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(change)
        transaction.set_rollback(True)


def test_a_step_cannot_commit_without_its_entry(story):
    with pytest.raises(DatabaseError, match="without an entry in the ledger"):
        by_hand(story.receipt, 0, Authority("retention", days=0), recorded=False)
    assert fresh(story.receipt).erased.last_at is None
