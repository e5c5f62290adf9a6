"""The commands that may start an MCP server.

Each runs code on a worker, so only the environment can name one.
"""

import os

from scanloop.errors import Refusal
from scanloop.records.documents import Document
from scanloop.records.jsondata import decode

VARIABLE = "SCANLEDGER_MCP_SERVERS"


class Command(Document):
    command: str
    args: list[str] = []
    env: dict[str, str] = {}


def from_environment() -> dict[str, Command]:
    try:
        named = decode(os.environ.get(VARIABLE, "").encode() or b"{}")
    except ValueError:
        named = None
    if type(named) is not dict:
        raise Refusal(
            'Write JSON such as {"files": {"command": '
            '"mcp-server-filesystem", "args": ["/data"]}}.',
            VARIABLE,
        )
    return {name: Command.parse(command, f"{VARIABLE}.{name}") for name, command in named.items()}
