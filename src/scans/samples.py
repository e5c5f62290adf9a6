"""Fetching a sample for a tool that is still being written."""

from dataclasses import dataclass, field, replace
from inspect import getattr_static
from typing import Any

from asgiref.sync import async_to_sync
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from scanbase import admission, credentials
from scanbase.actors import Actor
from scanloop.contracts.contract import Limits
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault, Refusal
from scanloop.readers import Access, Reader, reader_for
from scanloop.readers.base import Guess, QueryTrial
from scanloop.records.ids import read_id
from scanloop.records.inference import MAX_FIELDS, Proposed, propose_fields
from scanloop.records.values import one_line
from scanloop.secrets import Secrets
from scans import drops, live, uploads
from scans.models import RegisteredTool

Config = dict[str, Any]


@dataclass
class Fetched:
    item_id: str = ""
    fields: list[Proposed] = field(default_factory=list)
    fault: Fault | None = None
    reply: str | None = None
    warnings: list[str] = field(default_factory=list)
    queries: list[QueryTrial] = field(default_factory=list)


def draft(
    kind: str,
    config: Config,
    secrets: dict[str, str],
    registered: RegisteredTool | None,
    *,
    shares_secrets: bool = False,
) -> Tool:
    """A tool that has no name or fields yet. Raises Refusal."""
    tool = Tool.parse(
        {"name": "draft", "kind": kind, "config": config, "secrets": secrets, "fields": []}
    )
    if registered and not shares_secrets:
        credentials.refuse_hosts_left_behind(tool, registered)
    tool = credentials.with_kept(tool, registered)
    tool.check_secrets()
    credentials.check_reach(tool)
    return tool


def _access(secrets: Secrets) -> Access:
    return Access(secrets, uploads.guard(), (), Limits().call_timeout_seconds, keep_reply=True)


def guess(
    actor: Actor,
    kind: str,
    config: Config,
    secrets: dict[str, str],
    registered: RegisteredTool | None,
    *,
    shares_secrets: bool = False,
) -> Guess:
    """What the source shows about settings that are still blank."""
    drops.require_writer(actor, kind, config, registered)
    reader = reader_for(kind)
    # Most kinds ask their source nothing.
    if getattr_static(reader, "guess") is not getattr_static(Reader, "guess"):
        ledger.note(actor, "tool.explored", f"kind:{kind}")
    try:
        tool = draft(kind, config, secrets, registered, shares_secrets=shares_secrets)
        decrypted = tool.plain_secrets()
    except Refusal:
        # Until an edit passes, nothing says that a secret would go only to its own host.
        decrypted = Secrets({} if registered else secrets)
    admission.may_wait_on_a_source()
    try:
        return async_to_sync(reader.guess)(config, _access(decrypted))
    except Fault as fault:
        raise Refusal(fault.reason, "config") from None


def fetch(
    actor: Actor, tool: Tool, item_id: str, registered: RegisteredTool | None = None
) -> Fetched:
    """With no ID, it takes the first that the source lists. Nothing of the record is stored."""
    drops.require_writer(actor, tool.kind, tool.config, registered)
    try:
        wanted = read_id(item_id) if item_id else None
    except ValueError as error:
        raise Refusal(f"The ID {error}.", "sample_id") from None
    ledger.note(
        actor,
        "tool.sampled",
        f"kind:{tool.kind}",
        item_id=Erasable(wanted),
        destinations=sorted(tool.settings.destinations()),
    )
    admission.may_wait_on_a_source()
    return async_to_sync(_fetch)(tool, wanted, timezone.get_current_timezone_name())


async def _fetch(tool: Tool, item_id: str | None, zone: str) -> Fetched:
    access = _access(tool.plain_secrets())
    fetched = Fetched()
    mask = access.secrets.mask
    async with tool.reader(tool.settings, access) as reader:
        try:
            sample = await reader.sample(item_id)
            found = propose_fields(sample.records, flat=sample.flat, zone=zone)
            fetched.item_id = mask(sample.item_id)
            safe = (
                one for one in found if mask(repr(one.keys) + one.name) == repr(one.keys) + one.name
            )
            fetched.fields = [one._replace(example=one_line(mask(one.example), 80)) for one in safe]
            fetched.warnings = [*sample.warnings[:10], *map(mask, await reader.warnings())]
            if len(found) == MAX_FIELDS:
                fetched.warnings.append(
                    f"Only the first {MAX_FIELDS} fields are proposed. Add any other by hand."
                )
        except Fault as fault:
            fetched.fault = fault
        fetched.queries = await live.tried_queries(reader)
        fetched.reply = reader.last_reply and mask(reader.last_reply)[:20_000]
    return fetched


def lacking(actor: Actor, tool: Tool, registered: RegisteredTool) -> list[str]:
    """What an edited tool names, and its source does not have. Raises Refusal."""
    drops.require_writer(actor, tool.kind, tool.config, registered)
    if getattr_static(tool.reader, "lacking") is getattr_static(Reader, "lacking"):
        return []
    whole = credentials.with_kept(tool, registered)
    whole.check()
    credentials.check_reach(whole)
    access = replace(_access(whole.plain_secrets()), fields=tool.fields)

    async def look() -> list[str]:
        async with whole.reader(whole.settings, access) as reader:
            return await reader.lacking()

    admission.may_wait_on_a_source()
    try:
        return async_to_sync(look)()
    except Fault as fault:
        return [f"Its source cannot be read. {fault.reason}"]
