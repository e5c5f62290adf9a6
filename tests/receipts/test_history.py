from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import DatabaseError, IntegrityError, connection, transaction

from receipts import ledger
from receipts.actors import COMMAND
from receipts.models import LedgerEntry, Receipt
from receipts.proofs.chain import followed
from tests.support.scanning import register, start, worked

ADD_ITEM = """INSERT INTO receipts_item (receipt_id, position, missing, borderline, outcome, item_id, code, values_hash)
              SELECT id, 99, false, false, {} FROM receipts_receipt"""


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
    with pytest.raises(IntegrityError, match="an_error_is_never_a_non_match"), connection.cursor() as cursor:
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
    assert [mark.number for mark in followed(entry.line for entry in LedgerEntry.objects.order_by("number"))] == [
        *range(1, 61)
    ]
