"""The schedules of contracts and of packs."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.http import HttpResponse
from ninja import Router, Schema

from receipts.proofs import sha256
from scanledger.api import versions
from scanledger.api.life_cycle import LifeCycle, find
from scanledger.api.paging import newest_first
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call
from scanledger.api.versions import IF_MATCH
from scanledger.definitions import schedules as documents
from scanledger.definitions.documents import ContractSchedule
from scanledger.followups.status import status_of, status_of_pack
from scanloop.contracts.pack import Timing
from scanloop.records.documents import Document
from scanloop.records.jsondata import encode
from scanloop.records.times import instant
from scans import schedules
from scans.models import PackSchedule, Schedule
from scans.packs import schedules as pack_schedules

router = Router(tags=["Schedules"], exclude_unset=True)

_OPERATOR = Bearer("scans.operate")
_OF_CONTRACT = "/contracts/{contract_id}/schedule"
_OF_PACK = "/packs/{pack_id}/schedule"


class _Standing(Document):
    """A reply's further keys. A change may send them back, and only `version` then counts."""

    contract_id: UUID | None = None
    pack_id: UUID | None = None
    name: str | None = None
    version: str | None = None
    owner: str | None = None
    status: str | None = None
    trouble: str | None = None
    next_run: str | None = None
    archived: bool = False


class ScheduleDocument(_Standing, ContractSchedule):
    pass


class PackScheduleDocument(_Standing, Timing):
    pass


class TickReply(Schema):
    due_at: str
    run_id: UUID | None
    missed: int
    last_missed_at: str | None
    note: str


class TickPage(Schema):
    items: list[TickReply]
    next_cursor: str | None


def _document(schedule: Schedule | PackSchedule) -> dict[str, Any]:
    document = (
        documents.document_of(schedule) if isinstance(schedule, Schedule) else schedule.timing
    )
    return document.model_dump(exclude_none=True) | {"parameters": document.parameters}


def _version(schedule: Schedule | PackSchedule | None) -> str | None:
    if schedule is None:
        return None
    return sha256(encode([_document(schedule), schedule.archived_at]))[:16]


def _reply(schedule: Schedule | PackSchedule, _: object = None) -> dict[str, Any]:
    if isinstance(schedule, Schedule):
        status = status_of(schedule)
        whose = {"contract_id": schedule.pk, "name": schedule.contract.name}
    else:
        status = status_of_pack(schedule)
        whose = {"pack_id": schedule.pk, "name": schedule.pack.name}
    return {
        **_document(schedule),
        **whose,
        "version": _version(schedule),
        "owner": schedule.owner.username,
        "status": status.word.lower().replace(" ", "_"),
        "trouble": status.reason or None,
        "next_run": status.next_run and instant(status.next_run),
        "archived": schedule.archived_at is not None,
    }


def _tagged(response: HttpResponse, schedule: Schedule | PackSchedule) -> dict[str, Any]:
    versions.tag(response, _version(schedule))
    return _reply(schedule)


def _require(model: Any, key: UUID, *conditions: str | None) -> None:
    """Call it inside the transaction that makes the change."""
    before = model.objects.select_for_update(no_key=True).filter(pk=key).first()
    for condition in conditions:
        versions.require(condition, _version(before))


def _history(schedule: Schedule | PackSchedule, limit: int, cursor: str) -> dict[str, Any]:
    page = newest_first(schedule.ticks.all(), "due_at", limit, cursor)
    items = [
        {
            "due_at": instant(tick.due_at),
            "run_id": tick.run_id,
            "missed": tick.missed,
            "last_missed_at": tick.last_missed_at and instant(tick.last_missed_at),
            "note": tick.note,
        }
        for tick in page.rows
    ]
    return {"items": items, "next_cursor": page.next_cursor}


@router.get("/schedules", response={200: list[ScheduleDocument], **PROBLEMS})
def list_schedules(request: Call, archived: bool = False) -> list[dict[str, Any]]:
    """Those of contracts, and then those of packs."""
    person = request.auth.person
    of_contracts = Schedule.objects.visible_to(person).order_by("contract__name")
    of_packs = PackSchedule.objects.visible_to(person).order_by("pack__name")
    return [
        _reply(one) for rows in (of_contracts, of_packs) for one in versions.shelf(rows, archived)
    ]


