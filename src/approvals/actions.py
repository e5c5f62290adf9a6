"""Registering and editing actions."""

from django.db import IntegrityError, transaction

from approvals import gate
from approvals.action import Action
from approvals.delivery.holds import hold_unsent
from approvals.models import DecisionKind, Proposal, RegisteredAction, RequestState, Standing
from receipts import ledger
from scanbase import credentials
from scanbase.actors import Actor, Conflict
from scanloop.errors import Refusal, suggest

_CHANGED = "The action was changed, which voids any approval."


def find(actor: Actor, name: str) -> RegisteredAction:
    visible = RegisteredAction.objects.visible_to(actor.person)
    action = visible.filter(name=name).first()
    if action:
        return action
    advice = suggest(name, visible.values_list("name", flat=True))
    raise Refusal(f"There is no action {name!r:.80}. {advice}", "action")


@transaction.atomic
def register(actor: Actor, action: Action) -> RegisteredAction:
    actor.require("approvals.register_actions")
    try:
        registered = RegisteredAction.objects.create(
            name=action.name, locked_secrets=credentials.check_and_encrypt(action)
        )
    except IntegrityError:
        raise Conflict(
            f"An action called {action.name} exists. Choose another name, or edit it.", "name"
        ) from None
    add_version(actor, registered, action)
    return registered


@transaction.atomic
def edit(
    actor: Actor,
    registered: RegisteredAction,
    action: Action,
    based_on: int | None = None,
    *,
    shares_secrets: bool = False,
) -> RegisteredAction:
    actor.require("approvals.register_actions")
    registered, _ = gate.lock_action(registered.pk)
    registered.require_in_use()
    registered.require_current(based_on)
    if action.name != registered.name:
        raise Refusal("An action's name cannot change.", "name")
    if not shares_secrets:
        credentials.refuse_hosts_left_behind(action, registered)
    new_secrets = credentials.update(action, registered)
    if registered.differs_from(action):
        void_approvals(actor, registered, _CHANGED)
        add_version(actor, registered, action)
    if new_secrets:
        ledger.append(actor, "action.secrets_set", f"action:{action.name}", **new_secrets)
    return RegisteredAction.objects.get(pk=registered.pk)


def void_approvals(actor: Actor, registered: RegisteredAction, why: str) -> None:
    """Call it under the action's lock."""
    proposals = Proposal.objects.filter(action=registered)
    for proposal in proposals.exclude(next_turn_at=None).filter(stopped_because=""):
        hold_unsent(proposal, why)
        gate.record(actor, proposal, DecisionKind.STOPPED, why)
    for proposal in proposals.filter(state=RequestState.PENDING):
        proposal.state = RequestState.RETURNED
        gate.revise(proposal)
        gate.record(
            actor,
            proposal,
            DecisionKind.RETURNED,
            why if registered.archived_at else f"{why} Check the payloads, and submit it again.",
        )
    for standing in Standing.objects.filter(
        action=registered, state__in=[RequestState.PENDING, RequestState.APPROVED]
    ):
        gate.close(actor, standing, RequestState.REVOKED, why)


def add_version(actor: Actor, registered: RegisteredAction, action: Action) -> None:
    version = registered.add_version(actor, action)
    verb = "action.registered" if version.number == 1 else "action.edited"
    ledger.append(actor, verb, f"action:{action.name}", **version.ledger_detail)
