"""The process that does one background job. See `scanbase.background.launching`."""

import os
import sys
from importlib import import_module

import django
from django.conf import settings
from django.db import connection

from scanbase import stalls

NICENESS = 10  # Scans, sends and pages get the processor first.


def main(job_id: str, lease: str) -> None:
    django.setup()
    stalls.mark_as_worker()
    import_module(settings.ROOT_URLCONF)  # With the routes comes every kind of work.
    from scanbase.background import running  # It defines models, so it needs Django's apps.

    job = running.JOBS.unfinished.filter(pk=job_id, due_at=lease).first()
    if job:
        if not job.work.makes_changes:  # That takes locks, which must not be held for longer.
            os.nice(NICENESS)
        running.Turn(job, when_lost=lambda: os._exit(0)).take()
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


if __name__ == "__main__":
    main(*sys.argv[1:])
