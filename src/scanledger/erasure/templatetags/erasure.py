"""What other apps' pages show of holds, erasures and retention."""

from datetime import datetime
from typing import Any

from django import template

from receipts.models import Receipt
from scanledger.erasure.models import Erasure, StoredPolicy
from scanloop.contracts.tool import Tool
from scans.models import Hold, PackRun, SavedContract

register = template.Library()


@register.filter
def holds_on(thing: SavedContract | PackRun | Receipt) -> list[Hold]:
    in_force = Hold.objects.in_force()
    if isinstance(thing, Receipt):
        return list(in_force.over_receipt(thing)) if in_force.exists() else []
    return list(
        in_force.filter(**{"pack_run" if isinstance(thing, PackRun) else "contract": thing})
    )


@register.filter
def erasures_waiting_for(user: Any) -> list[Erasure]:
    return list(Erasure.objects.waiting_for(user).order_by("asked_at")[:20])


@register.simple_tag
def erased_in(receipt: Receipt) -> dict[str, int | datetime] | None:
    """Over its chain. None if nothing was."""
    counts = [link.erased for link in receipt.chain() if link.erased.last_at]
    if not counts:
        return None
    return {
        "values": sum(one.items for one in counts),
        "records": sum(one.records for one in counts),
        "last_at": max(one.last_at for one in counts if one.last_at),
    }


@register.filter
def periods_of(tool: Tool) -> list[tuple[str, int | None]]:
    """Those that hold for it, whether they are its own or the installation's."""
    days = StoredPolicy.current().keep_days.model_dump() | tool.keep_days.model_dump(
        exclude_none=True
    )
    return [("Non-matches", days["values"]), ("Matches and failures", days["matches"])]
