from contextlib import suppress

from django.apps import AppConfig

from scanloop.errors import Refusal
from scanloop.readers import kinds, reader_for


class ScansConfig(AppConfig):
    name = "scans"

    def ready(self) -> None:
        # On the main thread. pyreqwest crashes the process if the thread that imported it ends, as
        # a request's does.
        for kind in kinds():
            with suppress(Refusal):  # Its tools say what is wrong, and the others must still work.
                reader_for(kind)
