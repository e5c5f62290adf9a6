"""Celery's entry point for the daily mail. Its name puts it on the deliveries queue."""

from celery import shared_task

from scanledger.overview import daily_mail


@shared_task(name="followups.daily_mail")
def send_daily_mail() -> None:
    daily_mail.OUTBOX.send_in_background()
