"""The `mcp` kind: one call for each ID, to one tool of an MCP server."""

import asyncio
import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

import pydantic
from pydantic import model_validator

from scanloop.errors import Fault, Halt, suggest
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.net import commands, parameters, templates
from scanloop.net.guard import Guard
from scanloop.net.urls import FixedUrl
from scanloop.readers.base import Access, Guess, Reader, Record, Sample, one_record
from scanloop.readers.sites import Sites, WebConfig
from scanloop.records.fields import Field, Path
from scanloop.records.jsondata import ABSENT, decode, decode_reply, encode, find, readable
from scanloop.records.reply_errors import mentions_errors, refuse_error_in
from scanloop.records.values import canonical_json, one_line
from scanloop.rules.patterns import Pattern, compiled, group_names, groups_of

if TYPE_CHECKING:
    from scanloop.readers.mcp_session import Session

_PINNED = ("name", "description", "inputSchema", "outputSchema", "annotations")
_MORE = {"part": "more"}
_MAX_SCHEMA_DEPTH = 5
_JSON_TYPES = {int: "integer", float: "number", bool: "boolean", type(None): "null"}


class _Server(WebConfig):
    url: FixedUrl | None = pydantic.Field(
        None, title="Address of the server", examples=["https://crm.example.com/mcp"]
    )
    server: str | None = pydantic.Field(
        None,
        title="Local server",
        description=f"Instead of an address: a name in {commands.VARIABLE}.",
    )

    @model_validator(mode="after")
    def _one_server(self) -> Self:
        if (self.url is None) == (self.server is None):
            raise ValueError("Give either a url or a server.")
        return self

    def urls(self) -> dict[str, str]:
        return {"url": self.url} if self.url else {}

    def destinations(self) -> set[str]:
        return super().destinations() | ({f"server {self.server}"} if self.server else set())

    def check_reach(self, guard: Guard) -> None:
        super().check_reach(guard)
        if self.server and self.server not in guard.commands:
            advice = suggest(self.server, guard.commands)
            raise Fault(
                "unreachable", f"{commands.VARIABLE} names no server {self.server:.80}. {advice}"
            )


class McpConfig(_Server):
    tool: Path = pydantic.Field(
        title="Tool",
        description=(
            "Its name on that server. Leave it blank and fetch a sample to be offered the list."
        ),
        examples=["get_customer"],
    )
    arguments: dict[str, Any] = pydantic.Field(
        title="Arguments",
        description="Write {id} where the ID goes.",
        json_schema_extra={"noun": "argument", "rows": True},
    )
    pattern: Pattern | None = pydantic.Field(
        None,
        title="Pattern",
        description=(
            "For a tool that answers in prose: an RE2 pattern. Each named group can become a field."
        ),
        examples=[r"size: (?P<size>\d+)"],
    )
    record_path: Path | None = pydantic.Field(
        None,
        title="Path to the record",
        description="Where it is in a structured result.",
        json_schema_extra=dict(_MORE),
    )
    not_found_pattern: Pattern | None = pydantic.Field(
        None,
        title="Pattern for a missing record",
        description=(
            "An error that holds this means that there is no such record. Any other is a failure."
        ),
        examples=["ENOENT|not found"],
        json_schema_extra=dict(_MORE),
    )
    pin: str | None = pydantic.Field(
        None,
        title="Pinned definition",
        description=(
            "Filled in when you save. Clear it to accept the definition that the server gives now."
        ),
        pattern=r"^sha256:[0-9a-f]{64}$",
        json_schema_extra=dict(_MORE),
    )

    @model_validator(mode="after")
    def _takes_an_id(self) -> Self:
        templates.check_parameters(self.arguments)
        parameters.refuse_any(self.arguments)
        if self.pattern and self.record_path:
            raise ValueError("A record comes either from a pattern or from record_path. Keep one.")
        if not any(map(templates.ID.search, templates.strings_in(self.arguments))):
            raise ValueError(
                "None of the arguments holds {id}, so each ID would read the same record. Add it."
            )
        return self

    def suggested_name(self) -> tuple[str, str]:
        source = self.server or (urlsplit(self.url or "").hostname or "").split(".")[0]
        return source if source[:1].isalpha() else "mcp", re.sub(
            r"^(get|read|fetch|find)[_-]", "", self.tool
        )

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        if response is None:
            return one_record(record, fields)
        return self.record_in(None, response, fields, fields)

    @cached_property
    def _groups(self) -> Any:
        return groups_of(self.pattern)

    @cached_property
    def _prose(self) -> set[str]:
        """The keys that come from a result's text."""
        return {"text", *group_names(self.pattern)}

    def record_in(
        self, structured: Any, text: str, fields: Sequence[Field], registered: Sequence[Field]
    ) -> Any:
        result = None if structured is None else decode_reply(encode(structured))
        # Text that is the same JSON is taken instead, since the SDK rounds the other's numbers.
        with suppress(ValueError, RecursionError):
            if text.lstrip()[:1] in ("{", "[") and structured in (None, json.loads(text)):
                result = decode(text.encode())
        is_prose = self.record_path is None and any(
            field.location in self._prose for field in fields
        )
        if mentions_errors(result) and not is_prose:
            refuse_error_in(result, self.record_path, fields, registered)
        if self.record_path is None:
            if type(result) is not dict and not (
                text and all(field.location in self._prose for field in fields)
            ):
                raise Fault(
                    "malformed", "The result is not a record with these fields. Check the tool."
                )
            # A sample leaves out text that repeats the record, since it would show every field.
            said = {"text": text} if fields or self.pattern or type(result) is not dict else {}
            return said | (result if type(result) is dict else {}) | self._groups(text)
        record = ABSENT if result is None else find(result, self.record_path)
        if record is ABSENT:
            raise Fault(
                "malformed",
                f"The result has nothing at {self.record_path}. Check the tool's record path.",
            )
        return one_record(record, fields)


