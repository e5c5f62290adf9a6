from datetime import date
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from ninja import Router, Schema, Status

from scanledger.api import versions
from scanledger.api.life_cycle import LifeCycle, find
from scanledger.api.paging import narrowed
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call, file_reply
from scanledger.api.receipts import ItemReply
from scanledger.api.versions import IF_MATCH
from scanledger.reports import writing
from scanloop.contracts.contract import Contract
from scanloop.records.documents import Document, ZoneName
from scanloop.records.outcomes import item_document
from scans import contracts, previews
from scans.models import SavedContract

router = Router(tags=["Contracts"], exclude_unset=True)


class ContractReply(Contract):
    id: UUID
    version: int
    archived: bool = False
    applied_from: str = ""


class ContractChange(Contract):
    """It takes the further keys of a reply, so that one can be changed and sent back."""

    id: UUID | None = None
    version: int | None = None
    archived: bool = False
    applied_from: str = ""


class PreviewRequest(Document):
    contract: Contract
    item_id: str | None = None
    parameters: dict[str, Any] | None = None


class PreviewReply(Schema):
    ids: int
    counted_all: bool
    trouble: str | None
    warnings: list[str]
    items: list[ItemReply]


def _reply(saved: SavedContract, number: int | None = None) -> dict[str, Any]:
    version = versions.chosen(saved, number)
    more = {"id": saved.id, "version": version.number}
    return {**version.definition.definition(), **more, **versions.standing(saved)}


@router.post("/contracts", response={201: ContractReply, **PROBLEMS}, auth=Bearer("scans.operate"))
def save_contract(request: Call, contract: Contract) -> Status[Any]:
    """Check and save a contract. A list of IDs is frozen, and comes back as a set."""
    return Status(201, _reply(contracts.create(request.auth, contract)))


@router.get("/contracts", response={200: list[ContractReply], **PROBLEMS})
def list_contracts(
    request: Call, name: str = "", tool: str = "", archived: bool = False
) -> list[dict[str, Any]]:
    """The newest version of each saved contract, by name."""
    visible = SavedContract.objects.visible_to(request.auth.person).filter(listed=True)
    found = narrowed(versions.shelf(visible, archived), name=name, tool__name=tool)
    return [_reply(saved) for saved in found.with_current().order_by("name")]


@router.get("/contracts/{contract_id}", response={200: ContractReply, **PROBLEMS})
def get_contract(
    request: Call, response: HttpResponse, contract_id: UUID, version: int | None = None
) -> dict[str, Any]:
    """Its newest version, or the one that is asked for."""
    reply = _reply(find(request, "contract", contract_id), version)
    versions.tag(response, reply["version"])
    return reply


@router.put(
    "/contracts/{contract_id}",
    response={200: ContractReply, **PROBLEMS},
    auth=Bearer("scans.operate"),
)
def change_contract(
    request: Call,
    response: HttpResponse,
    contract_id: UUID,
    contract: ContractChange,
    if_match: str | None = IF_MATCH,
) -> dict[str, Any]:
    """Check it, run its examples, and save a new version, unless nothing differs."""
    saved = find(request, "contract", contract_id)
    based_on = versions.based_on(saved, if_match, contract.version)
    edited = contracts.edit(request.auth, saved, contract.only(Contract), based_on)
    versions.tag(response, edited.current.number)
    return _reply(edited)


@router.get(
    "/contracts/{contract_id}/report", response=PROBLEMS, openapi_extra=file_reply("text/html")
)
def get_period_report(
    request: Call, contract_id: UUID, first: date, last: date, timezone: ZoneName = "UTC"
) -> HttpResponse:
    """The evidence report of the runs that began from the first day to the last."""
    saved = find(request, "contract", contract_id)
    return writing.of_period(request.auth, saved, first, last, timezone).response()


@router.post("/previews", response={200: PreviewReply, **PROBLEMS}, auth=Bearer("scans.preview"))
def preview_contract(request: Call, body: PreviewRequest) -> dict[str, Any]:
    """Try a contract on its first few IDs, or on one. Nothing is stored."""
    tried = previews.preview(
        request.auth,
        body.contract,
        item_id=body.item_id,
        count_ids=True,
        parameters=body.parameters,
    )
    return {
        "ids": tried.count,
        "counted_all": tried.counted_all,
        "trouble": tried.trouble,
        "warnings": [warning.message for warning in tried.warnings],
        "items": [item_document(body.contract.tool, item) for item in tried.items],
    }


LifeCycle(
    router, "contract", "/contracts/{contract_id}", ContractReply, lambda one, _: _reply(one)
).add_routes()
