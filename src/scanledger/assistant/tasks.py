"""Celery's entry points. Turns have a queue of their own, so that a slow model holds no scan's worker."""

from importlib import import_module

from celery import shared_task

from scanledger.assistant import conversations


@shared_task(name="assistant.turn")
def turn() -> None:
    import_module(
        "scanledger.assistant.worker"
    ).take_turn()  # Only this queue's workers need to load the SDK.


@shared_task(name="conversations.sweep")
def sweep() -> None:
    conversations.sweep()
