"""What an operator does: proposes, edits and withdraws."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple, cast

from django.db import transaction
from django.utils import timezone

from approvals import gate, notices, standings
from approvals.composing import Composer
from approvals.drafts import matches_at, numbers_of_matches, open_elsewhere, require_unerased
from approvals.grouping import Grouping
from approvals.models import (
    DecisionKind,
    Proposal,
    RegisteredAction,
    Request,
    RequestState,
    Send,
    SendState,
)
from approvals.models.requests import UNDECIDED
from approvals.models.sends import REPLACED
from approvals.rights import require_own, require_proposer
from approvals.storing import store_sends
from receipts.models import Receipt
from scanbase.actors import Actor, Conflict, Idempotency
from scanbase.audiences import first_private
from scanbase.background.work import Progress
from scanbase.stalls import staying_awake
from scanloop.errors import Problems, Refusal
from scanloop.records.values import quote

ItemIds = Collection[object] | None


class _Wording(NamedTuple):
    reason: str
    template: dict[str, Any]
    item_ids: ItemIds
    grouping: Grouping | None


class _Draft(NamedTuple):
    wording: _Wording
    reason: str
    composer: Composer
    sends: list[Send]


@transaction.atomic
def propose(
    actor: Actor,
    receipt: Receipt,
    action: RegisteredAction,
    reason: str,
    template: dict[str, Any],
    item_ids: ItemIds = None,
    once: Idempotency | None = None,
    *,
    chain: bool = False,
    grouping: Grouping | None = None,
    progress: Progress | None = None,
) -> Proposal:
    """With `chain`, the matches of a retry are those of the runs before it too."""
    require_proposer(actor, receipt.tool_names)
    if once:
        earlier = once.earlier(actor.person, Proposal.objects.filter(proposer=actor.person))
        if earlier:
            return cast(Proposal, earlier)
    private = first_private(receipt.tool_names)
    if private:
        raise Refusal(f"{private} is private, so no reviewer could see this. Share it first.")
    proposal = Proposal(
        receipt=receipt,
        title=receipt.title,
        tool=receipt.run.tool,
        origins=receipt.origins,
        chain=chain and receipt.retry_of_id is not None,
        action=action,
        proposer=actor.person,
        route=actor.route,
        via=actor.via,
        idempotency_key=once.key if once else None,
        request_hash=once.request_hash if once else None,
    )
    wording = _Wording(reason, template, item_ids, grouping)
    draft = _draft(proposal, wording, progress or Progress())
    proposal.action, now = gate.lock_action(action.pk)
    count = _fill(actor, proposal, now, draft)
    with gate.recording(
        actor, proposal, DecisionKind.PROPOSED, proposal.reason, items=count
    ) as detail:
        detail["receipt"] = str(receipt.public_id)
    require_unerased(proposal.results, (send.position for send in draft.sends))
    if actor.token or actor.via or not standings.cover(proposal, now):
        notices.tell_reviewers(proposal)
    return proposal


def edit(
    actor: Actor,
    proposal: Proposal,
    reason: str,
    template: dict[str, Any],
    item_ids: ItemIds = None,
    based_on: int | None = None,
    grouping: Grouping | None = None,
    progress: Progress | None = None,
) -> Proposal:
    """It takes the action's newest version, voids every approval, and waits for review again."""
    proposal = Proposal.objects.get(pk=proposal.pk)
    _require_editable(actor, proposal, timezone.now(), based_on)
    wording = _Wording(reason, template, item_ids, grouping)
    draft = _draft(proposal, wording, progress or Progress())
    with gate.locked(proposal) as (proposal, now):
        _require_editable(actor, proposal, now, based_on)
        proposal.sends.current().update(state=REPLACED)
        count = _fill(actor, proposal, now, draft)
        gate.record(actor, proposal, DecisionKind.EDITED, proposal.reason, items=count)
        require_unerased(proposal.results, (send.position for send in draft.sends))
        notices.tell_reviewers(proposal)
    return proposal


def withdraw(actor: Actor, request: Request, comment: str) -> None:
    with gate.locked(request) as (request, now):
        _require_proposer(actor, request)
        gate.require_state(request, now, *UNDECIDED)
        gate.close(
            actor,
            request,
            RequestState.WITHDRAWN,
            gate.written(comment, "comment", "Say why you withdraw it."),
        )


def _require_proposer(actor: Actor, request: Request) -> None:
    require_proposer(actor, request.tool_names)
    require_own(actor.person, request)


def _require_editable(
    actor: Actor, proposal: Proposal, now: datetime, based_on: int | None
) -> None:
    _require_proposer(actor, proposal)
    gate.require_state(proposal, now, *UNDECIDED)
    if based_on not in (None, proposal.revision):
        raise Conflict(
            "It has changed since you opened this form, perhaps by a reviewer's strike. "
            "Open it again."
        )


def _require_in_use(proposal: Proposal) -> None:
    proposal.action.require_in_use("action")
    proposal.receipt.run.require_in_use()


def _draft(proposal: Proposal, wording: _Wording, progress: Progress) -> _Draft:
    """This is the slow part, so it comes before the action's lock, for which deliveries wait."""
    _require_in_use(proposal)
    version = RegisteredAction.objects.get(pk=proposal.action_id).current
    results = proposal.results
    problems = Problems()
    with problems.noting():
        reason = gate.written(
            wording.reason, "reason", "Say why this should be done. The reviewer reads it first."
        )
    with problems.noting():
        composer = Composer(proposal.receipt, version, wording.template, wording.grouping)
    with problems.noting():
        numbers = numbers_of_matches(results, wording.item_ids)
    problems.refuse_if_any()
    progress.total = len(numbers)
    with staying_awake():
        sends = composer.draft(progress.counting(matches_at(results, numbers)))
    if all(send.state != SendState.PROPOSED for send in sends):
        raise Refusal(
            f"Every item would be held back. For {quote(sends[0].item_id)}: {sends[0].note}",
            "payload",
        )
    return _Draft(wording, reason, composer, sends)


def _fill(actor: Actor, proposal: Proposal, now: datetime, draft: _Draft) -> int:
    """Gives how many items wait for approval. Call it under the action's lock."""
    _require_in_use(proposal)
    if draft.composer.version != proposal.action.current:  # It was edited before the lock came.
        draft = _draft(proposal, draft.wording, Progress())
    composer = draft.composer
    version = composer.version
    ready = [send for send in draft.sends if send.state == SendState.PROPOSED]
    taken = open_elsewhere(proposal.action_id, [send.item_id for send in ready])
    if taken:
        item_id, other = next(iter(taken.items()))
        is_visible = Request.objects.visible_to(actor.person).filter(pk=other.proposal_id).exists()
        where = f"the open proposal {other.proposal_id}" if is_visible else "an open proposal"
        raise Conflict(
            f"{len(taken):,} of these items, such as {quote(item_id)}, are in {where} "
            "for the same action. Leave them out, or settle that one first.",
            "item_ids",
        )
    proposal.reason = draft.reason
    proposal.action_version = version
    proposal.template_json = composer.template_json
    proposal.grouping_json = composer.grouping_json
    proposal.approvers_needed = version.definition.approvers_needed
    proposal.state = RequestState.PENDING
    proposal.expires_at = now + version.definition.lifetime
    proposal.hash = ""  # The rows need a pending proposal, and its hash needs the rows.
    proposal.save()
    store_sends(proposal, draft.sends)
    gate.revise(proposal)
    return len(ready)
