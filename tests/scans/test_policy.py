"""The scheduler's choices. Nothing here needs a database."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scans.work import policy
from scans.work.policy import Load, Timing, Turn

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("deadline", "paused", "booked", "expected"),
    [
        (60, 0, 0, Timing.START),
        (60, 2, 2, Timing.START),
        (60, 3, 0, Timing.WAIT),
        (60, 0, 3, Timing.WAIT),
        (60, 0, 90, Timing.WAIT),
        (60, 60, 0, Timing.GIVE_UP),
        (1, 1, 0, Timing.GIVE_UP),
        (0, 0, 0, Timing.WAIT),
        (0, 60, 0, Timing.WAIT),
    ],
)
def test_a_lease_starts_only_if_it_could_call_within_its_turn(deadline, paused, booked, expected):
    timing = policy.timing(
        NOW,
        deadline=NOW + timedelta(seconds=deadline),
        paused_until=NOW + timedelta(seconds=paused),
        booked_until=NOW + timedelta(seconds=booked),
    )
    assert timing is expected


def slots(load, free=200, most=500, in_order=False):
    return policy.slots_for_lease(load, free=free, most=most, in_order=in_order)


def test_the_first_lease_gets_every_free_slot_that_its_reader_can_use():
    assert slots(Load()) == 200
    assert slots(Load(), most=4) == 4
    assert slots(Load(), free=0) == 0
    assert slots(Load(), free=-3) == 0


def test_a_fast_source_is_spread_over_processes():
    assert slots(Load(rate=20)) == 100
    assert slots(Load(rate=1_000)) == policy.FEWEST_SLOTS
    assert slots(Load(rate=1_000), free=5) == 5


def test_a_run_gets_a_third_worker_only_while_its_calls_are_prompt():
    assert slots(Load(scanning=1))
    assert slots(Load(scanning=2, rate=20))
    assert not slots(Load(scanning=2))
    assert not slots(Load(scanning=2, rate=0))
    assert not slots(Load(scanning=1, draining=1, rate=20))


def test_with_a_limit_on_matches_one_slice_scans_at_a_time():
    assert slots(Load(scanning=1, rate=20), in_order=True) == 0
    assert slots(Load(draining=1, rate=20), in_order=True) == 200


@pytest.mark.parametrize(
    ("total", "rate", "batch_size", "expected"),
    [
        (1_000, None, 1, 250),
        (100, None, 1, 32),
        (10**6, 20, 1, policy.SLICE_ITEMS),
        (10**6, 1_000, 1, policy.SLICE_CALLS),
        (10**6, 1_000, 500, policy.SLICE_ITEMS),
    ],
)
def test_a_slice_is_a_fair_share_within_bounds(total, rate, batch_size, expected):
    size = policy.slice_size(total=total, slots=8, concurrency=32, batch_size=batch_size, rate=rate)
    assert size == expected


@given(st.integers(1, 10**6), st.integers(1, 256), st.integers(1, 5_000))
def test_a_slice_is_never_empty(total, slots, batch_size):
    assert policy.slice_size(total=total, slots=slots, concurrency=256, batch_size=batch_size) > 0


@pytest.mark.parametrize(
    ("wanted", "concurrency", "expected"), [(3, 32, 3), (16, 8, 4), (16, 1, 1), (0, 8, 1)]
)
def test_a_reservation_takes_up_to_half_of_the_slots(wanted, concurrency, expected):
    assert policy.slots_for_reservation(wanted, concurrency) == expected


@pytest.mark.parametrize(
    ("in_use", "reads", "expected"),
    [(8, 8, True), (8, 999, True), (8, 1_000, False), (8, 7, False), (7, 100, False)],
)
def test_steady_means_every_slot_answers_and_the_process_keeps_up(in_use, reads, expected):
    assert policy.is_steady(slots=8, slots_in_use=in_use, reads=reads) is expected


def test_only_a_steady_turn_that_is_not_over_may_be_extended():
    turn = Turn(began=100)
    assert turn.may_extend(101, steady=True)
    assert not turn.may_extend(101, steady=False)
    assert not turn.may_extend(102, steady=True)


def test_a_turn_is_extended_up_to_a_minute():
    turn = Turn(began=100)
    turn.extend(101)
    assert turn.until == 103
    turn.extend(159)
    assert turn.until == 160


def test_a_lease_drains_when_calls_outlast_its_turn_by_a_heartbeat():
    turn = Turn(began=100)
    assert not turn.must_drain(102.5, slots_in_use=1)
    assert turn.must_drain(102.6, slots_in_use=1)
    assert not turn.must_drain(102.6, slots_in_use=0)
