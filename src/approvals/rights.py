"""Who may propose. The services enforce this, and a status asks it ahead of time."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import PermissionDenied

from scanbase.actors import Actor
from scanbase.audiences import require_member
from scans.models import SavedContract


def require_proposer(actor: Actor, tool_names: Collection[str]) -> None:
    actor.require("approvals.propose")
    require_member(actor.person, *tool_names)


def may_propose(person: Any, saved: SavedContract) -> bool:
    """From the receipts of this contract."""
    try:
        require_proposer(Actor(person, "page"), saved.tool_names)
    except PermissionDenied:
        return False
    return SavedContract.objects.visible_to(person).filter(pk=saved.pk).exists()
