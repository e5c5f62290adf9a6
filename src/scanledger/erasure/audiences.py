"""Whose history a subject of the ledger is, for those who may not see every tool's."""

from collections.abc import Collection
from typing import Any

from approvals.models import Request
from receipts.models import Receipt
from scans.id_sets import as_uuid
from scans.models import IdSet, SavedContract, SavedPack

_BY_KIND: dict[str, tuple[Any, str]] = {
    "receipt": (Receipt, "public_id"),
    "contract": (SavedContract, "pk"),
    "proposal": (Request, "pk"),
    "standing": (Request, "pk"),
    "id_set": (IdSet, "pk"),
    "pack": (SavedPack, "pk"),
    "pack_run": (SavedPack, "runs"),
}


def tools_of(subject: str) -> Collection[str]:
    kind, _, key = subject.partition(":")
    if kind not in _BY_KIND:
        return [key] if kind == "tool" else []
    model, lookup = _BY_KIND[kind]
    thing = model.objects.filter(**{lookup: as_uuid(key)}).first()
    return sorted(thing.tool_names) if thing else []
