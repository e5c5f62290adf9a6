"""Following up each tick of a schedule, once."""

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Count, Q

from approvals import proposals
from approvals.drafts import HELD_BY_RECHECK, MAX_ITEMS, left_undone, open_elsewhere
from approvals.models import Send, SendState
from receipts.models import Receipt
from scanbase.actors import Actor
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanledger.followups.choosing import may_be_told
from scanledger.followups.models import Event, FollowUp, Notice
from scanledger.followups.status import why_it_cannot_draft
from scanloop.errors import Refusal
from scanloop.records.values import one_line
from scans.models import Finding, Run, SavedContract, Tick

MAX_FAILURES = 3


def follow_up_due() -> None:
    due = Tick.objects.filter(Q(run=None) | Q(run__finished_at__isnull=False), followed_up=False)
    for tick_id in due.order_by("pk").values_list("pk", flat=True):
        with transaction.atomic():
            free = due.select_for_update(of=["self"], no_key=True, skip_locked=True)
            tick = free.filter(pk=tick_id).first()
            if tick:
                _follow_up(tick)


def _follow_up(tick: Tick) -> None:
    chosen = FollowUp.objects.filter(schedule=tick.schedule_id).first()
    if chosen is None:
        chosen = FollowUp(schedule=tick.schedule)
    if tick.run:
        _after_run(tick, tick.run, chosen)
    else:
        times = "once" if tick.missed == 1 else f"{tick.missed:,} times"
        path = tick.schedule.get_absolute_url()
        _tell(chosen, {Event.MISSED}, f"its schedule did not run {times}", path)
    tick.followed_up = True
    tick.save(update_fields=["followed_up", "note"])


def _after_run(tick: Tick, run: Run, chosen: FollowUp) -> None:
    saved = SavedContract.objects.select_for_update(no_key=True).get(pk=tick.schedule_id)
    news = saved.findings.outstanding().filter(announced=False, receipt=run.receipt)
    item_ids = list(news.order_by("position").values_list("item_id", flat=True))
    news.update(announced=True)
    wanted = list(dict.fromkeys([*item_ids, *_failed_before(chosen, run)]))
    if wanted and chosen.action:
        tick.note = _propose(chosen, run, wanted)

    verdict = run.receipt.verdict
    headlines = {}
    if item_ids:
        noun = "match" if len(item_ids) == 1 else "matches"
        headlines[Event.NEW] = f"{len(item_ids):,} new {noun}"
    if verdict.tone == "incomplete":
        headlines[Event.INCOMPLETE] = "the scan is incomplete"
    lines = [str(verdict), *_doubts(run.receipt)]
    if tick.note:
        lines.append("Its proposal could not be drafted. The schedule's page says why.")
    subject = ", and ".join(headlines.values())
    _tell(chosen, set(headlines), subject, run.get_absolute_url(), *lines)


def _failed_before(chosen: FollowUp, run: Run) -> list[str]:
    """The items that still match, and for which this action last failed or was held.

    After a few such tries, or a reviewer's refusal, it is left to a person.
    """
    failed = Send.objects.filter(
        Q(state=SendState.FAILED) | HELD_BY_RECHECK,
        action=chosen.action_id,
        proposal__receipt__run__contract_version__contract=chosen.pk,
    )
    often = failed.values("item_key").annotate(times=Count("pk")).filter(times__gte=MAX_FAILURES)
    undone = left_undone(failed, unless_refused=True).exclude(item_key__in=often.values("item_key"))
    matching = Finding.objects.outstanding().filter(contract=chosen.pk, receipt=run.receipt)
    again = matching.filter(item_id__in=undone.values("item_id"))
    return list(again.order_by("position").values_list("item_id", flat=True))


def _doubts(receipt: Receipt) -> list[str]:
    """A warning goes by its title, since its message can quote the source."""
    titles = dict.fromkeys(f"Warning: {warning.title}." for warning in receipt.scan_warnings)
    return [*titles, *(str(age) for age in receipt.ages if age.is_notable)]


def _propose(chosen: FollowUp, run: Run, item_ids: list[str]) -> str:
    """Gives the reason if it could not."""
    assert chosen.action
    owner = chosen.schedule.owner
    try:
        with transaction.atomic():
            obstacle = why_it_cannot_draft(chosen, run)
            if obstacle:
                return f"No proposal was drafted. {obstacle}"
            taken = open_elsewhere(chosen.action.pk, item_ids[:MAX_ITEMS])
            free = [item_id for item_id in item_ids if item_id not in taken]
            if free:
                proposals.propose(
                    Actor(owner, "schedule"),
                    run.receipt,
                    chosen.action,
                    chosen.reason,
                    chosen.template,
                    free,
                    grouping=chosen.grouping,
                )
    except DATABASE_LOST:
        raise
    except PermissionDenied:
        return f"No proposal was drafted, since {owner.username} may no longer propose."
    except Refusal as refusal:
        return f"No proposal was drafted. {refusal.problems[0].message}"
    except Exception as error:
        return log_unforeseen(f"schedule:{chosen.pk}", error)
    return ""


def _tell(chosen: FollowUp, events: set[Event], what: str, path: str, *lines: str) -> None:
    if not events & set(chosen.events):
        return
    saved = chosen.schedule.contract
    words = {
        "subject": f"{one_line(saved.name, 100)}: {what}",
        "text": "\n".join([*lines, settings.SITE_URL + path]),
    }
    people = set(chosen.people.all()) & set(may_be_told(saved)) if settings.EMAIL_HOST else ()
    addressed = [
        *(Notice(person=one, **words) for one in people),
        *(Notice(channel=one, **words) for one in chosen.channels.all()),
    ]
    Notice.objects.bulk_create(addressed)
