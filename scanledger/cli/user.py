"""`scanledger user`."""

import sys
from getpass import getpass
from importlib import import_module

from receipts.actors import COMMAND
from scanledger.local.installation import joined


def run(name: str, roles: list[str], groups: list[str] | None, email: str | None, password_stdin: bool) -> int:
    password = None
    if password_stdin:
        password = getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    with joined(migrate=True):
        user = import_module("scanledger.accounts.users").save_user(COMMAND, name, roles, password, email, groups)
        joined_groups = sorted(user.groups.values_list("name", flat=True))
    print(f"{user.username} has these roles: {', '.join(user.roles)}.")
    if joined_groups:
        print(f"They are in these groups: {', '.join(joined_groups)}.")
    if not user.has_usable_password():
        print("They can use API tokens. To let them sign in, set a password with --password-stdin.")
    return 0
