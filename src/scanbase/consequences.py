"""What an edit will break, or what depends on something.

A form asks through a signal, since the answer lies in apps that its own may not import.
"""

from typing import Any, NamedTuple

from django.dispatch import Signal

from scanbase.actors import Actor
from scanbase.versioned import Versioned


class Consequence(NamedTuple):
    text: str
    url: str | None = None


# Its sender is the model. A receiver takes `actor`, `stored` and `edited`, and gives consequences.
editing = Signal()


def of_edit(actor: Actor, stored: Versioned, edited: Any) -> list[Consequence]:
    if not stored.differs_from(edited):
        return []
    answers: list[Any] = editing.send(type(stored), actor=actor, stored=stored, edited=edited)
    return [*of_its_file(stored), *(one for _, some in answers for one in some)]


def of_its_file(stored: Versioned) -> list[Consequence]:
    if not stored.applied:
        return []
    return [Consequence(f"It comes from {stored.applied_from}. The next apply will undo this.")]
