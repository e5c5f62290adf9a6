"""Mail that tells reviewers that something waits. It carries only a count and a link."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.mail import send_mail
from django.db.models.functions import Now
from django.urls import reverse

from approvals.inbox import to_review
from approvals.models import Notice, Request
from scanbase.audiences import is_member
from scans.work.waking import wake

logger = logging.getLogger(__name__)

MAX_TRIES = 8


def tell_reviewers(request: Request, but: Any = None) -> None:
    """Call it after the ledger's entry for what makes the request wait. That lock orders the writes here."""
    if not settings.EMAIL_HOST:
        return
    people = (
        get_user_model()
        .objects.exclude(email="")
        .exclude(pk__in=[request.proposer_id, but.pk if but else 0])
    )
    reviewers = [person for person in people.order_by("pk") if person.has_perm("approvals.review")]
    due = [Notice(person=one) for one in reviewers if is_member(one, *request.tool_names)]
    Notice.objects.bulk_create(
        due, update_conflicts=True, unique_fields=["person"], update_fields=["due_at", "tries"]
    )
    wake("approvals.notify")


def send_due() -> None:
    for notice in Notice.objects.filter(due_at__lte=Now()).select_related("person"):
        later = notice.due_at + timedelta(minutes=2**notice.tries)
        # Put off first, so that no other worker sends it too, and so that a failure or a crash brings it back.
        if not Notice.objects.filter(pk=notice.pk, due_at=notice.due_at).update(
            due_at=later, tries=notice.tries + 1
        ):
            continue
        try:
            _mail(notice.person)
        except (OSError, ValueError) as error:
            logger.warning("A notice to %s was not sent: %s", notice.person.username, error)
            if notice.tries + 1 < MAX_TRIES:
                continue
        Notice.objects.filter(
            pk=notice.pk, due_at=later
        ).delete()  # Unless something new has come meanwhile.


def _mail(person: Any) -> None:
    waiting = to_review(person)
    if (count := waiting.count()) and person.email:
        sentence = f"{count:,} {'request waits' if count == 1 else 'requests wait'} for your review"
        path = waiting[0].get_absolute_url() if count == 1 else reverse("approvals")
        send_mail(
            f"Scanledger: {sentence}",
            f"{sentence}:\n\n{settings.SITE_URL}{path}\n",
            None,
            [person.email],
        )
