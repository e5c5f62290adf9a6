"""The matches of some receipts of one contract, with what people have done about them since."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import QuerySet

from approvals.listing import with_status
from approvals.models import Request, RequestState
from receipts.models import Item, Receipt
from scanloop.records.erased import or_erased
from scanloop.records.jsondata import decode_stored
from scanloop.records.values import one_line
from scans.models import ChangeKind, Finding, FindingChange, SavedContract

_MOST_RISKS = 100
_MOST_VALUES = 8
_BATCH = 10_000


class Row(NamedTuple):
    item_id: str
    evidence: str | None
    values: str
    finding: Finding | None  # A run for a time in the past opens none.


class Risk(NamedTuple):
    acceptance: FindingChange
    size: int
    until: datetime | None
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
        )

    @cached_property
    def _ids(self) -> dict[str, None]:
        """They meet the findings here. Just after a run, a join is planned for far too few rows."""
        in_order = self._matches.order_by("receipt", "position")
        return dict.fromkeys(in_order.values_list("item_id", flat=True).iterator(_BATCH))

    def _of_matches(self, findings: QuerySet[Finding], *columns: str) -> Iterator[tuple[Any, ...]]:
        rows = findings.values_list("item_id", *columns).iterator(_BATCH)
        return (row[1:] for row in rows if row[0] in self._ids)

    @property
    def count(self) -> int:
        return len(self._ids)

    @cached_property
    def rows(self) -> list[Row]:
        """Those that someone has yet to deal with come first."""
        outstanding = self._findings.outstanding().order_by("position")
        waiting = outstanding.values_list("item_id", flat=True).iterator(_BATCH)
        chosen = dict.fromkeys(islice((one for one in waiting if one in self._ids), self._most))
        others = (one for one in self._ids if one not in chosen)
        chosen |= dict.fromkeys(list(islice(others, self._most - len(chosen))))
        found = self._matches.filter(item_id__in=chosen).order_by("receipt")
        columns = ("item_id", "detail", "values", "erased_at")
        newest = {
            item_id: (or_erased(evidence, erased_at), _in_words(values))
            for item_id, evidence, values, erased_at in found.values_list(*columns)
        }
        theirs = self._findings.filter(item_id__in=chosen).select_related("assignee")
        findings = {one.item_id: one for one in theirs.order_by("receipt")}
        return [Row(one, *newest[one], findings.get(one)) for one in chosen]

    @property
    def left_out(self) -> int:
        return self.count - len(self.rows)

    @cached_property
    def by_assignee(self) -> list[tuple[str | None, int]]:
        rows = self._of_matches(self._findings.outstanding(), "assignee__username")
        return Counter(name for (name,) in rows).most_common()

    @cached_property
    def _accepted(self) -> dict[int, list[tuple[int, datetime | None]]]:
        """By acceptance: each finding, with when it expires."""
        groups = defaultdict(list)
        rows = self._of_matches(self._findings.accepted(), "acceptance", "pk", "accepted_until")
        for acceptance, key, until in rows:
            groups[acceptance].append((key, until))
        return groups

    @property
    def accepted(self) -> int:
        return sum(map(len, self._accepted.values()))

    @cached_property
    def risks(self) -> list[Risk]:
        changes = FindingChange.objects.filter(pk__in=sorted(self._accepted)[:_MOST_RISKS])
        risks = []
        for change in changes.select_related("person").defer("findings").order_by("pk"):
            group = self._accepted[change.pk]
            key, until = group[0]
            risks.append(Risk(change, len(group), until, _second_person(change, key)))
        return risks

    @property
    def risks_left_out(self) -> int:
        return max(0, self.accepted - sum(risk.size for risk in self.risks))

    @cached_property
    def actions(self) -> QuerySet[Request]:
        approved = Request.objects.filter(
            proposal__receipt__in=self._links, state=RequestState.APPROVED
        )
        return with_status(approved).order_by("created_at")


def _in_words(stored: str | None) -> str:
    values = decode_stored(stored) if stored else None
    single = ((name, one) for name, one in (values or {}).items() if not isinstance(one, list))
    return "; ".join(
        f"{name}: {'none' if one is None else one_line(str(one), 80)}"
        for name, one in islice(single, _MOST_VALUES)
    )


def _second_person(acceptance: FindingChange, finding_id: int) -> str | None:
    if acceptance.kind != ChangeKind.ACCEPTANCE_ASKED:
        return None
    agreed = FindingChange.objects.filter(
        kind=ChangeKind.ACCEPTANCE_APPROVED, findings__contains=[finding_id], pk__gt=acceptance.pk
    )
    return agreed.values_list("person__username", flat=True).first()
