"""Choosing what follows a schedule's runs."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals import gate
from approvals.composing import Composer
from approvals.grouping import Grouping
from approvals.models import RegisteredAction
from receipts import ledger
from receipts.models import Receipt
from receipts.proofs import sha256
from scanbase.actors import Actor
from scanbase.audiences import require_member
from scanledger.accounts.models import User
from scanledger.followups.models import Channel, FollowUp
from scanloop.contracts.contract import Contract
from scanloop.contracts.judge import StoredJudge
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import schedules, tools
from scans.models import SavedContract, Schedule


def may_be_told(saved: SavedContract) -> list[User]:
    """Those who have an address, and could open the link."""
    people = User.objects.exclude(email="").order_by("username")
    return [
        one for one in people if SavedContract.objects.visible_to(one).filter(pk=saved.pk).exists()
    ]


@transaction.atomic
def save_schedule(
    actor: Actor,
    saved: SavedContract,
    cron: str,
    zone: str,
    events: Collection[str] = (),
    people: Collection[User] = (),
    channels: Collection[Channel] = (),
    *,
    parameters: Mapping[str, Any] | None = None,
    paused: bool = False,
) -> Schedule:
    if events and not (people or channels):
        raise Refusal(
            "Nobody would get these notices. Choose a person or a channel, or untick them.",
            "events",
        )
    schedule = schedules.set_times(actor, saved, cron, zone, parameters, paused=paused)
    follow_up, _ = FollowUp.objects.update_or_create(
        schedule=schedule, defaults={"events": list(events)}
    )
    follow_up.people.set(people)
    follow_up.channels.set(channels)
    told = {
        "people": sorted(one.username for one in people),
        "channels": sorted(one.name for one in channels),
    }
    ledger.append(
        actor, "schedule.notices_set", f"contract:{saved.pk}", events=sorted(events), **told
    )
    return schedule


def blank_receipt(
    saved: SavedContract, contract: Contract | None = None, known: Mapping[str, Tool] | None = None
) -> Receipt:
    """Not saved. It says which placeholders a run's receipt will have.

    For an edit that is not yet saved, give the contract and all of its tools by name.
    """
    contract = contract or saved.current.definition
    known = known or {saved.tool.name: saved.tool.current.definition, **tools.others_of(saved)}
    others = {name: known[name] for name in contract.related_tools}
    receipt = Receipt(tool_name=contract.tool, as_of=timezone.now())
    receipt.contract = contract
    receipt.judge = StoredJudge(known[contract.tool], contract, receipt.as_of, others=others)
    return receipt


@transaction.atomic
def set_proposal(
    actor: Actor,
    schedule: Schedule,
    action: RegisteredAction | None,
    reason: str = "",
    template: dict[str, Any] | None = None,
    grouping: Grouping | None = None,
) -> None:
    """Its proposals are made in its owner's name, so the payload's writer becomes the owner."""
    actor.require("approvals.propose")
    require_member(actor.person, *schedule.contract.tool_names)
    Schedule.objects.select_for_update(no_key=True).get(pk=schedule.pk)
    given: dict[str, Any] = {
        "written_by": actor.person,
        "action": action,
        "reason": "",
        "template_json": "{}",
        "grouping_json": "",
    }
    if action:
        given["reason"] = gate.written(
            reason, "reason", "Say why this should be done. The reviewer reads it first."
        )
        action.require_in_use()
        receipt = blank_receipt(schedule.contract)
        composer = Composer(receipt, action.current, template or {}, grouping)
        given["template_json"] = composer.template_json
        given["grouping_json"] = composer.grouping_json
        Schedule.objects.filter(pk=schedule.pk).update(owner=actor.person)
    FollowUp.objects.update_or_create(schedule=schedule, defaults=given)
    detail = {
        "action_name": action and action.name,
        "template_hash": sha256(given["template_json"] + given["grouping_json"]),
    }
    ledger.append(actor, "schedule.proposal_set", f"contract:{schedule.pk}", **detail)
