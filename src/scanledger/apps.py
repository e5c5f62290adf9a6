from django.apps import AppConfig


class SiteConfig(AppConfig):
    """The site itself. It has no models."""

    name = "scanledger"

    def ready(self) -> None:
        # So that every Django process sends tasks to the site's broker. Celery's manual puts this
        # in the package's __init__.py, where `scan` and `verify` would load Django too.
        import scanledger.celery
        import scanledger.erasure.previews
        import scanledger.lifecycle.effects  # noqa: F401  These two connect their receivers.
