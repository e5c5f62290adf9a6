"""Each job gets a process of its own, beside the worker that found it.

So it takes no worker from sends or scans, can be ended at any point, and gives its memory back.
"""

import os
import subprocess
import sys
import tempfile
import threading

from scanbase.background import running
from scanbase.background.models import Job

_launched: list[threading.Thread] = []


def launch_next(module: str) -> None:
    """A worker's process has one job at a time. `module` gets the job's ID and its lease."""
    if any(thread.is_alive() for thread in _launched):
        return
    job = running.claim()
    if job:
        _launched[:] = [threading.Thread(target=_wait_for, args=[module, job], daemon=True)]
        _launched[0].start()


def _wait_for(module: str, job: Job) -> None:
    command = [sys.executable, "-P", "-m", module, str(job.pk), job.due_at.isoformat()]
    with tempfile.TemporaryDirectory() as scratch:  # A process that is ended does not tidy up.
        subprocess.run(command, env=os.environ | {"TMPDIR": scratch}, check=False)