@router.get(_OF_CONTRACT, response={200: ScheduleDocument, **PROBLEMS})
def get_schedule(request: Call, response: HttpResponse, contract_id: UUID) -> dict[str, Any]:
    return _tagged(response, find(request, "schedule", contract_id))


@router.put(_OF_CONTRACT, response={200: ScheduleDocument, **PROBLEMS}, auth=_OPERATOR)
def set_schedule(
    request: Call,
    response: HttpResponse,
    contract_id: UUID,
    schedule: ScheduleDocument,
    if_match: str | None = IF_MATCH,
) -> dict[str, Any]:
    """Make or replace it. It then runs in your name. Set paused to pause or resume it."""
    saved = find(request, "contract", contract_id)
    with transaction.atomic():
        _require(Schedule, saved.pk, if_match, schedule.version)
        stored = documents.save(request.auth, saved, schedule.only(ContractSchedule))
    return _tagged(response, stored)


@router.post(f"{_OF_CONTRACT}/pause", response={200: ScheduleDocument, **PROBLEMS}, auth=_OPERATOR)
def pause_schedule(request: Call, contract_id: UUID) -> dict[str, Any]:
    schedules.pause(request.auth, find(request, "schedule", contract_id).contract)
    return _reply(find(request, "schedule", contract_id))


@router.post(f"{_OF_CONTRACT}/resume", response={200: ScheduleDocument, **PROBLEMS}, auth=_OPERATOR)
def resume_schedule(request: Call, contract_id: UUID) -> dict[str, Any]:
    schedules.resume(request.auth, find(request, "schedule", contract_id).contract)
    return _reply(find(request, "schedule", contract_id))


@router.get(f"{_OF_CONTRACT}/history", response={200: TickPage, **PROBLEMS})
def list_due_times(
    request: Call, contract_id: UUID, limit: int = 100, cursor: str = ""
) -> dict[str, Any]:
    """Each time that it fell due, with its run or why there was none. Newest first."""
    return _history(find(request, "schedule", contract_id), limit, cursor)


@router.get(_OF_PACK, response={200: PackScheduleDocument, **PROBLEMS})
def get_pack_schedule(request: Call, response: HttpResponse, pack_id: UUID) -> dict[str, Any]:
    return _tagged(response, find(request, "pack_schedule", pack_id))


@router.put(_OF_PACK, response={200: PackScheduleDocument, **PROBLEMS}, auth=_OPERATOR)
def set_pack_schedule(
    request: Call,
    response: HttpResponse,
    pack_id: UUID,
    schedule: PackScheduleDocument,
    if_match: str | None = IF_MATCH,
) -> dict[str, Any]:
    """Make or replace it. It then runs in your name. Set paused to pause or resume it."""
    pack = find(request, "pack", pack_id)
    with transaction.atomic():
        _require(PackSchedule, pack.pk, if_match, schedule.version)
        stored = pack_schedules.save(request.auth, pack, schedule.only(Timing))
    return _tagged(response, stored)


@router.post(f"{_OF_PACK}/pause", response={200: PackScheduleDocument, **PROBLEMS}, auth=_OPERATOR)
def pause_pack_schedule(request: Call, pack_id: UUID) -> dict[str, Any]:
    pack_schedules.pause(request.auth, find(request, "pack_schedule", pack_id).pack)
    return _reply(find(request, "pack_schedule", pack_id))


@router.post(f"{_OF_PACK}/resume", response={200: PackScheduleDocument, **PROBLEMS}, auth=_OPERATOR)
def resume_pack_schedule(request: Call, pack_id: UUID) -> dict[str, Any]:
    pack_schedules.resume(request.auth, find(request, "pack_schedule", pack_id).pack)
    return _reply(find(request, "pack_schedule", pack_id))


@router.get(f"{_OF_PACK}/history", response={200: TickPage, **PROBLEMS})
def list_pack_due_times(
    request: Call, pack_id: UUID, limit: int = 100, cursor: str = ""
) -> dict[str, Any]:
    """Each time that it fell due, with its run or why there was none. Newest first."""
    return _history(find(request, "pack_schedule", pack_id), limit, cursor)


LifeCycle(router, "schedule", _OF_CONTRACT, ScheduleDocument, _reply, _version).add_routes()
LifeCycle(router, "pack_schedule", _OF_PACK, PackScheduleDocument, _reply, _version).add_routes()
