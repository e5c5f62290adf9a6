"""The Celery app."""

import gc
import os

from celery import Celery
from celery.signals import task_postrun, worker_process_init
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


@worker_process_init.connect
def _collect_seldom(**_: object) -> None:
    """A scan makes millions of objects and hardly a cycle. By default the collector keeps going over all of Django."""
    gc.freeze()
    gc.set_threshold(100_000)
