"""The leased job. Its rows here are reviewers' notices, which are the simplest."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now

from approvals.models import Notice
from scanbase.jobs import JobQueue, LeaseLost


@pytest.fixture
def queue(reviewer):
    Notice.objects.create(person=reviewer.person)
    return JobQueue(Notice.objects.all(), timedelta(minutes=1), counts_tries=True)


def claim_on_another_connection(queue):
    def claim():
        try:
            return queue.claim()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(claim).result(timeout=30)


def test_a_job_is_with_one_worker_at_a_time(queue):
    assert queue.claim()
    assert claim_on_another_connection(queue) is None


def test_a_job_is_not_taken_over_in_the_middle_of_a_write(queue):
    lease = queue.claim()
    lease.renew(timedelta(0))
    with lease.writing():
        assert claim_on_another_connection(queue) is None


def test_a_worker_whose_job_was_taken_over_cannot_write(queue):
    frozen = queue.claim()
    Notice.objects.update(due_at=Now())
    successor = queue.claim()
    for write in (frozen.renew, frozen.release, frozen.delete):
        with pytest.raises(LeaseLost):
            write()
    assert successor.job.tries == 2
    successor.delete()
    assert not Notice.objects.exists()


def test_a_lease_outlives_a_write_that_is_rolled_back(queue):
    lease = queue.claim()
    with pytest.raises(ZeroDivisionError), lease.writing(tries=5):
        raise ZeroDivisionError
    lease.renew()
    assert Notice.objects.get().tries == 1


def test_a_released_job_is_no_longer_held(queue):
    lease = queue.claim()
    lease.release()
    with pytest.raises(LeaseLost):
        lease.renew()
    assert queue.claim()
