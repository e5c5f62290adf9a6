from datetime import date
from typing import Any, Literal
from uuid import UUID

import pydantic
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import transaction
from django.http import Http404
from django.shortcuts import get_object_or_404
from ninja import Router, Schema

from receipts.items import holding
from scanbase.actors import Actor
from scanledger.api.paging import by_number, narrowed
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Call
from scanledger.api.receipts import find_receipt
from scanloop.contracts.contract import AsOf, Severity
from scanloop.errors import Refusal, shown
from scanloop.records.documents import Document
from scanloop.records.times import instant
from scans.findings import lists, risks, triage
from scans.findings.words import phrase
from scans.models import Finding, Status
from scans.models.contracts import SEVERITIES
from scans.models.findings import FindingQuerySet
from scans.pages.finding_lists import with_evidence, with_parts

router = Router(tags=["Findings"], exclude_unset=True)

WorkStatus = Literal["to_do", "in_progress", "fixed"]


class Acceptance(Schema):
    reason: str
    by: str | None
    until: str | None
    awaits_review: bool


class FindingReply(Schema):
    id: int
    contract_id: UUID
    contract: str
    severity: Severity
    item_id: str
    label: str | None
    evidence: str | None
    state: Literal["new", "still", "resolved", "dropped"]
    doubt: str | None
    since: str
    receipt_id: UUID
    status: WorkStatus
    assignee: str | None
    due_on: date | None
    ticket_url: str
    accepted: bool
    acceptance: Acceptance | None
    url: str


class HistoryLine(Schema):
    at: str
    person: str | None
    kind: str
    words: str
    text: str


class FindingDetail(FindingReply):
    history: list[HistoryLine]


class FindingPage(Schema):
    items: list[FindingReply]
    total: int
    next_cursor: str | None


class Accepting(Document):
    reason: str
    until: AsOf


class FindingEdit(Document):
    """A key that is left out is left alone. Null clears one, and ends an acceptance."""

    assignee: str | None = None
    due_on: date | None = None
    status: WorkStatus | None = None
    ticket_url: str | None = None
    comment: str | None = None
    accept: Accepting | None = None


class BulkEdit(FindingEdit):
    ids: list[int] = pydantic.Field(min_length=1, max_length=triage.MAX_AT_ONCE)


class Changed(Schema):
    changed: int


def _reply(finding: Finding, evidence: str | None) -> dict[str, Any]:
    same = ("id", "contract_id", "item_id", "label", "state", "doubt", "status", "due_on")
    return {
        **{key: getattr(finding, key) for key in same},
        "contract": finding.contract.name,
        "severity": finding.contract.severity_name,
        "evidence": evidence,
        "since": instant(finding.since),
        "receipt_id": finding.receipt.public_id,
        "assignee": finding.assignee and finding.assignee.username,
        "ticket_url": finding.ticket_url,
        "accepted": finding.is_accepted,
        "acceptance": _acceptance(finding),
        "url": settings.SITE_URL + finding.get_absolute_url(),
    }


def _acceptance(finding: Finding) -> dict[str, Any] | None:
    change = finding.acceptance
    if change is None or not (finding.is_accepted or finding.awaits_review):
        return None
    return {
        "reason": change.text,
        "by": change.person and change.person.username,
        "until": finding.accepted_until and instant(finding.accepted_until),
        "awaits_review": finding.awaits_review,
    }


def _detail(request: Call, finding_id: int) -> dict[str, Any]:
    finding = get_object_or_404(with_parts(_visible(request)), pk=finding_id)
    history = [
        {
            "at": instant(one.at),
            "person": one.person and one.person.username,
            "kind": one.kind,
            "words": phrase(one.kind, one.detail, "it"),
            "text": one.text,
        }
        for one in finding.history()
    ]
    return _reply(*with_evidence([finding])[0]) | {"history": history}


def _visible(request: Call) -> FindingQuerySet:
    return Finding.objects.visible_to(request.auth.person)


@router.get("/findings", response={200: FindingPage, **PROBLEMS})
def list_findings(
    request: Call,
    state: lists.StateName = "open",
    contract_id: UUID | None = None,
    receipt_id: UUID | None = None,
    assignee: str = "",
    status: WorkStatus | None = None,
    severity: Severity | None = None,
    q: str = "",
    limit: int = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """Oldest first. With receipt_id, those that were last read by that receipt or its chain."""
    is_named = contract_id or receipt_id
    found = narrowed(
        _visible(request) if is_named else lists.in_use_by(request.auth.person),
        contract=contract_id,
        receipt__in=receipt_id and find_receipt(request, receipt_id).chain(),
        assignee__username=assignee,
        status=status,
        contract__severity=severity and SEVERITIES.index(severity),
    ).filter(lists.in_state(state))
    search = q.replace("\0", "")
    if search:
        found = found.filter(holding(search, "item_id", "label"))
    page = by_number(with_parts(found), limit, cursor)
    items = [_reply(*pair) for pair in with_evidence(page.rows)]
    return {"items": items, "total": found.count(), "next_cursor": page.next_cursor}


@router.patch("/findings", response={200: Changed, **PROBLEMS})
def change_findings(request: Call, body: BulkEdit) -> dict[str, int]:
    """Change many at once, or none of them."""
    chosen = _visible(request).filter(pk__in=[key for key in body.ids if 0 < key < 2**63])
    if chosen.count() != len(set(body.ids)):
        raise Http404
    return {"changed": _change(request.auth, chosen, body)}


@router.get("/findings/{finding_id}", response={200: FindingDetail, **PROBLEMS})
def get_finding(request: Call, finding_id: int) -> dict[str, Any]:
    """With its history, newest first."""
    return _detail(request, finding_id)


@router.patch("/findings/{finding_id}", response={200: FindingDetail, **PROBLEMS})
def change_finding(request: Call, finding_id: int, body: FindingEdit) -> dict[str, Any]:
    """Only a scan resolves a finding, and no token gives an acceptance its second person."""
    finding = get_object_or_404(_visible(request), pk=finding_id)
    _change(request.auth, Finding.objects.filter(pk=finding.pk), body)
    return _detail(request, finding_id)


@transaction.atomic
def _change(actor: Actor, chosen: FindingQuerySet, edit: FindingEdit) -> int:
    given = edit.model_fields_set
    counts = []
    triage.lock(chosen)  # All at once, before the first step takes the ledger's lock.
    if "assignee" in given:
        counts.append(triage.assign(actor, chosen, _person(edit.assignee)))
    if "due_on" in given:
        counts.append(triage.set_due(actor, chosen, edit.due_on))
    if edit.status:
        counts.append(triage.set_status(actor, chosen, Status(edit.status)))
    if "ticket_url" in given:
        counts.append(triage.set_ticket(actor, chosen, edit.ticket_url or ""))
    if edit.comment is not None:
        counts.append(triage.comment(actor, chosen, edit.comment))
    if edit.accept:
        counts.append(risks.accept(actor, chosen, edit.accept.reason, edit.accept.until))
    elif "accept" in given:
        counts.append(risks.end(actor, chosen))
    if not counts:
        raise Refusal("Give at least one key to change.")
    return max(counts)


def _person(name: str | None) -> Any:
    person = get_user_model().objects.filter(username=name).first()
    if name is not None and person is None:
        raise Refusal(f"There is no user {shown(name)}.", "assignee")
    return person
