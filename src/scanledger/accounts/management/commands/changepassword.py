"""Django's command, with the change made as `scanledger user` makes it."""

from getpass import getuser
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.db import transaction

from receipts import ledger
from scanbase.actors import COMMAND
from scanledger.accounts import users
from scanledger.accounts.models import User


class Command(changepassword.Command):
    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> Any:
        said = super().handle(*args, **options)
        user = User.objects.get(username=options["username"] or getuser())
        ledger.append(COMMAND, "user.password_reset", user.subject)
        users.follow_new_password(COMMAND, user)
        return said
