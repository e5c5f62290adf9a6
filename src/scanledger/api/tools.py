from typing import Any

from django.http import Http404
from ninja import Router, Schema, Status

from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanloop.contracts.presets import Ask, presets
from scanloop.contracts.tool import Tool, ToolLimits
from scanloop.records.fields import Field
from scans import drops, tools
from scans.models import RegisteredTool

router = Router(tags=["Tools"], exclude_unset=True)


class ToolReply(Schema):
    name: str
    version: int
    description: str = ""
    kind: str
    config: dict[str, Any]
    fields: list[Field]
    label: str | None = None
    reviewers_see_reply: bool = False
    groups: list[str] = []
    private: bool = False
    limits: ToolLimits
    queries: list[str]


def _reply(registered: RegisteredTool) -> dict[str, Any]:
    tool = registered.current.definition
    return tool.definition() | {"version": registered.current.number, "queries": tool.query_names()}


@router.post(
    "/tools",
    response={201: ToolReply, **PROBLEMS},
    auth=Bearer("scans.register_tools", unless=drops.may_drop),
)
def register_tool(request: Call, tool: Tool) -> Status[Any]:
    """Register a read tool. Its secrets are stored encrypted, and no reply holds them."""
    return Status(201, _reply(tools.register(request.auth, tool)))


@router.get("/tools", response={200: list[ToolReply], **PROBLEMS})
def list_tools(request: Call) -> list[dict[str, Any]]:
    """The newest version of each tool, by name."""
    return [
        _reply(tool)
        for tool in RegisteredTool.objects.visible_to(request.auth.person)
        .in_use()
        .with_current()
        .order_by("name")
    ]


class PresetReply(Schema):
    name: str
    title: str
    blurb: str
    access: str
    asks: dict[str, Ask]
    secrets: dict[str, str]


@router.get("/presets", response={200: list[PresetReply], **PROBLEMS})
def list_presets(request: Call) -> list[dict[str, Any]]:
    """Tools for well-known APIs, with what each asks for."""
    return [{"name": name, **preset.model_dump()} for name, preset in presets().items()]


@router.get("/presets/{preset}", response={200: dict[str, Any], **PROBLEMS})
def fill_in_preset(request: Call, preset: str) -> dict[str, Any]:
    """Give what it asks for in the query. Add its secrets to the reply, and POST that to /tools."""
    if preset not in presets():
        raise Http404
    return presets()[preset].filled(request.GET.dict()).definition()
