from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import islice

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.utils import timezone

from scanbase.actors import Conflict
from scanloop.contracts.contract import Contract
from scanloop.errors import Refusal
from scans import contracts, runs, schedules
from scans.models import Run, Tick
from scans.timetable import times_after
from tests.support.scanning import contract, register, worked
from tests.support.scheduling import due_at, proven, scheduled, tick
from tests.support.servers import person


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("0 7 * * *", "2026-03-07T00:00Z", ["03-07 12:00", "03-08 11:00", "03-09 11:00"]),
        ("30 2 * * *", "2026-03-07T00:00Z", ["03-07 07:30", "03-08 07:00", "03-09 06:30"]),
        ("30 1 * * *", "2026-10-31T00:00Z", ["10-31 05:30", "11-01 05:30", "11-02 06:30"]),
        ("30 1 * * *", "2026-11-01T06:10Z", ["11-02 06:30", "11-03 06:30", "11-04 06:30"]),
        ("0 * * * *", "2026-11-01T04:30Z", ["11-01 05:00", "11-01 06:00", "11-01 07:00"]),
        ("0 0 L * *", "2028-02-01T12:00Z", ["02-29 05:00", "03-31 04:00", "04-30 04:00"]),
    ],
)
def test_times_in_new_york_across_clock_changes(cron, after, times):
    found = islice(times_after(datetime.fromisoformat(after), cron, "America/New_York"), 3)
    assert [f"{moment:%m-%d %H:%M}" for moment in found] == times


@pytest.mark.parametrize("cron", ["", "* * * * * *", "61 * * * *", "0 0 30 2 *", "daily at 7 a m"])
def test_a_bad_expression_is_refused(cron):
    with pytest.raises(Refusal):
        next(times_after(timezone.now(), cron, "UTC"))


@pytest.fixture
def saved(source, admin, operator):
    register(admin, source.tool())
    return scheduled(operator)


def history(saved):
    return [one.missed or "ran" for one in saved.schedule.ticks.order_by("due_at")]


def test_only_a_proven_contract_is_scheduled_or_run(saved, operator, auditor):
    bare = contracts.create(operator, Contract.parse(contract(name="Bare")))
    with pytest.raises(Conflict, match="lacks: a clear match, a clear non-match, a missing field"):
        schedules.set_times(operator, bare, "0 7 * * *", "UTC")
    with pytest.raises(PermissionDenied):
        schedules.pause(auditor, saved)
    moved = contracts.edit(
        operator, saved, saved.current.definition.model_copy(update={"rule": "amount > 8"})
    )
    for _ in range(2):
        assert "exactly on the threshold" in tick(saved).note
    proven(operator, moved)
    assert (tick(saved).run.receipt.matched, history(saved)) == (2, [2, "ran"])


def test_after_downtime_one_run_catches_up(saved):
    first = due_at(saved)
    last = tick(saved, first + timedelta(days=3, hours=5))
    assert (history(saved), last.due_at, due_at(saved)) == (
        [3, "ran"],
        first + timedelta(3),
        first + timedelta(4),
    )
    assert (last.run.receipt.as_of_given, Run.objects.count()) == (False, 1)


def test_a_run_never_overlaps_the_one_before(saved, operator):
    first, going = due_at(saved), runs.start(operator, saved)
    for days in (0, 0.5, 1, 2):
        schedules.start_due(first + timedelta(days))
    assert (history(saved), Run.objects.count()) == ([2], 1)
    worked(going)
    tick(saved, first + timedelta(2.5))
    assert history(saved) == [2, "ran"]


def test_two_sweepers_start_one_run(saved):
    def sweep(now):
        schedules.start_due(now)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sweep, [due_at(saved)] * 4))
    assert (Tick.objects.count(), Run.objects.count()) == (1, 1)


def test_a_pause_misses_nothing_and_an_owner_must_still_be_an_operator(saved, operator):
    first = due_at(saved)
    schedules.pause(operator, saved)
    schedules.start_due(first + timedelta(9))
    schedules.resume(operator, saved)
    assert (history(saved), due_at(saved)) == ([], first)
    person("operator", "auditor")
    assert "may no longer run it" in tick(saved).note
