"""A turn runs on a thread of its own, so that one which waits on a source takes no process."""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from django.db import connection

from scanbase.faults import log_unforeseen

MAX_WAITING = 16  # In one process. Past that, the process waits with the newest.
SHUTDOWN_SECONDS = 10
_LOOK_SECONDS = 0.1
_IDLE_SHARE = 0.1  # Of a core.


@dataclass
class _Wishes:
    """What a turn has told the task that started it."""

    in_background: bool = False
    reads_a_source: bool = False


_turns: set[threading.Thread] = set()
_wishes: ContextVar[_Wishes] = ContextVar("wishes")
_stopping = threading.Event()


def run_until_it_waits(turn: Callable[[], object]) -> None:
    """Returns once the turn has ended, or its source leaves the process next to nothing to do."""
    wishes = _Wishes()
    thread = threading.Thread(target=_run, args=[turn, wishes], daemon=True)
    _turns.add(thread)
    thread.start()
    while thread.is_alive():
        before = time.process_time()
        thread.join(_LOOK_SECONDS)
        is_idle = time.process_time() - before < _IDLE_SHARE * _LOOK_SECONDS
        needs_no_task = wishes.in_background or (is_idle and wishes.reads_a_source)
        if needs_no_task and len(_turns) <= MAX_WAITING:
            return


def may_wait_on_a_source() -> None:
    """Until it says so, a turn keeps its process, however idle it is.

    One that waits on PostgreSQL would otherwise let in more like it, to wait for the same lock.
    """
    _wishes.get(_Wishes()).reads_a_source = True


def may_run_long() -> bool:
    """For a turn that would. Its task then returns, so that the process can be told to stop."""
    _wishes.get(_Wishes()).in_background = True
    return not _stopping.is_set()


def _run(turn: Callable[[], object], wishes: _Wishes) -> None:
    _wishes.set(wishes)
    try:
        turn()
    except Exception as error:
        log_unforeseen("turn", error)  # Its lease runs out, and the sweeper takes the run up.
    finally:
        _turns.discard(threading.current_thread())
        connection.close()  # Back to the pool.


def shut_down() -> None:
    """Let the turns under way end, since a lease that is cut off stands still until it runs out."""
    _stopping.set()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for thread in list(_turns):
        thread.join(max(0, deadline - time.monotonic()))
