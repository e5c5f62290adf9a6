"""Celery's entry points for the daily mail and for jobs. Both are on the deliveries queue."""

from celery import shared_task

from scanbase.background import launching, running
from scanledger.overview import daily_mail


@shared_task(name="followups.daily_mail")
def send_daily_mail() -> None:
    daily_mail.OUTBOX.send_in_background()


@shared_task(name="jobs.launch")
def launch_job() -> None:
    launching.launch_next("scanledger.job_process")


@shared_task(name="jobs.expire")
def expire_jobs() -> None:
    running.delete_expired()
