"""Faults at random points. The seed fixes their order and kinds, and SEED in the environment chooses another."""

import os
import time
from contextlib import contextmanager
from random import Random

import pytest

from scanledger.local import installation
from scans.models import Slice
from tests.faults.chaos import FAULTS, POINTS, Chaos, worker_pairs
from tests.faults.far_side import HostileSource, Receiver
from tests.faults.workload import Workload
from tests.support.servers import eventually, running

LONG_ROUNDS = 20


@pytest.fixture
def random():
    return Random(os.environ.get("SEED", "1"))


@pytest.fixture
def installed(site, web, processes, random):
    @contextmanager
    def installed(*flags):
        with (
            HostileSource() as source,
            Receiver() as receiver,
            running(processes, *worker_pairs(*flags), installation.beat()),
            Chaos(processes, random) as chaos,
        ):
            yield chaos, Workload(source, receiver, processes.home.path)

    return installed


def test_faults_lose_nothing_and_repeat_nothing(installed, random, request):
    stalls = []
    with installed() as (chaos, workload):
        for _ in range(LONG_ROUNDS if request.config.getoption("long") else 1):
            with workload.going() as start_no_more:
                for kind in random.sample(list(FAULTS), len(FAULTS)):
                    time.sleep(random.uniform(0.2, 2))
                    chaos.strike(kind, random.choice([None, *POINTS]))
                start_no_more()
                stalls.append(workload.wait_for_the_end())
                chaos.thaw()
            workload.wait_for_the_end()
            checked = workload.check()
    print(f"\n{chaos.kinds.total()} faults, at {dict(chaos.points)}\n{checked}. Longest wait: {max(stalls):.1f} s")
    assert checked["sends"]


@pytest.mark.long
@pytest.mark.parametrize("point", POINTS)
def test_a_worker_that_stays_frozen_with_its_locks_holds_nothing_up(installed, point):
    with installed() as (chaos, workload):
        with workload.going() as start_no_more:
            eventually(lambda: chaos.strike("freeze a worker", point) or chaos.points[point] or chaos.thaw())
            start_no_more()
            workload.wait_for_the_end()
            chaos.thaw()
        workload.wait_for_the_end()
        assert workload.check()["runs"] > 2


@pytest.mark.long
@pytest.mark.rewrites_history
def test_without_the_lease_check_the_suite_fails(installed, random):
    def disturb(chaos, workload):
        for _ in range(LONG_ROUNDS):
            with workload.going():
                eventually(Slice.objects.filter(run__tool__name="accounts").exclude(lease_until=None).exists)
                time.sleep(random.uniform(0.2, 1))
                chaos.strike("freeze for a while")
                time.sleep(15)
            workload.wait_for_the_end()
            workload.check()

    with (
        installed("--include=tests.faults.without_lease_check") as (chaos, workload),
        pytest.raises(AssertionError, match="A run did not finish"),
    ):
        disturb(chaos, workload)
