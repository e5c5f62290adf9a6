"""Testing a tool with one ID."""

from datetime import timedelta
from typing import Any, ClassVar

import msgspec
from django.template.loader import render_to_string

from receipts import ledger
from receipts.ledger import Erasable
from receipts.tables import value_rows
from scanbase.actors import Actor
from scanbase.background.work import About, Fragment, Progress, Work
from scanbase.web.downloads import File
from scanloop.contracts.parameters import written
from scanloop.errors import Fault, Refusal
from scanloop.readers.files import FileConfig
from scanloop.records.ids import read_id
from scanloop.records.jsondata import encode
from scanloop.records.values import stored
from scans import file_states, live, tools
from scans.models import RegisteredTool

MAX_BYTES_IN_A_REQUEST = 2**20  # A workbook of this size can take a second or two.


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
        item_id=Erasable(wanted),
    )
    return live.read_one(registered.pk, tool, wanted, warn=True)


def is_slow(registered: RegisteredTool) -> bool:
    """A test goes through the whole of a tool's files, to find every row with its ID."""
    tool = registered.current.definition
    if tool.obstacle or not isinstance(tool.settings, FileConfig):
        return False
    try:
        return file_states.size_of(tool.settings) > MAX_BYTES_IN_A_REQUEST
    except Fault:  # The test will say what is wrong.
        return False


def shown(registered: RegisteredTool, reading: live.Reading, item_id: str) -> dict[str, Any]:
    """For the template `tools/trial.html`."""
    values = msgspec.json.decode(stored(reading.values))
    return {
        "trial": reading,
        "values": value_rows(values, registered.current.definition.fields),
        "asked_for": item_id,
    }


def document(reading: live.Reading) -> dict[str, Any]:
    return {
        "item_id": reading.item_id,
        "values": written(reading.values),
        "faults": [fault.reason for fault in reading.faults],
        "warnings": reading.warnings,
    }


class Trial(Work):
    kind: ClassVar[str] = "tool.test"
    kept_for: ClassVar[timedelta] = timedelta(minutes=10)

    tool_id: int
    item_id: str
    as_json: bool = False

    def _tool(self, actor: Actor) -> RegisteredTool:
        actor.require("scans.register_tools")
        return RegisteredTool.objects.visible_to(actor.person).get(pk=self.tool_id)

    def about(self, actor: Actor) -> About:
        tool = self._tool(actor)
        return About(
            f"Test of {tool.name}", f"tool:{tool.name}", [tool.name], tool.get_absolute_url()
        )

    def run(self, actor: Actor, progress: Progress) -> File | Fragment:
        tool = self._tool(actor)
        reading = try_tool(actor, tool, self.item_id)
        if self.as_json:
            return File(f"{tool.name}-test.json", "application/json", [encode(document(reading))])
        return Fragment(render_to_string("tools/trial.html", shown(tool, reading, self.item_id)))
