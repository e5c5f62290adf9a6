"""Which of a receipt's matches a proposal takes, and what this action has done for them before."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.models import (
    Decision,
    DecisionKind,
    Proposal,
    Request,
    Send,
    SendState,
)
from approvals.models.sends import OPEN, WENT, key_of
from receipts import sizes
from receipts.results import Results
from scanbase.actors import Conflict
from scanloop.errors import Refusal
from scanloop.records.ids import read_id
from scanloop.records.outcomes import Matched
from scanloop.records.values import quote

MAX_ITEMS = 50_000
MAX_IN_A_REQUEST = 2_000  # A page leaves the payloads of more to a job.


def is_large(results: Results, count: int) -> bool:
    return count > MAX_IN_A_REQUEST or sizes.is_large(results.links, count)


def require_few_enough(count: int) -> None:
    if count > MAX_ITEMS:
        raise Refusal(
            f"That is {count:,} items, and the limit for a proposal is {MAX_ITEMS:,}. Split it.",
            "item_ids",
        )


def numbers_of_matches(results: Results, item_ids: Collection[object] | None = None) -> list[int]:
    """Of these matches, or else of every one."""
    found = results.select(outcome="matched").filter(erased_at=None)
    matched = results.counts.matched
    elsewhere = results.receipt.combined.matched - matched
    hint = ""
    if elsewhere:
        hint = f" The runs before this retry have {elsewhere:,}. Set chain to take them in."
    if any(link.erased.items for link in results.links):
        hint += " A match whose values were erased cannot be proposed."
    count = matched if item_ids is None else len(item_ids)
    require_few_enough(count)
    if not count:
        raise Refusal(
            "Choose at least one match." if matched else f"This receipt has no matches.{hint}",
            "item_ids",
        )
    try:
        wanted = None if item_ids is None else set(map(read_id, item_ids))
    except ValueError as error:
        raise Refusal(f"An ID {error}.", "item_ids") from None
    if wanted and matched > 4 * len(wanted):  # Otherwise sifting here is quicker than a long query.
        found = found.filter(item_id__in=list(wanted))
    numbers = {
        item_id: number
        for number, item_id in results.numbered_ids(found)
        if wanted is None or item_id in wanted
    }
    others = wanted - numbers.keys() if wanted else set()
    if others:
        named = ", ".join(map(quote, sorted(others)[:5]))
        raise Refusal(
            f"Only matches can be proposed, and this receipt has none with the ID {named}.{hint}",
            "item_ids",
        )
    if not numbers:
        raise Refusal(f"This receipt has no match to propose.{hint}", "item_ids")
    return list(numbers.values())


def require_unerased(results: Results, numbers: Iterable[int]) -> None:
    """Under the ledger's lock. An erasure that ends later will see the proposal, and wait."""
    erased = results.select(outcome="matched").exclude(erased_at=None)
    if not set(erased.values_list("number", flat=True)).isdisjoint(numbers):
        raise Conflict("Some of these matches have just been erased. Choose again.", "item_ids")


def matches_at(results: Results, numbers: Iterable[int]) -> Iterator[Matched]:
    return (item for item in results.each(numbers) if isinstance(item, Matched))


def open_elsewhere(
    action_id: int, item_ids: Collection[str], than: Proposal | None = None
) -> dict[str, Send]:
    """By ID: the items that an open proposal of this action holds."""
    keys = list(map(key_of, item_ids))
    found = Send.objects.filter(action=action_id, item_key__in=keys, state__in=OPEN)
    if than:
        found = found.exclude(proposal=than)
    return {send.item_id: send for send in found.defer("payload")}


class Choice(NamedTuple):
    free: list[str]
    taken: dict[str, Send]  # By ID: those that another open proposal holds.


def choose(action_id: int, item_ids: list[str], editing: Proposal | None) -> Choice:
    taken = open_elsewhere(action_id, item_ids, editing)
    free = [item_id for item_id in item_ids if item_id not in taken]
    return Choice(free, taken)


def kept_positions(proposal: Proposal) -> Iterable[int]:
    """The items that an edit starts with. One that a reviewer struck stays out."""
    kept = proposal.sends.filter(state__in=[SendState.PROPOSED, SendState.HELD])
    return kept.values_list("position", flat=True)


def last_proposal(user: Any, action_id: int, contract_id: Any) -> Proposal | None:
    """The newest of this action for this contract. A new proposal starts from its template."""
    earlier = Proposal.objects.visible_to(user).filter(
        action=action_id, receipt__run__contract_version__contract=contract_id
    )
    return earlier.order_by("created_at").last()


def _went(action_id: int) -> QuerySet[Send]:
    return Send.objects.filter(action=action_id, state__in=WENT)


def went_before(user: Any, action_id: int, item_ids: Collection[str]) -> dict[str, Send]:
    """By ID: the last time that this action went to the item, or may have, in a proposal that the
    user may see.
    """
    keys = list(map(key_of, item_ids))
    found = _went(action_id).filter(
        item_key__in=keys, proposal__in=Request.objects.visible_to(user)
    )
    return {send.item_id: send for send in found.defer("payload").order_by("sent_at")}


# Approved, and then held by a recheck: not by a person, nor by a standing approval.
HELD_BY_RECHECK = Q(
    Q(proposal__covered_by=None) | Q(standing__isnull=False),
    state=SendState.HELD,
    payload__isnull=False,
    proposal__stopped_because="",
)
# Its proposer must be told of these. An item that is held alone has changed, which is no trouble.
DID_NOT_GO = Q(state=SendState.FAILED) | (HELD_BY_RECHECK & Q(group_value__isnull=False))


def left_undone(sends: QuerySet[Send], *, unless_refused: bool = False) -> QuerySet[Send]:
    """Those that no later proposal of the same action has taken up.

    With `unless_refused`, one that was struck or not approved counts as taken up too.
    """
    later = Send.objects.filter(
        action=OuterRef("action"),
        item_key=OuterRef("item_key"),
        proposal__created_at__gt=OuterRef("proposal__created_at"),
    )
    if not unless_refused:
        later = later.filter(Q(state__in=[*OPEN, SendState.SENT]) | DID_NOT_GO)
    return sends.filter(~Exists(later))


def strikes(action_id: int) -> QuerySet[Decision]:
    """Those that no reviewer took back.

    An edit replaces the rows, so only the history still knows them.
    """
    later = Decision.objects.filter(
        request=OuterRef("request"), item_id=OuterRef("item_id"), pk__gt=OuterRef("pk")
    )
    return Decision.objects.filter(
        ~Exists(later.filter(kind=DecisionKind.RESTORED)),
        kind=DecisionKind.STRUCK,
        request__action=action_id,
    )


def struck_before(
    user: Any, action_id: int, item_ids: Collection[str]
) -> dict[str | None, Decision]:
    """By ID: the last time that a reviewer struck the item from this action."""
    found = strikes(action_id).filter(
        item_id__in=item_ids, request__in=Request.objects.visible_to(user)
    )
    return {strike.item_id: strike for strike in found.select_related("person").order_by("pk")}


def count_repeats(user: Any, proposal: Proposal) -> int:
    """Whoever could approve a second send is told of every first one, even in a proposal that is
    closed to them.
    """
    went = _went(proposal.action_id).filter(item_key=OuterRef("item_key"))
    if user.pk == proposal.proposer_id or not user.has_perm("approvals.review"):
        went = went.filter(proposal__in=Request.objects.visible_to(user))
    return proposal.sends.filter(Exists(went), state=SendState.PROPOSED).count()
