"""`scanledger token`."""

from collections.abc import Collection

from scanbase.actors import COMMAND
from scanledger.local.installation import joined


def run(
    name: str, read_only: bool, metrics_only: bool, tools: Collection[str], actions: Collection[str]
) -> int:
    with joined(migrate=True):
        from scanledger.accounts import tokens, users  # Needs Django to be set up.

        user = users.find_user(name)
        token = tokens.issue(
            COMMAND,
            user,
            "Made on the command line",
            read_only=read_only,
            metrics_only=metrics_only,
            tools=tools,
            actions=actions,
        )
        print(token)
    return 0
