"""Short ways to prove a contract, schedule it, and bring its next time round."""

from scanledger.followups import choosing, following, notices
from scanledger.followups.models import EVENTS
from scanloop.contracts.contract import Contract
from scans import contracts, examples, schedules
from scans.models import Schedule
from scans.work.worker import take_turn
from tests.support.scanning import contract


def proven(operator, saved):
    return examples.change(
        operator, saved, None, add=list(examples.drafter(saved).lacking().values())
    )


def scheduled(operator, *arguments, cron="0 7 * * *", people=(), channels=(), **changes):
    saved = proven(
        operator, contracts.create(operator, Contract.parse(contract(*arguments, **changes)))
    )
    events = list(EVENTS) if people or channels else []
    choosing.save_schedule(operator, saved, cron, "UTC", events, people, channels)
    return saved


def due_at(saved):
    return Schedule.objects.get(pk=saved.pk).due_at


def tick(saved, now=None):
    """Does in this process all that beat and the workers would."""
    schedules.start_due(now or due_at(saved))
    while take_turn():
        pass
    following.follow_up_due()
    notices.send_due()
    return saved.schedule.ticks.order_by("due_at").last()


def memory(saved):
    return {
        one.item_id: one.state + (f", {one.doubt}" if one.doubt else "")
        for one in saved.findings.all()
    }
