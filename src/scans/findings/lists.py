"""The ways in which a list of findings is narrowed and ordered."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from django.db.models import Count, F, Q
from django.utils import timezone

from receipts.browsing.selections import exact_first
from receipts.models import Receipt
from scans.models import ChangeKind, Doubt, Finding, FindingChange, FindingState, Run, SavedContract
from scans.models.findings import (
    AWAITS_REVIEW,
    IS_ACCEPTED,
    IS_OPEN,
    IS_OUTSTANDING,
    FindingQuerySet,
    is_overdue,
)


class Category(NamedTuple):
    title: str
    test: Q


def categories() -> dict[str, Category]:
    """By the name that a URL gives. The blank name is the default."""
    return {
        "": Category("Open", IS_OUTSTANDING),
        "new": Category("New", IS_OUTSTANDING & Q(state=FindingState.NEW)),
        "still": Category("Still matching", IS_OUTSTANDING & Q(state=FindingState.STILL)),
        "overdue": Category("Overdue", is_overdue()),
        "unchecked": Category("Not checked last time", IS_OUTSTANDING & Q(doubt__isnull=False)),
        "asked": Category("Acceptance to review", AWAITS_REVIEW),
        "accepted": Category("Accepted", IS_ACCEPTED),
        "left": Category("Left the set", IS_OPEN & Q(doubt=Doubt.LEFT)),
        "resolved": Category("Resolved", Q(state=FindingState.RESOLVED)),
        "dropped": Category("No longer checked", Q(state=FindingState.DROPPED)),
    }


StateName = Literal[
    "open",
    "new",
    "still",
    "overdue",
    "unchecked",
    "asked",
    "accepted",
    "left",
    "resolved",
    "dropped",
    "all",
]


def in_state(name: StateName) -> Q:
    """A category, as programs name it."""
    return Q() if name == "all" else categories()["" if name == "open" else name].test


def counted(found: FindingQuerySet, tests: Mapping[str, Q]) -> dict[str, int]:
    """How many pass each test, in one query."""
    counts = found.aggregate(**{f"of_{name}": Count("pk", filter=tests[name]) for name in tests})
    return {name: counts[f"of_{name}"] for name in tests}


REFUSED_FOR = timedelta(days=7)

SORTS = {
    "id": "item_id",
    "contract": "contract__name",
    "severity": "contract__severity",
    "status": "status",
    "assignee": "assignee__username",
    "due": "due_on",
    "since": "since",
}


def in_use_by(user: Any) -> FindingQuerySet:
    """Those of the contracts that the user may see, and that are not archived."""
    contracts = SavedContract.objects.visible_to(user).in_use().filter(listed=True)
    return Finding.objects.filter(contract__in=list(contracts.values_list("pk", flat=True)))


def of_receipt(receipt: Receipt) -> FindingQuerySet:
    """Those of its contract, for its tool and its parameters."""
    return Finding.objects.filter(
        contract=receipt.run.contract_version.contract_id,
        tool=receipt.run.tool_id,
        parameters_key=receipt.parameters_key,
    )


def accepted_in(receipt: Receipt) -> FindingQuerySet:
    """Its matches whose risk is accepted, for the very values that it read."""
    return of_receipt(receipt).accepted().filter(receipt__in=receipt.chain())


def refused_to(user: Any) -> Q:
    """The person asked to accept them, and a reviewer has lately refused."""
    refusals = FindingChange.objects.filter(
        kind=ChangeKind.ACCEPTANCE_REJECTED,
        at__gt=timezone.now() - REFUSED_FOR,
        detail__asked_by__contains=user.username,
    )
    keys = {key for some in refusals.values_list("findings", flat=True) for key in some}
    return Q(pk__in=keys, acceptance=None)


def ordered(found: FindingQuerySet, sort: str, search: str = "") -> FindingQuerySet:
    """By default, what is due soonest comes first, and then the newest."""
    order: list[Any] = [exact_first(search)] if search else []
    column = SORTS.get(sort.removeprefix("-"))
    if column is None:
        order += [F("due_on").asc(nulls_last=True), "-since"]
    elif sort.startswith("-"):
        order.append(F(column).desc(nulls_last=True))
    else:
        order.append(F(column).asc(nulls_last=True))
    return found.order_by(*order, "position", "pk")


def last_receipts(saved: SavedContract) -> dict[str, Receipt]:
    """By its key, the newest scan with each set of values, which come newest first.

    It says how far their findings can be trusted.
    """
    ended = Run.objects.filter(contract_version__contract=saved).exclude(finished_at=None)
    values = "receipt__parameters_json"
    newest = ended.order_by(values, "-chain_began_at", "-created_at").distinct(values)
    runs = Run.objects.filter(pk__in=newest.values("pk")).select_related("receipt")
    return {run.receipt.parameters_key: run.receipt for run in runs.order_by("-chain_began_at")}
