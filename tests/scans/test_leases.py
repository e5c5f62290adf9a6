from datetime import timedelta

import pytest
from django.utils import timezone

from scans import runs
from scans.models import Slice
from scans.work.claims import claim
from scans.work.leases import MAX_LAPSES, LeaseLost, reclaim_expired
from scans.work.scanning import carry_out
from tests.support.scanning import counts, register, start, worked


@pytest.fixture
def run(source, admin, operator):
    register(admin, source.tool())
    return start(operator)


def let_leases_run_out():
    Slice.objects.exclude(lease_until=None).update(lease_until=timezone.now() - timedelta(seconds=1))
    reclaim_expired()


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
    assert "Workers died" in receipt.notes[0]


def test_a_run_that_is_cancelled_in_the_queue_reads_nothing(run, operator, source):
    runs.cancel(operator, run)
    receipt = worked(run)
    assert (receipt.stop_reason, receipt.not_scanned, source.calls) == ("cancelled", 10, [])
