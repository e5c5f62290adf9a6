"""Registering and editing read tools."""

from django.db import IntegrityError, transaction
from django.db.models.functions import Now

from receipts import ledger
from receipts.actors import Actor, Conflict, require_newest
from scanloop.errors import Refusal, suggest
from scanloop.jsondata import encode
from scanloop.tool import Tool
from scans import keeping
from scans.models import Gate, RegisteredTool, ToolVersion


def find(actor: Actor, name: str) -> RegisteredTool:
    visible = RegisteredTool.objects.visible_to(actor.person)
    if tool := visible.filter(name=name).first():
        return tool
    raise Refusal(f"There is no tool {name!r:.80}. {suggest(name, visible.values_list('name', flat=True))}", "tool")


def register(actor: Actor, tool: Tool) -> RegisteredTool:
    actor.require("scans.register_tools")
    locked = keeping.check_and_lock(tool)
    with transaction.atomic():
        try:
            registered = RegisteredTool.objects.create(name=tool.name, locked_secrets=locked)
        except IntegrityError:
            raise Conflict(
                f"A tool called {tool.name} exists. Choose another name, or edit that one.", "name"
            ) from None
        _add_version(actor, registered, tool, 1)
    return registered


@transaction.atomic
def edit(actor: Actor, registered: RegisteredTool, tool: Tool, based_on: int | None = None) -> RegisteredTool:
    """This also ends any pause that the source asked for."""
    actor.require("scans.register_tools")
    registered = RegisteredTool.objects.select_for_update(no_key=True).get(pk=registered.pk)
    require_newest(based_on, registered.current.number)
    Gate.objects.filter(tool=registered).update(paused_until=Now())
    if tool.name != registered.name:
        raise Refusal("Contracts and source refs use a tool's name, so it cannot change.", "name")
    registered.locked_secrets = keeping.check_and_lock(tool, registered)
    registered.save()
    if tool.definition() != registered.current.definition.definition():
        _add_version(actor, registered, tool, registered.current.number + 1)
    if tool.secrets:
        ledger.append(actor, "tool.secrets_set", f"tool:{tool.name}", names=sorted(tool.secrets))
    return RegisteredTool.objects.get(pk=registered.pk)


def with_secrets(version: ToolVersion) -> Tool:
    return keeping.unlock(version.definition, RegisteredTool.objects.get(pk=version.tool_id))


def _add_version(actor: Actor, registered: RegisteredTool, tool: Tool, number: int) -> None:
    text = encode(tool.definition()).decode()
    ToolVersion.objects.create(tool=registered, number=number, json=text, created_by=actor.person)
    Gate.objects.update_or_create(tool=registered, defaults=tool.limits.model_dump())
    action = "tool.registered" if number == 1 else "tool.edited"
    ledger.append(actor, action, f"tool:{tool.name}", version=number, definition_hash=ledger.sha256(text))
