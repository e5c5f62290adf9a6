"""The daily mail: the counts of a person's to-do list, and how the day's scheduled runs went."""

from collections import Counter
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.defaultfilters import pluralize
from django.utils import timezone

from receipts import ledger
from scanbase.actors import Actor, Conflict
from scanbase.jobs import Lease
from scanbase.outbox import Outbox
from scanledger.followups.models import DailyMail
from scanledger.overview.to_do import ToDo
from scans.models import PackRun, PackTick, Schedule, Tick
from scans.packs.results import results_for

SENT_AT = time(8)


def _next_morning(zone: str) -> datetime:
    now = timezone.now().astimezone(ZoneInfo(zone))
    day = now.date() + timedelta(days=now.time() >= SENT_AT)
    return datetime.combine(day, SENT_AT, now.tzinfo)


@transaction.atomic
def choose(actor: Actor, wanted: bool, zone: str) -> None:
    person = actor.person
    if wanted and not settings.EMAIL_HOST:
        raise Conflict("This installation has no mail server. Ask an administrator for one.")
    if wanted and not person.email:
        raise Conflict("You have no email address. Give one on your account page.")
    had_it = DailyMail.objects.filter(person=person).exists()
    if wanted:
        times = {"timezone": zone, "due_at": _next_morning(zone)}
        first = times | {"covered_to": timezone.now()}
        DailyMail.objects.update_or_create(person=person, defaults=times, create_defaults=first)
    else:
        DailyMail.objects.filter(person=person).delete()
    if wanted != had_it:
        ledger.append(actor, "user.daily_mail_set", person.subject, wanted=wanted)


def about_runs(to_do: ToDo, since: datetime, until: datetime) -> str:
    """It says that all was clean only if every due time had a run, and each was clean."""
    ticks = Tick.objects.filter(schedule__in=Schedule.objects.visible_to(to_do.user))
    period = (since, until)
    ended = ticks.filter(run__finished_at__range=period).select_related("run__receipt")
    tones = Counter(tick.run.receipt.verdict.tone for tick in ended if tick.run)
    of_packs = PackTick.objects.filter(schedule__pack__in=to_do.whole_packs)
    sealed = PackRun.objects.filter(tick__in=of_packs, sealed_at__range=period)
    tones.update(one.verdict.tone for one in results_for(to_do.user, list(sealed)) if one.verdict)
    missed = {
        key
        for some in (ticks, of_packs)
        for key in some.filter(run=None, last_missed_at__gte=since).values_list(
            "schedule", flat=True
        )
    }
    running = ticks.filter(run__isnull=False, run__finished_at=None).count()
    running += of_packs.filter(run__isnull=False, run__sealed_at=None).count()
    troubles = {
        "with matches": tones["matches"],
        "incomplete": tones["incomplete"],
        "still running": running,
    }
    stalled = {
        saved.pk for saved, status in to_do.schedules if status.word in ("Cannot run", "Late")
    }
    behind = len(stalled | missed)
    total = tones.total() + troubles["still running"]
    if total and total == tones["clean"] and not behind:
        return f"All ran and was clean: {total:,} scheduled run{pluralize(total)}."
    counts = {"clean": tones["clean"], **troubles}
    listed = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    sentences = [f"Scheduled runs: {listed}." if total else "No scheduled run took place."]
    if behind:
        sentences.append(f"{behind:,} schedule{pluralize(behind)} did not run when due.")
    return " ".join(sentences)


class Mailer(Outbox[DailyMail]):
    """It is never used up or given up. It only falls due again."""

    def send(self, notice: DailyMail) -> str | None:
        person = notice.person
        if not (settings.EMAIL_HOST and person.email and person.has_perm("receipts.read")):
            return "It needs a role, an email address and a mail server."
        until = timezone.now()
        with timezone.override(notice.timezone):
            to_do = ToDo(person)
            counts = [f"{line.title}: {line.size:,}" for line in to_do.lines]
            runs = about_runs(to_do, notice.covered_to, until)
        lines = [runs, "", *(counts or ["Nothing waits for you."]), "", f"{settings.SITE_URL}/", ""]
        try:
            send_mail(f"Scanledger: {runs}", "\n".join(lines), None, [person.email])
        except (OSError, ValueError) as error:
            return f"The mail server did not take it: {error}"
        notice.covered_to = until
        return None

    def arrived(self, lease: Lease[DailyMail]) -> None:
        wait = _next_morning(lease.job.timezone) - timezone.now()
        lease.release(wait, trouble="", tries=0, covered_to=lease.job.covered_to)

    def failed(self, lease: Lease[DailyMail], trouble: str) -> None:
        lease.release(timedelta(hours=1), trouble=trouble)


OUTBOX = Mailer(DailyMail.objects.select_related("person"))
