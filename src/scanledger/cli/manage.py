"""`scanledger manage`."""

from django.core.management import execute_from_command_line

from scanledger.local.installation import joined


def run(arguments: list[str]) -> int:
    with joined(migrate=False, checked=False, may_create=True):
        execute_from_command_line(["scanledger manage", *arguments])
    return 0
