from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "scanledger.accounts"

    def ready(self) -> None:
        import_module(
            "scanledger.celery"
        )  # So that every Django process sends tasks to the site's broker.
