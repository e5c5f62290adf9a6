from typing import Any, Literal

import pydantic
from django.http import HttpResponse
from ninja import Router, Status

from approvals import actions
from approvals.action import Action
from approvals.models import RegisteredAction
from scanledger.api import versions
from scanledger.api.life_cycle import LifeCycle, find
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanledger.api.versions import IF_MATCH

router = Router(tags=["Approvals"], exclude_unset=True)


class ActionReply(pydantic.BaseModel):
    name: str
    version: int
    description: str = ""
    kind: str
    config: dict[str, Any]
    effect: Literal["reversible", "irreversible"]
    approvers: int
    expires_after_hours: float
    archived: bool = False
    applied_from: str = ""


class ActionChange(Action):
    """It takes the further keys of a reply, so that one can be changed and sent back."""

    version: int | None = None
    archived: bool = False
    applied_from: str = ""


def _action(registered: RegisteredAction, number: int | None = None) -> dict[str, Any]:
    version = versions.chosen(registered, number)
    action = version.definition
    more = {"version": version.number, "approvers": action.approvers_needed}
    return {**action.definition(), **more, **versions.standing(registered)}


@router.post(
    "/actions",
    operation_id="scanledger_api_approvals_register_action",
    response={201: ActionReply, **PROBLEMS},
    auth=Bearer("approvals.register_actions"),
)
def register_action(request: Call, action: Action) -> Status[Any]:
    """Register an action. Its secrets are stored encrypted, and no reply holds them."""
    return Status(201, _action(actions.register(request.auth, action)))


@router.get(
    "/actions",
    operation_id="scanledger_api_approvals_list_actions",
    response={200: list[ActionReply], **PROBLEMS},
)
def list_actions(request: Call, archived: bool = False) -> list[dict[str, Any]]:
    """The newest version of each action, by name."""
    found = versions.shelf(RegisteredAction.objects.visible_to(request.auth.person), archived)
    return [_action(one) for one in found.with_current().order_by("name")]


@router.get("/actions/{name}", response={200: ActionReply, **PROBLEMS})
def get_action(
    request: Call, response: HttpResponse, name: str, version: int | None = None
) -> dict[str, Any]:
    """Its newest version, or the one that is asked for."""
    reply = _action(find(request, "action", name), version)
    versions.tag(response, reply["version"])
    return reply


@router.put(
    "/actions/{name}",
    response={200: ActionReply, **PROBLEMS},
    auth=Bearer("approvals.register_actions"),
)
def change_action(
    request: Call,
    response: HttpResponse,
    name: str,
    action: ActionChange,
    shares_secrets: bool = False,
    if_match: str | None = IF_MATCH,
) -> dict[str, Any]:
    """Save a new version, which voids every approval of it. Secrets that are left out are kept."""
    registered = find(request, "action", name)
    based_on = versions.based_on(registered, if_match, action.version)
    before = registered.current.definition
    wanted = action.only(Action)
    if (wanted.approvers, wanted.effect) == (before.approvers_needed, before.effect):
        wanted = wanted.model_copy(update={"approvers": before.approvers})  # A reply spells it out.
    edited = actions.edit(request.auth, registered, wanted, based_on, shares_secrets=shares_secrets)
    versions.tag(response, edited.current.number)
    return _action(edited)


LifeCycle(
    router, "action", "/actions/{name}", ActionReply, lambda one, _: _action(one)
).add_routes()
