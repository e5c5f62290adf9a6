"""Celery's entry points. Erasing can be long, so it runs beside the scans and delays no send."""

from celery import shared_task

from scanledger.erasure import worker


@shared_task(name="erasure.work")
def work() -> None:
    worker.take_turn()


@shared_task(name="audit.sweep_erasures")
def sweep() -> None:
    worker.sweep()
