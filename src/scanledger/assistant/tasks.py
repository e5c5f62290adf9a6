"""Celery's entry points.

Turns have a queue of their own, so that a slow model holds no scan's worker.
"""

from celery import shared_task

from scanledger.assistant import conversations


@shared_task(name="assistant.turn")
def turn() -> None:
    from scanledger.assistant import worker  # Only this queue's workers need to load the SDK.

    worker.take_turn()


@shared_task(name="conversations.sweep")
def sweep() -> None:
    conversations.sweep()
