from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import DatabaseError, IntegrityError, connection, transaction

from receipts import ledger
from receipts.models import LedgerEntry, Receipt
from receipts.proofs.chain import followed
from scanbase.actors import COMMAND
from scanloop.contracts.contract import Contract
from scanloop.records.jsondata import decode, encode
from tests.support.auditing import content, files_of
from tests.support.pages import text_of
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import past_the_triggers, signed_in

ADD_ITEM = (
    "INSERT INTO receipts_item "
    "(receipt_id, position, missing, borderline, outcome, item_id, code, values_hash)\n"
    "              SELECT id, 99, false, false, {} FROM receipts_receipt"
)


@pytest.fixture
def run(source, admin, operator):
    register(admin, source.tool())
    return start(operator)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE receipts_receipt SET sealed_at = NULL",
        "DELETE FROM receipts_receipt",
        "UPDATE receipts_item SET item_id = 'other'",
        "DELETE FROM receipts_item WHERE outcome = 'matched'",
        ADD_ITEM.format("'not_scanned', 'new', NULL, NULL"),
        "TRUNCATE receipts_item",
        "UPDATE receipts_chunk SET ids = '[]'",
        "DELETE FROM receipts_chunk",
        "TRUNCATE receipts_chunk",
        "DELETE FROM receipts_idbucket",
        "UPDATE receipts_ledgerentry SET actor = 'other'",
        "DELETE FROM receipts_ledgerentry",
        "TRUNCATE receipts_ledgerentry",
    ],
)
def test_the_database_refuses_to_change_history(run, statement):
    worked(run)
    with pytest.raises(DatabaseError, match="Cannot"), connection.cursor() as cursor:
        cursor.execute(statement)


def test_the_database_refuses_an_error_as_a_non_match_and_counts_that_do_not_add_up(run):
    with (
        pytest.raises(IntegrityError, match="an_error_is_never_a_non_match"),
        connection.cursor() as cursor,
    ):
        cursor.execute(ADD_ITEM.format("'not_matched', 'new', 'timeout', 'hash'"))
    with pytest.raises(IntegrityError, match="every_id_accounted_for"):
        Receipt.objects.update(requested=10, matched=9)


def test_a_receipt_is_seen_only_once_it_is_sealed(run, operator):
    assert not Receipt.objects.visible_to(operator.person).exists()
    assert worked(run) == Receipt.objects.visible_to(operator.person).get()


def test_each_change_leaves_one_entry(run):
    receipt = worked(run)
    entries = list(LedgerEntry.objects.exclude(action="user.saved").order_by("number"))
    assert [(entry.actor, entry.action) for entry in entries] == [
        ("admin", "tool.registered"),
        ("operator", "contract.saved"),
        ("operator", "run.started"),
        (None, "key.created"),
        (None, "receipt.sealed"),
    ]
    assert receipt.digest in entries[-1].body


def test_writers_at_once_keep_one_chain(site):
    def write(number):
        with transaction.atomic():
            ledger.append(COMMAND, "channel.tested", f"channel:{number}")
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(60)))
    assert [
        mark.number
        for mark in followed(entry.line for entry in LedgerEntry.objects.order_by("number"))
    ] == [*range(1, 61)]


@pytest.mark.rewrites_history
def test_a_stored_rule_that_does_not_parse_still_opens_exports_and_seals(
    source, admin, operator, auditor, verify
):
    register(admin, source.tool())
    sealed, open_run = worked(start(operator, summary={"totals": ["amount"]})), start(operator)
    with past_the_triggers() as other:
        other.execute(
            "UPDATE receipts_receipt "
            "SET contract_json = replace(contract_json, 'amount > 7', 'amount >')"
        )
    client, url = signed_in(auditor), sealed.get_absolute_url()
    page = text_of(client.get(url))
    assert "3 of 10 matched" in page
    assert "This rule can no longer be read" in page
    assert "amount 1" in text_of(client.get(url + "items/0/"))
    assert b"values.amount" in content(client.get(url + "?items_export=csv"))
    stopped = worked(open_run)
    assert (stopped.stop_reason, stopped.not_scanned) == ("error", 10)
    assert verify(files_of(auditor, stopped))[0] == 1


def test_a_stored_definition_is_restored_as_it_was_parsed_and_is_not_checked_again():
    written = contract(
        {"range": [1, 2]},
        inputs=[
            {
                "name": "lines",
                "type": "list",
                "fields": [{"name": "due", "type": "date", "format": "%d/%m/%Y"}],
            }
        ],
        summary={"totals": ["amount"]},
        max_data_age_days=0.5,
        examples=[
            {
                "name": "One",
                "record": {"a": Decimal("1.5")},
                "as_of": "2026-03-02T09:00:00Z",
                "expect": "failed",
            }
        ],
        limits={"deadline_seconds": 2.5},
    )
    stored = decode(encode(Contract.parse(written).definition()))
    restored = Contract.restore(stored)
    assert restored == Contract.parse(stored)
    assert encode(restored.definition()) == encode(Contract.parse(stored).definition())
    assert Contract.restore(stored | {"name": "x" * 999, "a_later_key": 1}).name == "x" * 999
