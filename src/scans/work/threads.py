"""A turn runs on a thread of its own, so that one which only waits takes no process."""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar

from django.db import connection

from scanbase.faults import log_unforeseen

MAX_WAITING = 16  # In one process. Past that, the process waits with the newest.
SHUTDOWN_SECONDS = 10
_LOOK_SECONDS = 0.1
_IDLE_SHARE = 0.1  # Of a core.

_turns: set[threading.Thread] = set()
_in_background: ContextVar[threading.Event] = ContextVar("in_background")
_stopping = threading.Event()


def run_until_it_waits(turn: Callable[[], object]) -> None:
    """Returns once the turn has ended, or the process has next to nothing to do."""
    in_background = threading.Event()
    thread = threading.Thread(target=_run, args=[turn, in_background], daemon=True)
    _turns.add(thread)
    thread.start()
    while thread.is_alive():
        before = time.process_time()
        thread.join(_LOOK_SECONDS)
        is_idle = time.process_time() - before < _IDLE_SHARE * _LOOK_SECONDS
        if (is_idle or in_background.is_set()) and len(_turns) <= MAX_WAITING:
            return


def may_run_long() -> bool:
    """For a turn that would. Its task then returns, so that the process can be told to stop."""
    _in_background.get(threading.Event()).set()
    return not _stopping.is_set()


def _run(turn: Callable[[], object], in_background: threading.Event) -> None:
    _in_background.set(in_background)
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
