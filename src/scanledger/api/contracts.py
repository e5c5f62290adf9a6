from typing import Any
from uuid import UUID

from ninja import Router, Status

from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanloop.contracts.contract import Contract
from scans import contracts
from scans.models import SavedContract

router = Router(tags=["Contracts"], exclude_unset=True)


class ContractReply(Contract):
    id: UUID
    version: int


def _reply(saved: SavedContract) -> dict[str, Any]:
    return saved.current.definition.definition() | {"id": saved.id, "version": saved.current.number}


@router.post("/contracts", response={201: ContractReply, **PROBLEMS}, auth=Bearer("scans.operate"))
def save_contract(request: Call, contract: Contract) -> Status[Any]:
    """Check and save a contract. A list of IDs is frozen, and comes back as a set."""
    return Status(201, _reply(contracts.create(request.auth, contract)))


@router.get("/contracts", response={200: list[ContractReply], **PROBLEMS})
def list_contracts(request: Call) -> list[dict[str, Any]]:
    """The newest version of each saved contract, by name."""
    visible = SavedContract.objects.visible_to(request.auth.person).in_use().with_current()
    return [_reply(saved) for saved in visible.filter(listed=True).order_by("name")]
