"""A change to findings, in words. A finding's history and the ledger both say it so."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

from django.utils import dateformat

from scans.models import ChangeKind, Status

Detail = Mapping[str, Any]


def _day(text: str) -> str:
    return dateformat.format(date.fromisoformat(text), "j M Y")


# {} stands for the findings.
_PHRASES: dict[str, str | Callable[[Detail], str]] = {
    ChangeKind.ASSIGNED: lambda detail: (
        f"assigned {{}} to {detail['assignee']}" if detail["assignee"] else "left {} with nobody"
    ),
    ChangeKind.DUE_SET: lambda detail: (
        f"made {{}} due on {_day(detail['due_on'])}"
        if detail["due_on"]
        else "took the due date off {}"
    ),
    ChangeKind.STATUS_SET: lambda detail: f"set {{}} to “{Status(detail['status']).label}”",
    ChangeKind.TICKET_SET: lambda detail: (
        "took the ticket off {}" if detail["cleared"] else "linked {} to a ticket"
    ),
    ChangeKind.COMMENTED: "commented on {}",
    ChangeKind.ACCEPTANCE_ASKED: "asked to accept the risk of {}",
    ChangeKind.ACCEPTANCE_APPROVED: "agreed to accept the risk of {}",
    ChangeKind.ACCEPTANCE_REJECTED: "refused to accept the risk of {}",
    ChangeKind.ACCEPTED: "accepted the risk of {}",
    ChangeKind.ACCEPTANCE_ENDED: "ended the acceptance of {}",
    ChangeKind.ACCEPTANCE_EXPIRED: "found that the acceptance of {} had expired",
    ChangeKind.ACCEPTANCE_LAPSED: "read other values, which ended the acceptance of {}",
    ChangeKind.NOT_FIXED: "found {} still matching after being marked as fixed",
    ChangeKind.RESOLVED: "found {} no longer matching, and so resolved",
    ChangeKind.REOPENED: "found {} matching again, and so reopened",
    ChangeKind.ENDED_TO_ERASE: "ended {}, as an approved erasure asked",
}


def phrase(kind: str, detail: Detail, which: str) -> str:
    words = _PHRASES[kind]
    return (words(detail) if callable(words) else words).replace("{}", which, 1)
