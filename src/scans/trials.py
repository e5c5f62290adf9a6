"""Testing a tool with one ID."""

from receipts import ledger
from scanbase.actors import Actor
from scanloop.errors import Refusal
from scanloop.records.ids import read_id
from scans import live, tools
from scans.models import RegisteredTool


def try_tool(actor: Actor, registered: RegisteredTool, item_id: str) -> live.Reading:
    """It shows every registered field, and stores none. With no ID, it takes the first listed."""
    actor.require("scans.register_tools")
    registered.require_in_use()
    try:
        wanted = read_id(item_id) if item_id else None
    except ValueError as error:
        raise Refusal(f"The ID {error}.", "item_id") from None
    tool = tools.with_secrets(registered.current)
    ledger.note(
        actor,
        "tool.tested",
        f"tool:{tool.name}",
        version=registered.current.number,
        item_id=wanted,
    )
    return live.read_one(registered.pk, tool, wanted, warn=True)
