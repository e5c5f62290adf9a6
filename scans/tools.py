"""Registering and editing read tools."""

from collections.abc import Mapping

from django.conf import settings
from django.db import IntegrityError, transaction

from receipts import ledger
from receipts.actors import Actor, Conflict
from scanloop.errors import Fault, Refusal, suggest
from scanloop.jsondata import encode
from scanloop.secrets import Vault
from scanloop.tool import Tool
from scans.models import Gate, RegisteredTool, ToolVersion


def find(actor: Actor, name: str) -> RegisteredTool:
    visible = RegisteredTool.objects.visible_to(actor.person)
    if tool := visible.filter(name=name).first():
        return tool
    raise Refusal(f"There is no tool {name!r:.80}. {suggest(name, visible.values_list('name', flat=True))}", "tool")


def register(actor: Actor, tool: Tool) -> RegisteredTool:
    actor.require("scans.register_tools")
    _check(tool)
    with transaction.atomic():
        try:
            registered = RegisteredTool.objects.create(name=tool.name, locked_secrets=_lock(tool.secret_values()))
        except IntegrityError:
            raise Conflict(
                f"A tool called {tool.name} exists. Choose another name, or edit that one.", "name"
            ) from None
        _add_version(actor, registered, tool, 1)
    return registered


@transaction.atomic
def edit(actor: Actor, registered: RegisteredTool, tool: Tool) -> RegisteredTool:
    """Secrets that are not given again are kept, unless they would now go to another host."""
    actor.require("scans.register_tools")
    registered = RegisteredTool.objects.select_for_update(no_key=True).get(pk=registered.pk)
    current, given = registered.current, tool.secret_values()
    if tool.name != registered.name:
        raise Refusal("Contracts and source refs use a tool's name, so it cannot change.", "name")
    kept = {}
    if lacking := [name for name in tool.secret_names() if name not in given]:
        if registered.locked_secrets and not tool.settings.destinations() <= current.definition.settings.destinations():
            raise Refusal(f"Changing the host clears the secrets. Enter again: {', '.join(lacking)}.", "secrets")
        kept = {name: value for name, value in _unlock(registered).items() if name in lacking}
    _check(tool.with_secrets(kept | given))
    registered.locked_secrets = _lock(kept | given)
    registered.save()
    if tool.definition() != current.definition.definition():
        _add_version(actor, registered, tool, current.number + 1)
    if given:
        ledger.append(actor, "tool.secrets_set", f"tool:{tool.name}", names=sorted(given))
    return RegisteredTool.objects.get(pk=registered.pk)


def with_secrets(version: ToolVersion) -> Tool:
    """A version as a reader needs it. An old one never gets secrets that were entered for another host."""
    tool = version.definition
    registered = RegisteredTool.objects.get(pk=version.tool_id)
    # The secrets are read before the version. An edit in between is then seen as a change of host.
    values = _unlock(registered)
    if not tool.secret_names():
        return tool.with_secrets(values)
    if not tool.settings.destinations() <= registered.current.definition.settings.destinations():
        raise Refusal("The tool's host was changed during the run, which cleared its secrets. Retry.")
    tool = tool.with_secrets(values)
    tool.check()
    return tool


def _lock(values: Mapping[str, str]) -> str:
    return Vault(settings.SECRET_KEY).lock(values)


def _unlock(registered: RegisteredTool) -> dict[str, str]:
    return Vault(settings.SECRET_KEY).unlock(registered.locked_secrets)


def _check(tool: Tool) -> None:
    tool.check()
    try:
        tool.settings.check_reach(settings.GUARD)
    except Fault as fault:
        raise Refusal(fault.reason, "config.url") from None


def _add_version(actor: Actor, registered: RegisteredTool, tool: Tool, number: int) -> None:
    text = encode(tool.definition()).decode()
    ToolVersion.objects.create(tool=registered, number=number, json=text, created_by=actor.person)
    Gate.objects.update_or_create(tool=registered, defaults=tool.limits.model_dump())
    action = "tool.registered" if number == 1 else "tool.edited"
    ledger.append(actor, action, f"tool:{tool.name}", version=number, definition_hash=ledger.sha256(text))
