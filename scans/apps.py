from django.apps import AppConfig

from scanloop.readers import kinds, reader_for


class ScansConfig(AppConfig):
    name = "scans"

    def ready(self) -> None:
        # On the main thread. pyreqwest crashes the process if the thread that imported it ends, as a request's does.
        for kind in kinds():
            reader_for(kind)
