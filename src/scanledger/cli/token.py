"""`scanledger token`."""

from importlib import import_module

from scanbase.actors import COMMAND
from scanledger.local.installation import joined


def run(name: str, **scope: object) -> int:
    with joined(migrate=True):
        user = import_module("scanledger.accounts.users").find_user(name)
        print(
            import_module("scanledger.accounts.tokens").issue(
                COMMAND, user, "Made on the command line", **scope
            )
        )
    return 0
