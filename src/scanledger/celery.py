"""The Celery app."""

import asyncio
import ctypes
import gc
import os
import platform
from typing import Any

import uvloop
from celery import Celery, bootsteps
from celery.signals import (
    after_task_publish,
    setup_logging,
    task_postrun,
    worker_process_init,
    worker_process_shutdown,
)
from django.conf import settings
from django.db import close_old_connections
from kombu.transport.virtual import QoS

from scanledger.operations import heartbeats

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scanledger.settings")

_M_MMAP_THRESHOLD = -3  # From malloc.h.

app = Celery("scanledger")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()
# No message is worth putting back, and trying to when Redis has gone would end the worker.
QoS.restore_at_shutdown = False


class Heartbeat(bootsteps.StartStopStep):
    """On the timer of a worker's main process, so it goes on while every task is busy."""

    requires = ("celery.worker.components:Timer",)

    def start(self, parent: Any) -> None:
        for queue in parent.app.amqp.queues.consume_from:
            parent.timer.call_repeatedly(
                heartbeats.EVERY_SECONDS, heartbeats.heartbeat, (settings.REDIS_URL, queue)
            )


app.steps["worker"].add(Heartbeat)


@after_task_publish.connect
def _heartbeat_for_beat(sender: str, **_: object) -> None:
    if sender == "scans.sweep":
        heartbeats.heartbeat(settings.REDIS_URL, "beat")


@setup_logging.connect
def _keep_djangos_logging(**_: object) -> None:
    """With any receiver here, Celery leaves logging as the settings have it."""


@task_postrun.connect
def return_connection(**_: object) -> None:
    """Back to the pool, which checks it before the next task gets it."""
    close_old_connections()


@worker_process_shutdown.connect
def _finish_notices(**_: object) -> None:
    from scanbase import outbox  # It defines a model, and this module loads before Django's apps.

    outbox.shut_down()


@worker_process_init.connect
def _collect_seldom(**_: object) -> None:
    """A scan makes millions of objects and hardly a cycle.

    By default the collector keeps going over all of Django.
    """
    gc.freeze()
    gc.set_threshold(100_000)
    task_postrun.connect(_collect)


def _collect(**_: object) -> None:
    """The collector counts objects and not bytes, and a task's few cycles hold all that it read."""
    gc.collect()


@worker_process_init.connect
def _give_back_large_blocks(**_: object) -> None:
    """Otherwise glibc keeps them for the thread that freed them, and each thread has its own."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**20)


@worker_process_init.connect
def _use_uvloop(**_: object) -> None:
    """Each reply wakes the event loop from the HTTP client's thread.

    This loop does that in half the time.
    """
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
