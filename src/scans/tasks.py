"""Celery's entry points.

They take no arguments: a message only says that there may be work in PostgreSQL.
"""

from celery import shared_task
from celery.signals import worker_init, worker_process_shutdown

from scanbase import stalls
from scans import schedules
from scans.findings import risks
from scans.packs import schedules as pack_schedules
from scans.work import threads, worker


@worker_init.connect
def _limit_stalls(**_: object) -> None:
    stalls.mark_as_worker()


@worker_process_shutdown.connect
def _finish_turns(**_: object) -> None:
    threads.shut_down()


@shared_task(name="scans.work")
def work() -> None:
    threads.run_until_it_waits(worker.take_turn)


@shared_task(name="scans.sweep")
def sweep() -> None:
    worker.sweep()
    schedules.start_due()
    pack_schedules.start_due()
    risks.expire_overdue()
