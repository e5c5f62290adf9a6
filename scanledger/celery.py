"""The Celery app."""

import os

from celery import Celery
from celery.signals import task_postrun
from django.db import close_old_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scanledger.settings")

app = Celery("scanledger")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()


@task_postrun.connect
def return_connection(**_: object) -> None:
    """Back to the pool, which checks it before the next task gets it."""
    close_old_connections()
