"""The scheduler's choices: how many slots, how large a slice, and when to yield.

These are functions of numbers and times alone. `claims` and `scanning` gather the facts, and act on
the answers.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

HEARTBEAT_SECONDS = 0.5
# How long a lease may go on starting calls.
TURN_SECONDS = 2.0
# The same, while nothing else waits. Each handover leaves the source idle for a moment.
LONGEST_TURN_SECONDS = 60.0
LISTING_TURN_SECONDS = 9.0

# A process gets the slots that keep it near this many calls a second, so that a wide tool spreads
# over cores.
PROCESS_RATE = 2_000
FEWEST_SLOTS = 32
# A lease that waits on slow calls keeps a thread. A run gets more leases than this only while its
# calls prove prompt.
MAX_WAITING_WORKERS = 2

FEWEST_CALLS_PER_SLOT = 4
SLICE_CALLS = 10_000
SLICE_ITEMS = 50_000
MOST_HELD = 16 * 2**20  # Characters of values that a lease has judged, and not yet stored.


class Timing(Enum):
    START = auto()
    WAIT = auto()
    GIVE_UP = auto()  # The source has asked for a pause that outlasts the run's deadline.


def timing(
    now: datetime, *, deadline: datetime, paused_until: datetime, booked_until: datetime
) -> Timing:
    """Whether a lease that began now could make a call within its turn."""
    if deadline <= now:
        return Timing.WAIT  # The sweeper ends a run that is overdue.
    if paused_until >= deadline:
        return Timing.GIVE_UP
    first_call = max(paused_until, booked_until)
    if first_call > now + timedelta(seconds=TURN_SECONDS):
        return Timing.WAIT
    return Timing.START


@dataclass(frozen=True)
class Load:
    """What a run has under way."""

    scanning: int = 0  # Leases that are still starting calls.
    draining: int = 0  # Leases that only wait for slow calls.
    rate: float | None = None  # Items a second in each slot, as last measured.

    @property
    def is_prompt(self) -> bool:
        return bool(self.rate) and not self.draining


def slots_for_lease(load: Load, *, free: int, most: int, in_order: bool) -> int:
    """How many of the tool's `free` slots a new lease gets. With 0, the run has to wait.

    `most` is what the reader can use in one process. `in_order` is for a contract with a limit on
    matches, whose slices would each read ahead to that limit if they ran side by side.
    """
    if free <= 0:
        return 0
    if load.scanning + load.draining >= MAX_WAITING_WORKERS and not load.is_prompt:
        return 0
    if in_order and load.scanning:
        return 0
    slots = min(free, most)
    if load.rate and not in_order:
        enough_for_a_process = max(FEWEST_SLOTS, round(PROCESS_RATE / load.rate))
        slots = min(slots, enough_for_a_process)
    return slots


def slice_size(
    *, total: int, slots: int, concurrency: int, batch_size: int, rate: float | None = None
) -> int:
    """A slice has the same share of the run's `total` IDs as it has of the tool's slots.

    One for a source that keeps a process busy is small, so that the last ones spread over cores.
    """
    fair_share = math.ceil(total * slots / concurrency)
    smallest = FEWEST_CALLS_PER_SLOT * slots * batch_size
    largest = SLICE_ITEMS
    if rate is not None and rate * slots > PROCESS_RATE:
        largest = min(SLICE_CALLS * batch_size, SLICE_ITEMS)
    return min(max(fair_share, smallest), largest)


def end_of_listing_turn(began: float, restored: float) -> float:
    """When a listing gives way, if another run waits. Taking it up again must stay a small part."""
    return restored + max(LISTING_TURN_SECONDS, 10 * (restored - began))


def is_long_pause(now: float, paused_until: float) -> bool:
    """Whether a listing should free its process, and be taken up when the pause is over."""
    return paused_until > now + TURN_SECONDS


def slots_for_reservation(wanted: int, concurrency: int) -> int:
    """Reads outside a run get up to half of the tool's slots."""
    return max(1, min(wanted, concurrency // 2))


def is_steady(*, slots: int, slots_in_use: int, reads: int) -> bool:
    """Whether every slot got answers over one heartbeat, and one process kept up with them."""
    return slots_in_use == slots and slots <= reads < PROCESS_RATE * HEARTBEAT_SECONDS


class Turn:
    """The time in which a lease may start calls. When it is over, the worker yields."""

    def __init__(self, began: float) -> None:
        self.began = began
        self.until = began + TURN_SECONDS

    def may_extend(self, now: float, *, steady: bool) -> bool:
        """If so, it is extended only when no other work waits."""
        return steady and now < self.until

    def extend(self, now: float) -> None:
        self.until = min(now + TURN_SECONDS, self.began + LONGEST_TURN_SECONDS)

    def must_drain(self, now: float, *, slots_in_use: int) -> bool:
        """Whether slow calls have outlasted the turn, so that the rest of the slice must go."""
        return slots_in_use > 0 and now > self.until + HEARTBEAT_SECONDS
