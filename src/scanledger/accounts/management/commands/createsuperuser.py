"""Django's command, with an entry in the ledger. Its user has no role, so can do nothing yet."""

from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.db import transaction

from receipts import ledger
from scanbase.actors import COMMAND
from scanledger.accounts.models import User


class Command(createsuperuser.Command):
    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        user = User.objects.filter(is_superuser=True).latest("pk")
        detail = {"roles": user.roles, "groups": [], "password_set": user.has_usable_password()}
        ledger.append(COMMAND, "user.saved", user.subject, **detail)