def _open(config: _Server, access: Access) -> "tuple[Session, Sites]":
    config.check_reach(access.guard)
    login = Sites(config, access, {})
    url = templates.UrlTemplate(config.url or "", access.secrets).fill("", [])
    target = access.guard.commands[config.server] if config.server else (url, login)
    sessions = import_module("scanloop.readers.mcp_session")  # The MCP SDK is slow to import.
    return sessions.Session(target, access.timeout), login


def _fingerprint(definition: dict[str, Any]) -> str:
    return (
        "sha256:"
        + hashlib.sha256(canonical_json({key: definition.get(key) for key in _PINNED})).hexdigest()
    )


def _types_of(schema: Any, root: dict[str, Any], depth: int = 0) -> set[str]:
    """The JSON types that a schema takes. Where it takes anything, text is among them."""
    if schema is False or depth > _MAX_SCHEMA_DEPTH:
        return set()
    if type(schema) is not dict:
        return {"string"}
    stated = schema.get("type")
    if stated:
        return set(map(str, stated if type(stated) is list else [stated]))
    arms = [arm for key in ("anyOf", "oneOf", "allOf") for arm in _listed(schema.get(key))]
    if str(schema.get("$ref")).startswith("#/"):
        arms.append(find(root, schema["$ref"][2:].replace("/", ".")))
    values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
    types = {_JSON_TYPES.get(type(value), "string") for value in values}
    return types.union(*(_types_of(arm, root, depth + 1) for arm in arms)) or {"string"}


def _listed(value: Any) -> list[Any]:
    return value if type(value) is list else []


