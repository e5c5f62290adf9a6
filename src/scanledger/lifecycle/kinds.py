"""Every kind of thing that can be put away."""

from typing import Any

from scanledger.lifecycle.base import Managed
from scanledger.lifecycle.contracts import ManagedContract, ManagedSchedule
from scanledger.lifecycle.endpoints import ManagedAction, ManagedTool
from scanledger.lifecycle.files import ManagedSet, ManagedUpload
from scanledger.lifecycle.packs import ManagedPack, ManagedPackSchedule

_EVERY_KIND: list[type[Managed[Any]]] = [
    ManagedTool,
    ManagedAction,
    ManagedContract,
    ManagedSchedule,
    ManagedPack,
    ManagedPackSchedule,
    ManagedSet,
    ManagedUpload,
]
KINDS = {kind.kind: kind for kind in _EVERY_KIND}
