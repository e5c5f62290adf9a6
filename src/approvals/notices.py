"""Mail that tells reviewers that something waits. It carries only a count and a link."""

from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.mail import send_mail
from django.urls import reverse

from approvals.inbox import to_review
from approvals.models import Notice, Request
from scanbase.audiences import is_member
from scanbase.outbox import Outbox
from scans.work.waking import wake


def tell_reviewers(request: Request, but: Any = None) -> None:
    """Call it after the ledger's entry for what makes the request wait.

    The ledger's lock orders the writes here.
    """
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


class ReviewerMail(Outbox[Notice]):
    def send(self, notice: Notice) -> str | None:
        person = notice.person
        waiting = to_review(person)
        count = waiting.count()
        if not count or not person.email:
            return None
        if count == 1:
            sentence = "1 request waits for your review"
            path = waiting[0].get_absolute_url()
        else:
            sentence = f"{count:,} requests wait for your review"
            path = reverse("approvals")
        text = f"{sentence}:\n\n{settings.SITE_URL}{path}\n"
        try:
            send_mail(f"Scanledger: {sentence}", text, None, [person.email])
        except (OSError, ValueError) as error:
            return f"The mail server did not take the mail to {person.username}: {error}"
        return None


OUTBOX = ReviewerMail(Notice.objects.select_related("person"))
send_due = OUTBOX.send_due
