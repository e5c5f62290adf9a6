"""The tool that finds everything else."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from django.db.models import Q, QuerySet
from pydantic import Field

from approvals.models import Proposal, RegisteredAction
from approvals.pages.wording import status_of
from scanbase.web.forms import filled
from scanledger.agents.calls import PREFIX, AgentTool, Answer, Caller, Offset
from scanledger.agents.results import PAGE, Result, as_many_as_fit, showing
from scanloop.contracts.parameters import Parameter
from scanloop.records.documents import Document
from scanloop.records.fields import Field as ToolField
from scanloop.records.fields import walk
from scanloop.records.times import instant
from scanloop.records.values import one_line
from scans.models import NamedSet, PackRun, RegisteredTool, Run, SavedContract, SavedPack

NAME = f"{PREFIX}find_resources"
Kind = Literal[
    "tools", "contracts", "packs", "id_sets", "actions", "receipts", "pack_runs", "proposals"
]
_FIELDS_IN_A_LIST = 25


class Find(Document):
    kind: Kind
    query: str | None = Field(
        None, max_length=200, description="Words in a name or description. Leave it out for all."
    )
    offset: Offset = 0


def pointer(kind: Kind) -> str:
    return f'Call {NAME} with kind="{kind}" to see those that exist.'


def _field(name: str, field: ToolField, about: int) -> str:
    described = f" ({one_line(field.description, about)})" if field.description else ""
    return f"{name}: {field.type}{' or null' * field.takes_null}{described}"


def _tool(registered: RegisteredTool) -> Result:
    tool = registered.current.definition
    fields = [_field(name, field, 80) for name, field in walk(tool.fields)]
    row = {"name": tool.name, "description": one_line(tool.description, 400), "label": tool.label}
    row_more = f'{len(fields):,} in all. For the rest, call again with query="{tool.name}".'
    more = {"more_fields": row_more} if len(fields) > _FIELDS_IN_A_LIST else {}
    takes = {name: list(tool.settings.query_parameters(name)) for name in tool.query_names()}
    queries = {"saved_queries": list(takes), "parameters_of_queries": filled(takes)}
    return filled(row | queries | {"fields": fields[:_FIELDS_IN_A_LIST], **more})


def _contract(saved: SavedContract) -> Result:
    contract = saved.current.definition
    ids = saved.current.id_set
    about = {
        "goal": one_line(contract.goal, 200),
        "tool": contract.tool,
        "rule": one_line(contract.rule, 400),
    }
    listed = f"{ids.count:,} fixed IDs" if ids else f"the saved query {contract.ids.query}"
    about["ids"] = listed
    related = {name: one.tool or "its other items" for name, one in contract.related.items()}
    parameters = [_parameter(one) for one in contract.parameters]
    more = {"related": related, "parameters": parameters}
    return filled({"contract_id": saved.pk, "name": saved.name, **about, **more})


def _parameter(parameter: Parameter) -> str:
    default = (
        "" if parameter.default is None else f", default {one_line(str(parameter.default), 80)}"
    )
    return _field(parameter.name, parameter, 80) + default


def _pack(saved: SavedPack) -> Result:
    goal = one_line(saved.current.definition.goal, 200)
    about = {"pack_id": saved.pk, "name": saved.name, "goal": goal}
    return filled(about | {"contracts": len(saved.contract_ids)})


def _pack_run(run: PackRun) -> Result:
    """Its verdict is not here, since that depends on who asks."""
    started_at = instant(run.created_at.replace(microsecond=0))
    return {"receipt_id": run.pk, "name": run.title, "started_at": started_at}


def _id_set(named: NamedSet) -> Result:
    inputs = [_field(name, field, 80) for name, field in walk(named.inputs, "input.")]
    return filled(
        {"set_id": named.pk, "name": named.name, "count": named.id_set.count, "columns": inputs}
    )


def _action(registered: RegisteredAction) -> Result:
    action = registered.current.definition
    about = {"description": one_line(action.description, 400), "effect": action.effect}
    payload = action.sender.payload_help
    return filled(
        {"name": action.name, **about, "approvers": action.approvers_needed, "payload": payload}
    )


def _run(run: Run) -> Result:
    result = str(run.receipt.verdict) if run.finished_at else "Not finished."
    about = {
        "tool": run.receipt.tool_name,
        "started_at": instant(run.created_at.replace(microsecond=0)),
    }
    return {"receipt_id": run.pk, "name": run.receipt.title, **about, "result": result}


def _proposal(proposal: Proposal) -> Result:
    name = f"{proposal.action.name} for {proposal.title}"
    return {"proposal_id": proposal.pk, "name": name, "status": str(status_of(proposal))}


class _Shelf(NamedTuple):
    rows: Callable[[Any], QuerySet[Any]]
    searched: tuple[str, ...]
    row: Callable[[Any], Result]


_SHELVES: dict[Kind, _Shelf] = {
    "tools": _Shelf(
        lambda user: RegisteredTool.objects.usable_by(user).with_current().order_by("name"),
        (),
        _tool,
    ),
    "actions": _Shelf(
        lambda user: (
            RegisteredAction.objects.visible_to(user).in_use().with_current().order_by("name")
        ),
        (),
        _action,
    ),
    "contracts": _Shelf(
        lambda user: (
            SavedContract.objects.visible_to(user)
            .in_use()
            .filter(listed=True)
            .with_current()
            .order_by("name")
        ),
        ("name", "tool__name"),
        _contract,
    ),
    "packs": _Shelf(
        lambda user: SavedPack.objects.visible_to(user).in_use().with_current().order_by("name"),
        ("name",),
        _pack,
    ),
    "pack_runs": _Shelf(
        lambda user: PackRun.objects.visible_to(user).for_lists(), ("pack__name",), _pack_run
    ),
    "id_sets": _Shelf(
        lambda user: NamedSet.objects.visible_to(user).in_use().order_by("-created_at"),
        ("name",),
        _id_set,
    ),
    "receipts": _Shelf(
        lambda user: Run.objects.visible_to(user).for_lists(),
        ("receipt__title", "tool__name"),
        _run,
    ),
    "proposals": _Shelf(
        lambda user: Proposal.objects.visible_to(user).for_lists(),
        ("title", "action__name"),
        _proposal,
    ),
}


def _holding(shelf: _Shelf, rows: QuerySet[Any], words: list[str]) -> QuerySet[Any]:
    """Those that hold every word. An address is no part of what is searched."""
    if shelf.searched or not words:
        either = (
            Q(*(Q(**{f"{name}__icontains": word}) for name in shelf.searched), _connector=Q.OR)
            for word in words
        )
        return rows.filter(*either)
    texts = {one.pk: f"{one.name} {one.current.definition.description}".casefold() for one in rows}
    return rows.filter(
        pk__in=[
            key for key, text in texts.items() if all(word.casefold() in text for word in words)
        ]
    )


def _find(caller: Caller, given: Find) -> Answer:
    shelf = _SHELVES[given.kind]
    offset = given.offset
    rows = shelf.rows(caller.actor.person)
    named = rows.filter(name=given.query or "").first() if given.kind == "tools" else None
    if named:
        return Answer(_one_tool(named, offset), f"tool:{named.name}")
    found = _holding(shelf, rows, (given.query or "").split())
    total = found.count()
    page = list(map(shelf.row, found[offset : offset + PAGE]))
    if not total:
        others = rows.count()
        advice = (
            f"Leave query out to list all {others:,}."
            if others
            else "There are none that you may use."
        )
        return Answer({given.kind: [], "showing": f"Showing 0 of 0 {given.kind}. {advice}"})
    return Answer(
        as_many_as_fit(
            page,
            lambda some: {
                given.kind: some,
                "showing": showing(given.kind, len(some), total, offset),
            },
        )
    )


def _one_tool(registered: RegisteredTool, offset: int) -> Result:
    tool = registered.current.definition
    about = {key: value for key, value in _tool(registered).items() if "fields" not in key}
    about["description"] = one_line(tool.description, 1_000)
    fields = [_field(name, field, 300) for name, field in walk(tool.fields)]
    return as_many_as_fit(
        fields[offset : offset + 100],
        lambda some: {
            "tools": [about | {"fields": some}],
            "showing": showing("fields", len(some), len(fields), offset),
        },
    )


TOOL = AgentTool(
    NAME,
    "Look things up",
    "Returns what you may use, with names beside IDs: read tools with their fields and saved "
    "queries, saved contracts and packs, uploaded ID sets, actions, or recent receipts and "
    "proposals. "
    "Use it first, and whenever you need a name or an ID; never guess one. "
    f"It does not search the records themselves: {PREFIX}run_scan does that. "
    'Give a kind and optionally words, as in {"kind": "tools", "query": "billing"}; a tool\'s '
    "exact name gives all its fields. It is read-only, and changes nothing.",
    Find,
    _find,
)
