"""Standing approvals: asking for one, covering a proposal with one, and revoking one."""

from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef

from approvals import gate, notices
from approvals.delivery.holds import hold_unsent
from approvals.delivery.queueing import release
from approvals.drafts import strikes
from approvals.models import DecisionKind, Proposal, RequestState, Send, SendState, Standing
from approvals.models.sends import REPLACED, WENT
from approvals.rights import may_propose, require_proposer
from scanbase.actors import WORKER, Actor, Conflict
from scanloop.errors import Refusal

MAX_CAP = 1_000_000
MAX_DAYS = 366
_WENT = "This action already went to it, and a standing approval never sends twice."
_WOULD_CHANGE = (
    "A message lists an item that has had this action, or that a reviewer refused, "
    "and a message is never changed."
)
_REFUSED = (
    "A reviewer has struck, rejected or sent back this action for it, "
    "and a standing approval never overrules that."
)


@transaction.atomic
def ask(actor: Actor, example: Proposal, reason: str, cap: int, days: int) -> Standing:
    """For the asker's own later proposals with the versions and the template of `example`."""
    require_proposer(actor, example.tool_names)
    if actor.route != "page" or actor.token:
        raise PermissionDenied("Only a person who is signed in may ask for a standing approval.")
    action, now = gate.lock_action(example.action_id)
    action.require_in_use()
    example.refresh_from_db()
    if example.action_version != action.current:
        raise Conflict(
            "The action has changed since this proposal. Make a new proposal, and ask from there."
        )
    for key, number, most in (("cap", cap, MAX_CAP), ("days", days, MAX_DAYS)):
        if not 1 <= number <= most:
            raise Refusal(f"Give a number from 1 to {most:,}.", key)
    valid_until = now + timedelta(days=days)
    run = example.receipt.run
    standing = Standing(
        title=example.title,
        tool=run.tool,
        origins=example.origins,
        action=action,
        action_version=action.current,
        template_json=example.template_json,
        grouping_json=example.grouping_json,
        reason=gate.written(
            reason, "reason", "Say why these proposals should not need a review each."
        ),
        proposer=actor.person,
        route=actor.route,
        approvers_needed=action.current.definition.approvers_needed,
        expires_at=min(now + action.current.definition.lifetime, valid_until),
        contract_version=run.contract_version,
        tool_version=run.tool_version,
        example=example,
        cap=cap,
        valid_until=valid_until,
    )
    lapse = why_it_covers_nothing(standing)
    if lapse:
        advice = "Make a proposal from a new run, and ask from there."
        raise Conflict(f"It could cover nothing. {lapse} {advice}")
    gate.revise(standing)
    gate.record(actor, standing, DecisionKind.PROPOSED, standing.reason, items=cap)
    notices.tell_reviewers(standing)
    return standing


def why_it_covers_nothing(standing: Standing) -> str | None:
    """Whatever the proposal. `cover` asks this, and so does its status."""
    saved = standing.contract_version.contract
    if standing.used >= standing.cap:
        return "Its cap is used up."
    archived = saved.why_unusable or standing.tool.why_unusable
    if archived:
        return archived
    if standing.contract_version_id != saved.current.pk:
        return "The contract has a newer version."
    if standing.has_a_newer_tool:
        return "The tool has a newer version."
    if standing.action_version_id != standing.action.current.pk:
        return "The action has a newer version."
    if not may_propose(standing.proposer, saved):
        return f"{standing.proposer.username} may no longer propose from this contract."
    return None


