"""Mail to reviewers and proposers. It carries counts, a link and a reviewer's own words."""

from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.mail import send_mail
from django.template.defaultfilters import pluralize
from django.urls import reverse

from approvals.drafts import DID_NOT_GO
from approvals.inbox import to_review
from approvals.models import (
    Decision,
    DecisionKind,
    Notice,
    ProposerNotice,
    Request,
    Send,
)
from scanbase.audiences import is_member
from scanbase.outbox import Outbox
from scanloop.records.values import one_line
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
        return _mail(person, sentence, text)


def tell_proposer(request: Request, decision: Decision | None = None) -> None:
    """Of a reviewer's decision, or else of the sends that failed."""
    if settings.EMAIL_HOST:
        ProposerNotice.objects.create(request=request, decision=decision)
        wake("approvals.notify")


class ProposerMail(Outbox[ProposerNotice]):
    def send(self, notice: ProposerNotice) -> str | None:
        request = notice.request
        person = request.proposer
        if not (person.email and Request.objects.visible_to(person).filter(pk=request.pk).exists()):
            return None
        name = one_line(f"{request.action.name} for {request.title}", 150)
        link = settings.SITE_URL + request.get_absolute_url()
        decision = notice.decision
        if decision and decision.person:
            verb = "rejected" if decision.kind == DecisionKind.REJECTED else "sent back"
            sentence = f"{decision.person.username} {verb} {name}"
            return _mail(person, sentence, f"{sentence}:\n\n{decision.comment}\n\n{link}\n")
        failed = Send.objects.filter(DID_NOT_GO, proposal=request.pk).count()
        sentence = f"{name} did not go for {failed:,} item{pluralize(failed)}"
        return _mail(person, sentence, f"{sentence}. To see why, or to resend:\n\n{link}\n")


def _mail(person: Any, subject: str, text: str) -> str | None:
    try:
        send_mail(f"Scanledger: {subject}", text, None, [person.email])
    except (OSError, ValueError) as error:
        return f"The mail server did not take the mail to {person.username}: {error}"
    return None


OUTBOXES = (
    ReviewerMail(Notice.objects.select_related("person")),
    ProposerMail(ProposerNotice.objects.all()),
)


def send_due() -> None:
    for outbox in OUTBOXES:
        outbox.send_due()
