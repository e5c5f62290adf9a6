"""Starting a job, finding it again, and cancelling it."""

import hashlib
from datetime import timedelta
from uuid import UUID

import msgspec
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import Http404
from django.utils import timezone

from scanbase.actors import Actor, Conflict
from scanbase.background.models import UNFINISHED, Job, JobState
from scanbase.background.work import Work

MAX_UNFINISHED = 10  # For one person.
MAX_KEPT = 50  # For one person. A further job puts the oldest result out.
ENDING_KEPT_FOR = timedelta(hours=1)  # A job that has no result.


def _own(actor: Actor) -> QuerySet[Job]:
    return Job.objects.filter(person=actor.person).exclude(expires_at__lte=Now())


@transaction.atomic
def start(actor: Actor, work: Work) -> Job:
    """Asking twice gives the same job, while that is under way."""
    about = work.about(actor)
    arguments = msgspec.json.encode(work).decode()
    zone = timezone.get_current_timezone_name()
    key = hashlib.sha256(f"{work.kind} {actor.token} {zone} {arguments}".encode()).hexdigest()
    with connection.cursor() as cursor:  # One person's requests take turns.
        cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended('jobs', %s))", [actor.person.pk]
        )
    serving = [*UNFINISHED, JobState.DONE] if work.is_reusable else UNFINISHED
    earlier = _own(actor).filter(key=key, state__in=serving).first()
    if earlier:
        return earlier
    if _own(actor).filter(state__in=UNFINISHED).count() >= MAX_UNFINISHED:
        raise Conflict(
            f"You have {MAX_UNFINISHED} jobs under way, which is the limit. "
            "Wait for one to end, or cancel one."
        )
    finished = _own(actor).exclude(state__in=UNFINISHED).order_by("-created_at")
    Job.objects.filter(pk__in=finished[MAX_KEPT:].values("pk")).update(expires_at=Now())
    return Job.objects.create(
        kind=work.kind,
        arguments=arguments,
        key=key,
        title=about.title,
        subject=about.subject,
        tool_names=list(about.tool_names),
        asked_on=about.url,
        person=actor.person,
        route=actor.route,
        token=actor.token,
        via=actor.via,
        time_zone=zone,
    )


def _may_have(actor: Actor, job: Job) -> bool:
    try:
        job.work.about(actor)
    except (ObjectDoesNotExist, PermissionDenied):
        return False
    return True


def visible_to(actor: Actor) -> list[Job]:
    """Newest first."""
    return [job for job in _own(actor).order_by("-created_at") if _may_have(actor, job)]


def find(actor: Actor, job_id: UUID) -> Job:
    """Only for the person who asked, and only while they could ask again. Raises Http404."""
    job = _own(actor).filter(pk=job_id).first()
    if job is None or not _may_have(actor, job):
        raise Http404
    return job


def cancel(job: Job) -> None:
    """Nothing happens to one that has ended. A worker learns of it at its next heartbeat."""
    unfinished = Job.objects.filter(pk=job.pk, state__in=UNFINISHED)
    unfinished.update(state=JobState.CANCELLED, expires_at=Now() + ENDING_KEPT_FOR)
    job.refresh_from_db()
