"""`scanledger user`."""

import sys
from getpass import getpass
from typing import Any

from scanbase.actors import COMMAND
from scanledger.local.installation import joined


def run(
    name: str,
    password_stdin: bool,
    invite: bool,
    reset_totp: bool,
    switch_on: bool,
    **changes: Any,
) -> int:
    password = None
    if password_stdin:
        password = getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    with joined(migrate=True, may_create=bool(changes["roles"])):
        from scanledger.accounts import invitations, totp, users  # Needs Django to be set up.

        user = users.save_user(COMMAND, name, password=password, **changes)
        if switch_on:
            users.set_active(COMMAND, user, True)
        groups = sorted(user.groups.values_list("name", flat=True))
        link = invite and invitations.invite(COMMAND, user)
        if reset_totp:
            totp.reset(COMMAND, user)
    print(f"{user.username} has these roles: {', '.join(user.roles) or 'none'}.")
    if not user.is_active:
        print("They are switched off. To let them in, add --switch-on.")
    if groups:
        print(f"They are in these groups: {', '.join(groups)}.")
    if link:
        print(f"They choose a password at this link, which works once, for a day:\n{link}")
    elif not (user.has_usable_password() or user.sso_identity):
        print("They can use API tokens. To let them sign in, add --invite.")
    return 0
