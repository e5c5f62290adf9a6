"""A form that was opened before a later change."""

from scanbase.actors import Conflict


class Stale(Conflict):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} was changed after you opened this form, so nothing was saved. "
            "The form now shows how things stand. Make your change again."
        )
