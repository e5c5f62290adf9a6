"""Celery's entry points, all on the deliveries queue.

As for scans, a message only says that there may be work.
"""

from celery import shared_task

from approvals import notices
from approvals.delivery import worker


@shared_task(name="approvals.deliver")
def deliver() -> None:
    worker.take_turn()


@shared_task(name="approvals.notify")
def notify() -> None:
    for outbox in notices.OUTBOXES:
        outbox.send_in_background()


@shared_task(name="approvals.sweep")
def sweep() -> None:
    worker.sweep()
