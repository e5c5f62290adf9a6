"""What was proposed and sent for a finding."""

from collections.abc import Sequence
from typing import Any

from django.db.models import F

from approvals.models import Send
from approvals.models.sends import key_of
from scanloop.contracts import parameters
from scanloop.records.jsondata import decode_stored
from scans.models import Finding


def sends_of(findings: Sequence[Finding], *, with_a_reply: bool = False) -> dict[int, list[Any]]:
    """By each finding's key, newest first: those for its item, contract, tool and parameters."""
    found: dict[int, list[Any]] = {one.pk: [] for one in findings}
    places = {
        (one.contract_id, one.tool_id, one.parameters_key, one.item_id): one.pk for one in findings
    }
    sends: Any = (
        Send.objects.current()
        .filter(item_key__in=[key_of(one.item_id) for one in findings])
        .annotate(
            contract=F("proposal__receipt__run__contract_version__contract"),
            parameters=F("proposal__receipt__parameters_json"),
        )
        .filter(contract__in={one.contract_id for one in findings})
        .select_related("action", "proposal")
        .defer("payload")
        .order_by("-proposal__created_at")
    )
    for send in sends.filter(reply__isnull=False) if with_a_reply else sends:
        values = parameters.key_of(decode_stored(send.parameters or "{}"))
        place = (send.contract, send.proposal.tool_id, values, send.item_id)
        if place in places:
            found[places[place]].append(send)
    return found
