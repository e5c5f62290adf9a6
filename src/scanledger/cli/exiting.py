"""Ending the process with the status that its command gave.

The HTTP client wakes the event loop from a native thread that cannot be joined. On a busy machine
that thread can still be inside its last call to Python when the interpreter is torn down. Python
then kills the thread, and the process aborts as the thread unwinds. So the process ends just before
the teardown: after Python has joined its own threads, and has run every other exit handler.
"""

import atexit
import os
import sys
from collections.abc import Callable
from contextlib import suppress


def flush_output() -> None:
    """Raises OSError if it cannot be written."""
    for stream in (sys.stdout, sys.stderr):
        if stream and not stream.closed:
            stream.flush()


def as_the_whole_process(command: Callable[[], int]) -> int:
    status: int | None = None

    # Handlers run last to first, so this one comes after all that the command registers.
    @atexit.register
    def leave() -> None:
        if status is not None:
            with suppress(OSError):
                flush_output()
            os._exit(status)

    try:
        status = command()
    except SystemExit as asked:
        if isinstance(asked.code, int | None):
            status = asked.code or 0
        raise
    return status
