"""Testing a tool with one ID."""

import time
from dataclasses import dataclass, field

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction

from receipts import ledger
from receipts.actors import Actor
from scanloop.contract import Limits
from scanloop.errors import Fault, Refusal
from scanloop.ids import read_id
from scanloop.readers import Access
from scanloop.records import Extractor
from scanloop.tool import Tool
from scanloop.values import Values
from scans import tools
from scans.models import Gate, RegisteredTool
from scans.work.pacing import SharedPacer


@dataclass
class Trial:
    values: Values = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)  # One for the read, or one for each field at fault.
    warnings: list[str] = field(default_factory=list)
    milliseconds: int = 0


def try_tool(actor: Actor, registered: RegisteredTool, item_id: str) -> Trial:
    """One call, within the tool's rate limit. It shows every registered field, and stores none."""
    actor.require("scans.register_tools")
    try:
        read_id(item_id)
    except ValueError as error:
        raise Refusal(f"The ID {error}.", "item_id") from None
    version = registered.current
    tool = tools.with_secrets(version)
    with transaction.atomic():
        ledger.append(actor, "tool.tested", f"tool:{tool.name}", version=version.number, item_id=item_id)
    return async_to_sync(_try)(tool, SharedPacer(Gate.objects.get(tool=registered)), item_id)


async def _try(tool: Tool, pacer: SharedPacer, item_id: str) -> Trial:
    access = Access(tool.unlocked(), settings.GUARD, tool.fields, Limits().call_timeout_seconds)
    if not await pacer.turn(by=time.monotonic() + access.timeout):
        return Trial(faults=[Fault("rate_limited", "The tool is paused, or its rate limit is used up. Try later.")])
    async with tool.reader(tool.settings, access) as reader:
        began = time.monotonic()
        [result] = await reader.read([item_id])
        trial = Trial(milliseconds=round((time.monotonic() - began) * 1000))
        if isinstance(result, Fault):
            trial.faults.append(result)
            return trial
        try:
            trial.warnings = await reader.warnings()
        except Fault as fault:
            trial.warnings = [f"The source's settings could not be checked. {fault.reason}"]
    for one in tool.fields:
        values, problem = Extractor([one], access.secrets).extract(result.data)
        trial.values |= values
        trial.faults += [problem] if problem else []
    return trial
