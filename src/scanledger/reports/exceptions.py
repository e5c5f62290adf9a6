"""The matches of some receipts of one contract, with what people have done about them since."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Count, Max, QuerySet

from approvals.listing import with_status
from approvals.models import Request, RequestState
from receipts.models import Item, Receipt
from scans.models import ChangeKind, Finding, FindingChange, SavedContract

_MOST_RISKS = 100


class Row(NamedTuple):
    item_id: str
    label: str | None
    evidence: str | None
    finding: Finding | None  # A run for a time in the past opens none.


class Risk(NamedTuple):
    acceptance: FindingChange
    size: int
    until: Any
    agreed_by: str | None


class Exceptions:
    """An ID that matched in several of the receipts counts once, with its latest evidence."""

    def __init__(self, saved: SavedContract, receipts: Sequence[Receipt], most: int) -> None:
        self.owner = saved.owner
        self._most = most
        self._links = [link for receipt in receipts for link in receipt.chain()]
        self._matches = Item.objects.filter(receipt__in=self._links, outcome="matched")
        self._findings = saved.findings.filter(
            tool__name__in={one.tool_name for one in receipts},
            parameters_key__in={one.parameters_key for one in receipts},
            item_id__in=self._matches.values("item_id"),
        )

    @cached_property
    def count(self) -> int:
        return self._matches.values("item_id").distinct().count()

    @cached_property
    def rows(self) -> list[Row]:
        found = self._matches.order_by("receipt", "position")
        if len(self._links) > 1:
            found = self._matches.order_by("item_id", "-receipt").distinct("item_id")
        listed = list(found.values_list("item_id", "label", "detail")[: self._most])
        theirs = self._findings.filter(item_id__in=[row[0] for row in listed])
        findings = {
            one.item_id: one for one in theirs.select_related("assignee").order_by("receipt")
        }
        return [Row(*row, findings.get(row[0])) for row in listed]

    @property
    def left_out(self) -> int:
        return self.count - len(self.rows)

    @cached_property
    def by_assignee(self) -> list[tuple[str | None, int]]:
        counted = self._findings.outstanding().values_list("assignee__username")
        return list(counted.annotate(size=Count("pk")).order_by("-size", "assignee__username"))

    @cached_property
    def accepted(self) -> int:
        return self._findings.accepted().values("item_id").distinct().count()

    @cached_property
    def risks(self) -> list[Risk]:
        groups = self._findings.accepted().values_list("acceptance")
        sized = groups.annotate(Count("pk"), Max("accepted_until"), Max("pk")).order_by(
            "acceptance"
        )
        chosen = list(sized[:_MOST_RISKS])
        changes = FindingChange.objects.select_related("person").defer("findings")
        by_key = changes.in_bulk([row[0] for row in chosen])
        return [
            Risk(by_key[key], size, until, _second_person(by_key[key], finding))
            for key, size, until, finding in chosen
        ]

    @property
    def risks_left_out(self) -> int:
        return max(0, self.accepted - sum(risk.size for risk in self.risks))

    @cached_property
    def actions(self) -> QuerySet[Request]:
        approved = Request.objects.filter(
            proposal__receipt__in=self._links, state=RequestState.APPROVED
        )
        return with_status(approved).order_by("created_at")


def _second_person(acceptance: FindingChange, finding_id: int) -> str | None:
    if acceptance.kind != ChangeKind.ACCEPTANCE_ASKED:
        return None
    agreed = FindingChange.objects.filter(
        kind=ChangeKind.ACCEPTANCE_APPROVED, findings__contains=[finding_id], pk__gt=acceptance.pk
    )
    return agreed.values_list("person__username", flat=True).first()
