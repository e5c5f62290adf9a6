"""Erasing in the background: crashes, races, and the disk."""

import random
import threading

import pytest
from django.db import OperationalError, connection

from receipts.erasing import items as erasing
from receipts.erasing.steps import Step
from receipts.models import ErasureStep, LedgerEntry
from scanbase.actors import Conflict
from scanledger.audit.bundles.writing import bundle
from scanledger.erasure import holds, worker
from scanledger.erasure.models import Task
from tests.support.acting import propose
from tests.support.auditing import files_of
from tests.support.erasing import WHOLE, erased_ids, fresh, keep_days, swept
from tests.support.relating import table
from tests.support.scanning import register, start, worked


@pytest.fixture
def many(admin, operator, processes):
    """2,500 items in three blocks, of which each hundredth matches."""
    rows = "".join(f"{n},Name {n},{n % 100}\n" for n in range(1, 2501))
    content = f"id,name,amount\n{rows}"
    register(admin, table(processes.home.path, "accounts", content, name="text", amount="number"))
    return worked(start(operator, {"query": "all"}, "amount = 0", **WHOLE))


def test_a_period_that_is_made_longer_in_time_erases_nothing_more(many, admin, monkeypatch):
    monkeypatch.setattr(erasing, "MOST_IN_A_STEP", 1000)
    monkeypatch.setattr(worker, "TURN_SECONDS", 0)
    keep_days(admin, values=0)
    while not ErasureStep.objects.exists():
        worker.take_turn()
    keep_days(admin, values=5)
    swept()
    assert (len(erased_ids(many)), Task.objects.count()) == (1000, 0)
    keep_days(admin, values=0)
    swept()
    assert len(erased_ids(many)) == fresh(many).erased.items == 2475


def test_a_crash_loses_one_batch_and_history_verifies_meanwhile(many, admin, monkeypatch, verify):
    monkeypatch.setattr(erasing, "MOST_IN_A_STEP", 1000)
    record = Step.record

    def dying(step):
        record(step)
        if ErasureStep.objects.count() == 2:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    keep_days(admin, values=0)
    with monkeypatch.context() as patch:
        patch.setattr(Step, "record", dying)
        with pytest.raises(OperationalError):
            swept()
    connection.close()
    assert len(erased_ids(many)) == 1000
    assert verify(files_of(admin, many))[0] == 0
    swept()
    assert len(erased_ids(many)) == 2475
    assert LedgerEntry.objects.filter(action="erasure.applied").count() == 3


def test_it_gives_the_disk_back(admin, operator, processes, monkeypatch):
    monkeypatch.setattr(worker, "_FEWEST_WORTH_A_VACUUM", 1)
    rows = "".join(f"{n},{random.Random(n).randbytes(200).hex()}\n" for n in range(3000))
    register(admin, table(processes.home.path, "accounts", f"id,name\n{rows}", name="text"))
    worked(start(operator, {"query": "all"}, "name = ''"))

    def size():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_total_relation_size('receipts_chunk')")
            return cursor.fetchone()[0]

    before = size()
    keep_days(admin, values=0)
    swept()
    assert size() < before / 5


def test_a_bundle_that_an_erasure_overtakes_is_not_finished(many, admin):
    pieces = bundle(admin, many)
    keep_days(admin, values=0)
    swept()
    with pytest.raises(Conflict, match="Ask for it again"):
        list(pieces)


@pytest.mark.parametrize("claim", ["hold", "proposal"])
def test_what_comes_in_the_middle_of_a_batch_still_stops_it(
    receipt, admin, operator, action, monkeypatch, claim
):
    claims = {
        "hold": lambda: holds.place(admin, str(receipt.public_id), "Just in time."),
        "proposal": lambda: propose(operator, fresh(receipt), action),
    }
    erase = erasing.erase

    def overtaken(part, step):
        erase(part, step)
        monkeypatch.undo()
        other = threading.Thread(target=lambda: (claims[claim](), connection.close()))
        other.start()
        other.join(20)

    monkeypatch.setattr(erasing, "erase", overtaken)
    keep_days(admin, matches=0)
    swept()
    assert erased_ids(receipt) == []