class McpReader(Reader[McpConfig]):
    title = "MCP tool"
    blurb = (
        "One read-only tool of an MCP server, over HTTP or started on the worker. "
        "Its definition is pinned."
    )
    config_model = McpConfig
    attested = True
    pinned_keys = ("pin",)

    def __init__(self, config: McpConfig, access: Access) -> None:
        super().__init__(config, access)
        self._opened: tuple[Session, Sites] | None = None
        self._pin = config.pin
        self._definition: dict[str, Any] | None = None
        self._checking = asyncio.Lock()
        self._checks_begun = 0
        self._last_passed = 0
        self._parts = templates.id_parts(config.arguments)

    @property
    def _session(self) -> "Session":
        self._opened = self._opened or _open(self.config, self.access)
        return self._opened[0]

    async def _check(self) -> dict[str, Any]:
        """Returns once a listing that began after this call has shown the pinned definition.

        Callers share one.
        """
        begun = self._checks_begun
        name = self.config.tool
        async with self._checking:
            if self._last_passed <= begun or self._definition is None:
                self._checks_begun += 1
                tools = await self._session.tools()
                if name not in tools:
                    raise Halt(
                        f"The server has no tool {name}. {one_line(suggest(name, tools), 400)}"
                    )
                self._pin = self._pin or _fingerprint(tools[name])
                if _fingerprint(tools[name]) != self._pin:
                    raise Halt(
                        f"The server has changed its tool {name} since it was pinned. "
                        "An administrator must check "
                        "that it still only reads, clear the pinned definition, and save the tool."
                    )
                if tools[name].get("annotations", {}).get("readOnlyHint") is False:
                    raise Halt(
                        f"The server says that its tool {name} does not only read, "
                        "so it is not called."
                    )
                self._definition = tools[name]
                self._last_passed = self._checks_begun
            return self._definition

    def _arguments(self, definition: dict[str, Any], item_id: str) -> dict[str, Any]:
        """A form gives only text, so an argument of another type is converted to it."""
        if ".." in re.split(r"[/\\,]", item_id):
            raise Fault(
                "bad_id",
                "This ID could lead outside the path in the tool's arguments, so it was not sent.",
            )
        parts = templates.split_id(item_id, self._parts)
        given = {}
        for name, template in self.config.arguments.items():
            schema = definition["inputSchema"]
            types = _types_of(schema.get("properties", {}).get(name), schema)
            convert = type(template) is str and bool(types) and "string" not in types
            if convert and not templates.ID.fullmatch(template):
                with suppress(ValueError):
                    template = json.loads(template)
                    convert = False
            value = templates.json_filler(template, self.access.secrets)(item_id, parts)
            if convert and types & {"integer", "number"}:
                if not re.fullmatch(r"0|-?[1-9][0-9]{0,14}", value):
                    raise Fault(
                        "bad_id", f"The tool takes a whole number as {name}. Correct the ID."
                    )
                value = int(value)
            given[name] = json.loads(encode(value))
        return given

    async def read(self, ids: Sequence[str]) -> Sequence[Record | Fault]:
        config = self.config
        try:
            arguments = self._arguments(self._definition or await self._check(), ids[0])
            try:
                failed, structured, text = await self._session.call(config.tool, arguments)
            except Fault as fault:
                if not fault.retryable:
                    # A tool that has changed may well refuse its old arguments.
                    await self._check()
                raise
            # After the call, so that no result of a changed tool is ever judged.
            await self._check()
            if max(len(text), len(encode(structured))) > MAX_RECORD_BYTES:
                raise Fault(
                    "too_large",
                    "The result is larger than the limit of 5 MB. Ask the server for less.",
                )
            if self.access.keep_reply:
                self.last_reply = (
                    text if structured is None or failed else readable(encode(structured))
                )
            if (
                failed
                and config.not_found_pattern
                and compiled(config.not_found_pattern).search(text)
            ):
                raise Fault("not_found", "The server has no record with this ID. Check the ID.")
            if failed:
                raise Fault(
                    "source_error",
                    "The tool reported an error. Check the ID and the tool's arguments.",
                )
            return [
                Record(
                    config.record_in(structured, text, self.access.fields, self.access.tool_fields)
                )
            ]
        except Fault as fault:
            return [fault]

    async def sample(self, item_id: str | None) -> Sample:
        return (await super().sample(item_id))._replace(flat=bool(self.config.pattern))

    async def pin(self) -> dict[str, Any]:
        return {} if self.config.pin else {"pin": _fingerprint(await self._check())}

    async def warnings(self) -> list[str]:
        definition = self._definition or await self._check()
        hinted = definition.get("annotations", {}).get("readOnlyHint")
        claim = "says that it only reads" if hinted else "does not say whether it only reads"
        described = one_line(self.access.secrets.mask(definition.get("description", "")), 1000)
        return [
            f"The server {claim}, which nothing can check. "
            f"It describes the tool as: {described or 'nothing'}"
        ]

    @classmethod
    async def guess(cls, config: dict[str, Any], access: Access) -> Guess:
        """The tools to choose from, and the chosen one's first argument as the place for the ID."""
        server = _Server.parse(
            {key: config[key] for key in config.keys() & _Server.model_fields.keys()}, "config"
        )
        server.require_secrets(access.secrets)
        session, login = _open(server, access)
        try:
            tools = await session.tools()
        finally:
            await session.close()
            await login.close()
        reading = [
            name
            for name in tools
            if tools[name].get("annotations", {}).get("readOnlyHint") is not False
        ]
        schema = tools.get(config.get("tool", ""), {}).get("inputSchema", {})
        first = list(schema.get("required") or schema.get("properties", {}))[:1]
        if first and not config.get("arguments"):
            return Guess({"arguments": dict.fromkeys(first, "{id}")}, {"tool": reading})
        return Guess({}, {"tool": reading})

    async def close(self) -> None:
        for part in self._opened or ():
            await part.close()
