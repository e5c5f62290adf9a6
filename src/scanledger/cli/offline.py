"""Django with no database, for commands that only need the kinds of action."""

import django
from django.conf import settings


def set_up() -> None:
    if not settings.configured:
        settings.configure()
    django.setup()
