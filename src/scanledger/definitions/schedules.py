"""A contract's schedule as one document, with its notices and its proposal."""

from django.db import transaction

from approvals import actions
from scanbase.actors import Actor
from scanledger.definitions.documents import ContractSchedule, Notices, Proposing
from scanledger.followups import choosing
from scanledger.followups.models import FollowUp
from scanledger.followups.packs import addressees
from scanloop.errors import under
from scans import schedules
from scans.models import SavedContract, Schedule


def document_of(schedule: Schedule) -> ContractSchedule:
    chosen = FollowUp.objects.filter(schedule=schedule).first()
    notify = propose = None
    if chosen:
        told = {
            "events": chosen.events,
            "people": [one.username for one in chosen.people.all()],
            "channels": [one.name for one in chosen.channels.all()],
        }
        notify = Notices.parse(told) if any(told.values()) else None
    if chosen and chosen.action:
        propose = Proposing(
            action=chosen.action.name,
            reason=chosen.reason,
            payload=chosen.template,
            group=chosen.grouping,
        )
    return ContractSchedule.model_construct(**dict(schedule.timing), notify=notify, propose=propose)


def as_stored(saved: SavedContract, wanted: ContractSchedule) -> ContractSchedule:
    """As `document_of` would give it once it was saved. Raises Refusal."""
    declared = saved.current.definition.parameters
    values = schedules.spelled_values(declared, wanted.parameters, wanted.timezone)
    notify = wanted.notify if wanted.notify and any(dict(wanted.notify).values()) else None
    return wanted.model_copy(update={"parameters": values, "notify": notify})


@transaction.atomic
def save(actor: Actor, saved: SavedContract, wanted: ContractSchedule) -> Schedule:
    """The actor becomes its owner, and the writer of its payload."""
    actor.require("scans.operate")
    notify = wanted.notify or Notices(events=[])
    people, channels = addressees(notify.people, notify.channels)
    schedule = choosing.save_schedule(
        actor,
        saved,
        wanted.cron,
        wanted.timezone,
        notify.events,
        people,
        channels,
        parameters=wanted.parameters,
        paused=wanted.paused,
    )
    propose = wanted.propose
    if propose:
        with under("propose"):
            action = actions.find(actor, propose.action)
            choosing.set_proposal(
                actor, schedule, action, propose.reason, propose.payload, propose.group
            )
    elif document_of(schedule).propose:
        choosing.set_proposal(actor, schedule, None)
    (schedules.pause if wanted.paused else schedules.resume)(actor, saved)
    return Schedule.objects.get(pk=saved.pk)
