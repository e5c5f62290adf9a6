"""What waits for one person."""

from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.urls import reverse

from approvals.drafts import DID_NOT_GO, left_undone
from approvals.inbox import to_review
from approvals.models import (
    Decision,
    DecisionKind,
    Proposal,
    Request,
    RequestState,
    Send,
    SendState,
)
from scanbase.audiences import within_groups
from scanledger.erasure.models import Erasure
from scanledger.followups.status import Status, prefetch_statuses, status_of, status_of_pack
from scans.findings import lists
from scans.models import SavedContract, SavedPack
from scans.models.findings import AWAITS_REVIEW, IS_OUTSTANDING, FindingQuerySet, is_overdue
from scans.pages.finding_lists import ME
from scans.pages.triage_form import NOBODY

REJECTED_FOR = timedelta(days=7)
FAILED_FOR = timedelta(days=30)
CONTRACT = "receipt__run__contract_version__contract"


class Line(NamedTuple):
    title: str
    size: int
    url: str
    is_urgent: bool = False


def findings_url(**filters: str) -> str:
    return f"{reverse('all_findings')}?{urlencode({f'list_{k}': v for k, v in filters.items()})}"


def _keys(requests: QuerySet[Request]) -> list[UUID]:
    return list(requests.values_list("pk", flat=True))


class ToDo:
    def __init__(self, user: Any) -> None:
        self.user = user
        self.findings = lists.in_use_by(user)
        self._mine = Request.objects.visible_to(user).filter(proposer=user)

    @property
    def my_findings(self) -> FindingQuerySet:
        return self.findings.outstanding().filter(assignee=self.user)

    @cached_property
    def reviews(self) -> list[UUID]:
        return _keys(to_review(self.user))

    @cached_property
    def turned_down(self) -> list[UUID]:
        """A rejection stays for a week, or until the action is proposed again."""
        lately = Decision.objects.filter(
            request=OuterRef("pk"), kind=DecisionKind.REJECTED, at__gt=Now() - REJECTED_FOR
        )
        again = Proposal.objects.filter(
            action=OuterRef("action"),
            created_at__gt=OuterRef("created_at"),
            **{CONTRACT: OuterRef(f"proposal__{CONTRACT}")},
        )
        sent_back = Q(state=RequestState.RETURNED, expires_at__gt=Now())
        rejected = Q(Exists(lately), ~Exists(again), state=RequestState.REJECTED)
        return _keys(self._mine.filter(sent_back | rejected))

    @cached_property
    def troubled_sends(self) -> list[UUID]:
        """The person's proposals with a send that is unknown, or failed and was not sent again."""
        sends = Send.objects.filter(proposal__proposer=self.user)
        failed = sends.filter(DID_NOT_GO, proposal__created_at__gt=Now() - FAILED_FOR)
        unknown = sends.filter(state=SendState.UNKNOWN)
        keys = left_undone(failed).values("proposal").union(unknown.values("proposal"))
        return _keys(self._mine.filter(pk__in=keys))

    @cached_property
    def whole_packs(self) -> QuerySet[SavedPack]:
        return SavedPack.objects.wholly_visible_to(self.user)

    @cached_property
    def schedules(self) -> list[tuple[SavedContract | SavedPack, Status]]:
        """Each that the person may see, and that is not paused."""
        scheduled = SavedContract.objects.visible_to(self.user).filter(
            schedule__due_at__isnull=False
        )
        found = list(scheduled.select_related("tool", "schedule").with_current().order_by("name"))
        prefetch_statuses(found)
        packs = self.whole_packs.filter(schedule__due_at__isnull=False).select_related("schedule")
        return [
            *((saved, status_of(saved.schedule)) for saved in found),
            *((pack, status_of_pack(pack.schedule)) for pack in packs.order_by("name")),
        ]

    @property
    def troubled_schedules(self) -> list[tuple[SavedContract | SavedPack, Status]]:
        """Any operator can take one over, so each is told."""
        operates = self.user.has_perm("scans.operate")
        return [
            (saved, status)
            for saved, status in self.schedules
            if status.reason and (operates or getattr(saved, "owner_id", None) == self.user.pk)
        ]

    @cached_property
    def lines(self) -> list[Line]:
        """Those with something in them."""
        user = self.user
        mine = Q(assignee=user)
        owned = Q(
            contract__in=list(SavedContract.objects.filter(owner=user).values_list("pk", flat=True))
        )
        counts = lists.counted(
            self.findings.open().filter(mine | owned),
            {
                "mine": IS_OUTSTANDING & mine,
                "overdue": is_overdue() & mine,
                "late": is_overdue() & owned,
                "unassigned": IS_OUTSTANDING & owned & Q(assignee=None),
            },
        )
        every = [
            Line(
                "Erasures to review", Erasure.objects.waiting_for(user).count(), reverse("erasures")
            ),
            Line(
                "Your findings that are overdue",
                counts["overdue"],
                findings_url(assignee=ME, state="overdue"),
                True,
            ),
            Line(
                "Overdue findings of your contracts",
                counts["late"],
                findings_url(owner=ME, state="overdue"),
                True,
            ),
            Line(
                "Your sends that failed or are unknown",
                len(self.troubled_sends),
                "/#troubled",
                True,
            ),
            Line(
                "Schedules that are broken or late",
                len(self.troubled_schedules),
                "/#schedules",
                True,
            ),
            Line("Requests to review", len(self.reviews), reverse("approvals")),
            Line("Risk acceptances to review", self._acceptances(), findings_url(state="asked")),
            Line(
                "Your proposals that were sent back or rejected",
                len(self.turned_down),
                "/#turned-down",
            ),
            Line(
                "Findings that a reviewer would not let you accept",
                self._refused(),
                findings_url(refused=ME),
            ),
            Line("Your findings", counts["mine"], findings_url(assignee=ME)),
            Line(
                "Findings of your contracts with no assignee",
                counts["unassigned"],
                findings_url(owner=ME, assignee=NOBODY),
            ),
        ]
        return [line for line in every if line.size]

    def _refused(self) -> int:
        return self.findings.outstanding().filter(lists.refused_to(self.user)).count()

    def _acceptances(self) -> int:
        if not self.user.has_perm("approvals.review"):
            return 0
        asked = self.findings.filter(AWAITS_REVIEW).exclude(acceptance__person=self.user)
        return within_groups(asked, self.user, "contract__tool__name", "contract__origins").count()
