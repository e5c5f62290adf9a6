"""Celery's entry points.

A check can be long, so it runs beside the scans, and never delays a send.
"""

from celery import shared_task

from scanledger.audit import checkpoints, integrity


@shared_task(name="integrity.work")
def work() -> None:
    integrity.take_turn()


@shared_task(name="audit.sweep")
def sweep() -> None:
    integrity.sweep()
    checkpoints.OUTBOX.send_in_background()
