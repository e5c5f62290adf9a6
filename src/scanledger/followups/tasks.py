"""Celery's entry point, on the deliveries queue."""

from celery import shared_task

from scanledger.followups import following, notices, packs


@shared_task(name="followups.sweep")
def sweep() -> None:
    following.follow_up_due()
    packs.follow_up_due()
    notices.OUTBOX.send_in_background()
