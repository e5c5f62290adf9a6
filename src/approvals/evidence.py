"""A request as it is stored, in the form that `approvals.proofs` checks."""

from collections.abc import Iterator
from typing import Any

from approvals.models import Proposal, Request, Send, Standing
from approvals.proofs import DecisionRecord, RequestRecord, SendRecord, sends_hash
from receipts.proofs import sha256
from scanloop.records.times import instant

HASH_VERSION = 1


def header_of(request: Request) -> dict[str, Any]:
    """All that its hash covers, but for the payloads."""
    version = request.action_version
    specific = request.specific
    header: dict[str, Any] = {
        "version": HASH_VERSION,
        "id": str(request.id),
        "revision": request.revision,
        "action": [version.number, sha256(version.json)],
        "template": request.template_json,
    }
    if request.salt:
        header["salt"] = request.salt
    if request.grouping_json:
        header["grouping"] = request.grouping_json
    if not isinstance(specific, Standing):
        return header | {"receipt": specific.receipt.digest}
    header |= {"contract": sha256(specific.contract_version.json), "cap": specific.cap}
    if specific.parameters_json:
        header["parameters"] = sha256(specific.parameters_json)
    if specific.related_versions:
        header["related_tools"] = [sha256(one.json) for one in specific.related_versions]
    return header | {
        "tool": sha256(specific.tool_version.json),
        "until": instant(specific.valid_until),
    }


def request_record(request: Request) -> RequestRecord:
    columns = (
        "kind",
        "person__username",
        "route",
        "at",
        "comment",
        "hash",
        "item_id",
        "items",
        "gaps_acknowledged",
        "salt",
    )
    proposal = request.specific if isinstance(request.specific, Proposal) else None
    return RequestRecord(
        kind=request.subject.partition(":")[0],
        state=request.state,
        hash=request.hash,
        proposer=request.proposer.username,
        route=request.route,
        receipt=str(proposal.receipt.public_id) if proposal else None,
        delivering=bool(proposal and proposal.next_turn_at),
        reason=request.reason,
        approvers_needed=request.approvers_needed,
        covered_by=str(request.covered_by_id) if request.covered_by_id else None,
        action=request.action_version.json,
        header=header_of(request),
        decisions=[
            DecisionRecord(*row) for row in request.decisions.order_by("pk").values_list(*columns)
        ],
    )


def send_records(request: Request) -> Iterator[SendRecord]:
    for send in Send.objects.filter(proposal=request.pk).current().order_by("position").iterator():
        in_hash = send.was_put_forward(request)
        ending = (send.state, send.attempts, send.sent_at, send.note, send.reply)
        yield SendRecord(str(send.pk), send.position, send.item_id, send.payload, in_hash, *ending)


def ending_of(request: Request) -> dict[str, str]:
    """For the ledger's entry, once nothing is left to send."""
    return {"sends_hash": sends_hash(send_records(request), request.salt)}
