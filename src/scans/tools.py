"""Registering and editing read tools."""

from collections.abc import Collection, Mapping
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from django.db.models.functions import Now

from receipts import ledger
from scanbase import credentials
from scanbase.actors import Actor, Conflict
from scanbase.audiences import Audience
from scanloop.contracts.contract import Contract, Limits
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault, Refusal, suggest, under
from scanloop.readers import Access
from scans import drops, uploads
from scans.models import Gate, RegisteredTool, SavedContract, ToolVersion


def find(actor: Actor, name: str) -> RegisteredTool:
    visible = RegisteredTool.objects.open_to(actor.person)
    tool = visible.filter(name=name).first()
    if tool:
        tool.require_in_use("tool")
        return tool
    advice = suggest(name, visible.in_use().values_list("name", flat=True))
    raise Refusal(f"There is no tool {name!r:.80}. {advice}", "tool")


def related_to(actor: Actor, contract: Contract) -> dict[str, RegisteredTool]:
    """By name, the tools of a contract's related lists."""
    found = {}
    for name, related in contract.related.items():
        if related.tool:
            with under(f"related.{name}"):
                found[related.tool] = find(actor, related.tool)
    return found


def definitions(registered: Mapping[str, RegisteredTool]) -> dict[str, Tool]:
    """Their newest versions, with no secrets."""
    return {name: one.current.definition for name, one in registered.items()}


def others_of(saved: SavedContract) -> dict[str, Tool]:
    """The same for a contract that is saved. Whoever may see it may see all of its tools."""
    return definitions_named(saved.current.definition.related_tools)


def definitions_named(names: Collection[str]) -> dict[str, Tool]:
    found = RegisteredTool.objects.filter(name__in=names) if names else ()
    return definitions({one.name: one for one in found})


def register(actor: Actor, tool: Tool) -> RegisteredTool:
    """One that an operator registers starts as their own."""
    drops.require_writer(actor, tool.kind, tool.config)
    if not actor.person.has_perm("scans.register_tools"):
        tool = tool.model_copy(update={"private": True})
    owner = actor.person if tool.private else None
    tool = pinned(tool, None)
    locked = credentials.check_and_encrypt(tool)
    with transaction.atomic():
        try:
            registered = RegisteredTool.objects.create(
                name=tool.name, locked_secrets=locked, owner=owner
            )
        except IntegrityError:
            raise Conflict(
                f"A tool called {tool.name} exists, and may be archived. "
                "Choose another name, or edit that one.",
                "name",
            ) from None
        add_version(actor, registered, tool)
    return registered


def edit(
    actor: Actor,
    registered: RegisteredTool,
    tool: Tool,
    based_on: int | None = None,
    *,
    shares_secrets: bool = False,
) -> RegisteredTool:
    """This also ends any pause that the source asked for.

    `shares_secrets`: also with hosts that did not move.
    """
    registered = RegisteredTool.objects.get(pk=registered.pk)
    drops.require_writer(actor, tool.kind, tool.config, registered)
    if tool.private and registered.owner_id is None:
        raise Refusal("Only a tool that began as private can be so. Limit it to groups.", "private")
    if not shares_secrets:
        credentials.refuse_hosts_left_behind(tool, registered)
    return _edit(actor, registered, pinned(tool, registered), based_on)


def pinned(tool: Tool, registered: RegisteredTool | None) -> Tool:
    """Unless it is pinned already, it calls the source, so it comes before any transaction."""
    if not tool.reader.attested:
        return tool
    whole = credentials.with_kept(tool, registered)
    whole.check()
    credentials.check_reach(whole)

    async def ask() -> dict[str, Any]:
        access = Access(whole.plain_secrets(), uploads.guard(), (), Limits().call_timeout_seconds)
        async with whole.reader(whole.settings, access) as reader:
            return await reader.pin()

    try:
        pins = async_to_sync(ask)()
    except Fault as fault:
        raise Refusal(f"Its definition could not be pinned. {fault.reason}", "config") from None
    return Tool.parse(
        tool.definition() | {"config": tool.config | pins, "secrets": tool.secret_values()}
    )


@transaction.atomic
def _edit(
    actor: Actor, registered: RegisteredTool, tool: Tool, based_on: int | None
) -> RegisteredTool:
    registered = RegisteredTool.objects.select_for_update(no_key=True).get(pk=registered.pk)
    registered.require_in_use()
    registered.require_current(based_on)
    Gate.objects.filter(tool=registered).update(paused_until=Now())
    if tool.name != registered.name:
        raise Refusal("Contracts and source refs use a tool's name, so it cannot change.", "name")
    new_secrets = credentials.update(tool, registered)
    if registered.differs_from(tool):
        add_version(actor, registered, tool)
    if new_secrets:
        ledger.append(actor, "tool.secrets_set", f"tool:{tool.name}", **new_secrets)
    return RegisteredTool.objects.get(pk=registered.pk)


def with_secrets(version: ToolVersion) -> Tool:
    return credentials.decrypt(version.definition, RegisteredTool.objects.get(pk=version.tool_id))


def add_version(actor: Actor, registered: RegisteredTool, tool: Tool) -> None:
    _set_audience(tool, registered)
    for upload_id in tool.settings.upload_ids():
        uploads.keep(upload_id, "config.upload")
    version = registered.add_version(actor, tool)
    Gate.objects.update_or_create(tool=registered, defaults=tool.limits.model_dump())
    ledger.append(
        actor,
        "tool.registered" if version.number == 1 else "tool.edited",
        f"tool:{tool.name}",
        **version.ledger_detail,
        groups=tool.groups,
        private=tool.private,
        attested_read_only=tool.reader.attested,
    )


def _set_audience(tool: Tool, registered: RegisteredTool) -> None:
    known = list(Group.objects.values_list("name", flat=True))
    for name in tool.groups:
        if name not in known:
            raise Refusal(f"There is no group {name!r:.80}. {suggest(name, known)}", "groups")
    Audience.objects.filter(tool_name=tool.name).delete()
    if tool.is_limited:
        Audience.objects.create(tool_name=tool.name, groups=tool.groups, owner=registered.owner)
