from typing import Any

from django.http import Http404, HttpResponse
from ninja import Router, Schema, Status

from scanledger.api import versions
from scanledger.api.jobs import OR_A_JOB, PREFER, accepted, wants_a_job
from scanledger.api.life_cycle import LifeCycle, find
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanledger.api.versions import IF_MATCH
from scanloop.contracts.presets import Ask, presets
from scanloop.contracts.tool import Tool, ToolLimits
from scanloop.records.documents import Document
from scanloop.records.fields import Field
from scans import drops, tools, trials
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
    archived: bool = False
    applied_from: str = ""


class ToolChange(Tool):
    """It takes the further keys of a reply, so that one can be changed and sent back."""

    version: int | None = None
    queries: list[str] = []
    archived: bool = False
    applied_from: str = ""


class TrialRequest(Document):
    item_id: str = ""


class TrialReply(Schema):
    item_id: str
    values: dict[str, Any]
    faults: list[str]
    warnings: list[str]


def _reply(registered: RegisteredTool, number: int | None = None) -> dict[str, Any]:
    version = versions.chosen(registered, number)
    tool = version.definition
    more = {"version": version.number, "queries": tool.query_names()}
    return {**tool.definition(), **more, **versions.standing(registered)}


@router.post(
    "/tools",
    response={201: ToolReply, **PROBLEMS},
    auth=Bearer("scans.register_tools", unless=drops.may_drop),
)
def register_tool(request: Call, tool: Tool) -> Status[Any]:
    """Register a read tool. Its secrets are stored encrypted, and no reply holds them."""
    return Status(201, _reply(tools.register(request.auth, tool)))


@router.get("/tools", response={200: list[ToolReply], **PROBLEMS})
def list_tools(request: Call, archived: bool = False) -> list[dict[str, Any]]:
    """The newest version of each tool, by name."""
    found = versions.shelf(RegisteredTool.objects.visible_to(request.auth.person), archived)
    return [_reply(tool) for tool in found.with_current().order_by("name")]


@router.get("/tools/{name}", response={200: ToolReply, **PROBLEMS})
def get_tool(
    request: Call, response: HttpResponse, name: str, version: int | None = None
) -> dict[str, Any]:
    """Its newest version, or the one that is asked for."""
    reply = _reply(find(request, "tool", name), version)
    versions.tag(response, reply["version"])
    return reply


@router.put("/tools/{name}", response={200: ToolReply, **PROBLEMS})
def change_tool(
    request: Call,
    response: HttpResponse,
    name: str,
    tool: ToolChange,
    shares_secrets: bool = False,
    if_match: str | None = IF_MATCH,
) -> dict[str, Any]:
    """Save a new version, unless nothing differs. Secrets that are left out are kept."""
    registered = find(request, "tool", name)
    based_on = versions.based_on(registered, if_match, tool.version)
    edited = tools.edit(
        request.auth, registered, tool.only(Tool), based_on, shares_secrets=shares_secrets
    )
    versions.tag(response, edited.current.number)
    return _reply(edited)


@router.post(
    "/tools/{name}/test",
    operation_id="scanledger_api_tools_test_tool",
    summary="Test Tool",
    url_name="test_tool",
    response={200: TrialReply, **OR_A_JOB},
)
def try_tool(
    request: Call, name: str, body: TrialRequest, prefer: str = PREFER
) -> dict[str, Any] | HttpResponse:
    """Read one record now, or else the first that is listed. Only a job stores it, briefly."""
    registered = find(request, "tool", name)
    if wants_a_job(prefer):
        return accepted(request, trials.Trial(registered.pk, body.item_id, as_json=True))
    return trials.document(trials.try_tool(request.auth, registered, body.item_id))


LifeCycle(router, "tool", "/tools/{name}", ToolReply, lambda one, _: _reply(one)).add_routes()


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