def cover(proposal: Proposal, now: datetime) -> bool:
    """Approve a new proposal under a standing approval, if one covers it.

    Call it under the action's lock.
    """
    approved = Standing.objects.filter(
        state=RequestState.APPROVED,
        proposer=proposal.proposer_id,
        action=proposal.action_id,
        contract_version__contract=proposal.receipt.run.contract_version.contract_id,
    )
    unexpired = [
        one
        for one in approved.order_by("valid_until")
        if one.state_at(now) == RequestState.APPROVED
    ]
    if not unexpired:
        return False
    lapses = {one: why_it_covers_nothing(one) for one in unexpired}
    candidates = [one for one in unexpired if not lapses[one]]
    if not candidates:
        gate.record(WORKER, proposal, DecisionKind.UNCOVERED, lapses[unexpired[-1]] or "")
        return False
    ready = proposal.sends.filter(state=SendState.PROPOSED)
    earlier = Send.objects.filter(action=proposal.action_id, item_key=OuterRef("item_key"))
    went = Exists(earlier.filter(state__in=WENT))
    turned_down = earlier.filter(
        state__in=[SendState.DROPPED, REPLACED],
        proposal__decisions__kind__in=[DecisionKind.REJECTED, DecisionKind.RETURNED],
    )
    refused = Exists(turned_down) | Exists(
        strikes(proposal.action_id).filter(item_id=OuterRef("item_id"))
    )
    count = ready.filter(~went, ~refused).count()
    for standing in candidates:
        obstacle = _obstacle(standing, proposal, count)
        if not obstacle and proposal.grouping_json and count < ready.count():
            obstacle = _WOULD_CHANGE
        if not obstacle:
            break
    else:
        gate.record(WORKER, proposal, DecisionKind.UNCOVERED, obstacle or "")
        return False
    if sum(
        ready.filter(cause).update(state=SendState.HELD, note=note)
        for cause, note in ((went, _WENT), (refused, _REFUSED))
    ):
        gate.revise(proposal)
    standing.used += count
    standing.save(update_fields=["used"])
    release(proposal, now, standing)
    with gate.recording(WORKER, proposal, DecisionKind.COVERED, items=count) as detail:
        detail["standing"] = str(standing.pk)
    return True


def _obstacle(standing: Standing, proposal: Proposal, count: int) -> str | None:
    receipt = proposal.receipt
    run = receipt.run
    tool_versions = {link.run.tool_version_id for link in proposal.results.links}
    related = {tuple(link.run.related_versions) for link in proposal.results.links}
    checks = {
        "The proposal came from a token or an agent.": proposal.route not in ("page", "schedule"),
        "It is for another version of the contract.": standing.contract_version_id
        != run.contract_version_id,
        "It is for another version of the tool.": tool_versions != {standing.tool_version_id},
        "It is for another version of a related tool.": related
        != {tuple(standing.related_versions)},
        "It is for other values of the parameters.": standing.parameters_json
        != receipt.parameters_json,
        "It is for another version of the action.": standing.action_version_id
        != proposal.action_version_id,
        "It is for another payload.": standing.template_json != proposal.template_json,
        "It is for another grouping.": standing.grouping_json != proposal.grouping_json,
        "The scan is incomplete.": receipt.verdict.tone == "incomplete",
        "The scan's as-of time was given by its caller.": receipt.as_of_given,
        "Every item has had this action already, or a reviewer refused it.": not count,
        f"Only {standing.cap - standing.used:,} of its cap is left.": standing.used + count
        > standing.cap,
    }
    return next((reason for reason, applies in checks.items() if applies), None)


def revoke(actor: Actor, standing: Standing, comment: str) -> None:
    """Any reviewer may, and so may the person whom it covers. What it has not yet sent is held."""
    if actor.person.pk != standing.proposer_id:
        gate.require_reviewer(actor, standing.tool_names)
    with gate.locked(standing) as (standing, now):
        gate.require_state(standing, now, RequestState.APPROVED)
        comment = gate.written(comment, "comment", "Say why you revoke it.")
        for proposal in Proposal.objects.filter(covered_by=standing, stopped_because="").exclude(
            next_turn_at=None
        ):
            hold_unsent(proposal, "Its standing approval was revoked.")
        gate.close(actor, standing, RequestState.REVOKED, comment)
