import time
from contextlib import nullcontext
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from scanbase import stalls
from scanbase.faults import DATABASE_LOST
from scanbase.jobs import LeaseLost
from scans import runs
from scans.models import Gate, Run, Slice
from scans.work.claims import claim
from scans.work.leases import LONGEST_SILENCE_SECONDS, MAX_LAPSES, reclaim_expired
from scans.work.scanning import carry_out
from tests.support.scanning import counts, register, start, worked
from tests.support.servers import signed_in


@pytest.fixture
def run(source, admin, operator):
    register(admin, source.tool())
    return start(operator)


def let_leases_run_out():
    Slice.objects.exclude(lease_until=None).update(
        lease_until=timezone.now() - timedelta(seconds=1)
    )
    reclaim_expired()


def test_a_lease_that_has_long_stored_nothing_is_left_to_run_out(run):
    lease = claim(run.pk)
    soon = timezone.now() + timedelta(seconds=1)
    for silence, is_renewed in ((1, True), (LONGEST_SILENCE_SECONDS, False)):
        Slice.objects.update(lease_until=soon)
        lease.committed_at = time.monotonic() - silence
        lease.renew_unless_stuck()
        assert (Slice.objects.get().lease_until > soon) == is_renewed


def test_a_write_from_an_old_attempt_is_refused(run):
    stale = claim(run.pk)
    assert claim(run.pk) is None
    let_leases_run_out()
    fresh = claim(run.pk)
    with pytest.raises(LeaseLost):
        carry_out(stale)
    assert not run.receipt.items.exists()
    carry_out(fresh)
    assert counts(worked(run)) == (3, 7, 0, 0)


def test_ids_that_keep_killing_workers_end_the_run_with_a_receipt(run):
    for _ in range(MAX_LAPSES):
        assert claim(run.pk)
        let_leases_run_out()
    receipt = worked(run)
    assert (receipt.stop_reason, receipt.not_scanned) == ("error", 10)
    assert "8 times in a row, and stored nothing. The cause is not known." in receipt.notes[0]


def test_a_run_that_is_cancelled_in_the_queue_reads_nothing(run, operator, source):
    runs.cancel(operator, run)
    receipt = worked(run)
    assert (receipt.stop_reason, receipt.not_scanned, source.calls) == ("cancelled", 10, [])


def test_a_run_that_no_worker_has_says_so(run, operator):
    def says_so():
        return "No worker has had this run" in signed_in(operator).get(run.get_absolute_url()).text

    lease, long_ago = claim(run.pk), timezone.now() - timedelta(minutes=1)
    Run.objects.update(served_at=long_ago)
    Gate.objects.update(booked_until=long_ago)
    assert not says_so()
    lease.release()
    assert says_so()


def test_a_lease_makes_way_only_for_a_new_run_of_its_own_tool(run, source, admin, operator):
    lease = claim(run.pk)
    register(admin, source.tool(name="other"))
    start(operator, tool="other")
    assert not lease.is_in_the_way()
    start(operator)
    assert lease.is_in_the_way()


def test_work_that_computes_is_not_taken_for_a_stall(site, monkeypatch):
    def pause(around):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '1s'")
            with around:
                time.sleep(1.5)
            return Run.objects.count()

    monkeypatch.setattr(stalls, "STALL_SECONDS", 1)
    assert pause(stalls.staying_awake()) == 0
    with pytest.raises(DATABASE_LOST):
        pause(nullcontext())


@pytest.mark.parametrize("alone", [True, False])
def test_only_a_run_that_is_alone_keeps_its_turn_for_longer(source, admin, operator, alone):
    register(admin, source.tool(limits={"concurrency": 2}))
    source.slow_down(0.1)
    run = start(operator, 70)  # At least 3.5 s, which is between a turn and the longest turn.
    if not alone:
        register(admin, source.tool(name="other"))
        start(operator, tool="other")
    carry_out(claim(run.pk))
    assert (len(source.calls) == 70) == alone
