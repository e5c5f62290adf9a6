"""The Celery app."""

import asyncio
import gc
import os

import uvloop
from celery import Celery
from celery.signals import task_postrun, worker_process_init
from django.db import close_old_connections
from kombu.transport.virtual import QoS

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scanledger.settings")

app = Celery("scanledger")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()
# No message is worth putting back, and trying to when Redis has gone would end the worker.
QoS.restore_at_shutdown = False


@task_postrun.connect
def return_connection(**_: object) -> None:
    """Back to the pool, which checks it before the next task gets it."""
    close_old_connections()


@worker_process_init.connect
def _collect_seldom(**_: object) -> None:
    """A scan makes millions of objects and hardly a cycle. By default the collector keeps going over all of Django."""
    gc.freeze()
    gc.set_threshold(100_000)


@worker_process_init.connect
def _use_uvloop(**_: object) -> None:
    """Each reply wakes the event loop from the HTTP client's thread, and this loop does that in half the time."""
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
