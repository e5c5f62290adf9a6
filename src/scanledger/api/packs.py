from typing import Any
from uuid import UUID

from django.db import transaction
from django.http import HttpResponse
from ninja import Router, Schema, Status

from scanledger.api import versions
from scanledger.api.life_cycle import LifeCycle, find
from scanledger.api.paging import narrowed
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanledger.api.versions import IF_MATCH
from scanledger.definitions.documents import PackInFile
from scanledger.followups.packs import save_pack
from scanloop.contracts.pack import Pack, PackNotices
from scanloop.errors import under
from scans.id_sets import as_uuid
from scans.models import SavedContract, SavedPack
from scans.packs import schedules

router = Router(tags=["Packs"], exclude_unset=True)

_OPERATOR = Bearer("scans.operate")


class PackReply(Schema):
    id: UUID
    version: int
    name: str
    goal: str
    contracts: list[str]
    hidden: int
    parameters: dict[str, Any]
    notify: PackNotices | None
    archived: bool = False
    applied_from: str = ""


class PackChange(PackInFile):
    """It takes the further keys of a reply, so that one can be changed and sent back."""

    id: UUID | None = None
    version: int | None = None
    hidden: int = 0
    archived: bool = False
    applied_from: str = ""


def _names_seen(request: Call) -> dict[UUID, str]:
    visible = SavedContract.objects.visible_to(request.auth.person).filter(listed=True)
    return dict(visible.values_list("pk", "name"))


def _document(
    saved: SavedPack, names: dict[UUID, str], number: int | None = None
) -> dict[str, Any]:
    version = versions.chosen(saved, number)
    pack = version.definition
    shown = [names[key] for key in map(as_uuid, pack.contracts) if key in names]
    hidden = len(pack.contracts) - len(shown)
    return {
        "id": saved.pk,
        "version": version.number,
        "name": pack.name,
        "goal": pack.goal,
        "contracts": shown,
        "hidden": hidden,
        "parameters": {} if hidden else pack.parameters,
        "notify": pack.notify and pack.notify.model_dump(),
        **versions.standing(saved),
    }


def _reply(saved: SavedPack, request: Call) -> dict[str, Any]:
    return _document(saved, _names_seen(request))


@transaction.atomic
def _save(
    request: Call, pack: PackInFile, saved: SavedPack | None, based_on: int | None
) -> SavedPack:
    saved = save_pack(request.auth, pack.only(Pack), saved, based_on)
    if pack.schedule:
        with under("schedule"):
            schedules.save(request.auth, saved, pack.schedule)
    return saved


@router.post("/packs", response={201: PackReply, **PROBLEMS}, auth=_OPERATOR)
def create_pack(request: Call, pack: PackInFile) -> Status[Any]:
    """Save a pack of contracts that exist, by their names."""
    return Status(201, _reply(_save(request, pack, None, None), request))


@router.get("/packs", response={200: list[PackReply], **PROBLEMS})
def list_packs(request: Call, name: str = "", archived: bool = False) -> list[dict[str, Any]]:
    """The newest version of each, by name. `hidden` counts the contracts that you may not see."""
    found = narrowed(
        versions.shelf(SavedPack.objects.visible_to(request.auth.person), archived), name=name
    )
    names = _names_seen(request)
    return [_document(saved, names) for saved in found.with_current().order_by("name")]


@router.get("/packs/{pack_id}", response={200: PackReply, **PROBLEMS})
def get_pack(
    request: Call, response: HttpResponse, pack_id: UUID, version: int | None = None
) -> dict[str, Any]:
    """Its newest version, or the one that is asked for."""
    reply = _document(find(request, "pack", pack_id), _names_seen(request), version)
    versions.tag(response, reply["version"])
    return reply


@router.put("/packs/{pack_id}", response={200: PackReply, **PROBLEMS}, auth=_OPERATOR)
def change_pack(
    request: Call,
    response: HttpResponse,
    pack_id: UUID,
    pack: PackChange,
    if_match: str | None = IF_MATCH,
) -> dict[str, Any]:
    """Save a new version, unless nothing differs. With no schedule, it keeps the one it has."""
    saved = find(request, "pack", pack_id)
    edited = _save(request, pack, saved, versions.based_on(saved, if_match, pack.version))
    versions.tag(response, edited.current.number)
    return _reply(edited, request)


LifeCycle(router, "pack", "/packs/{pack_id}", PackReply, _reply).add_routes()
