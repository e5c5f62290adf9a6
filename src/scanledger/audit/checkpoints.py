"""Signed checkpoints of the ledger, to be kept where its owner cannot reach."""

from collections.abc import Sequence
from datetime import timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from receipts import ledger, signing
from receipts.ledger import Erasable
from receipts.proofs import envelopes
from receipts.proofs.chain import Checkpoint, Mark
from scanbase.actors import Actor, Conflict
from scanbase.jobs import Lease
from scanbase.outbox import Outbox
from scanledger.audit.models import KeptCheckpoint, Subscription
from scans.work.waking import wake

_MAIL = """The attached checkpoint covers the ledger of {site} up to entry {number}.

Keep it where the people who run that server cannot change it. To learn later whether \
history was rewritten, give it to
an integrity check, or to scanledger verify:

{url}
"""


def signed(
    key: Ed25519PrivateKey, head: Mark, covers: Sequence[Mark] = (), broken: str | None = None
) -> envelopes.Envelope:
    statement = Checkpoint(
        site=settings.SITE_URL, at=timezone.now(), ledger=head, covers=list(covers), broken=broken
    )
    return envelopes.sign(statement, key)


@transaction.atomic
def make(actor: Actor, *, mailed: bool = False) -> KeptCheckpoint:
    """It covers the entry that records it."""
    actor.require("audit.inspect")
    key = signing.current()
    address = Erasable(actor.person.email if mailed else None)
    entry = ledger.append(actor, "checkpoint.made", "ledger:", mailed_to=address)
    envelope = signed(key, entry.line.mark).text()
    return KeptCheckpoint.objects.create(
        number=entry.number, envelope=envelope, made_for=actor.person, mailed=mailed
    )


def file_name(kept: KeptCheckpoint) -> str:
    return f"checkpoint-{kept.number}"


@transaction.atomic
def subscribe(actor: Actor) -> None:
    """The first goes at once."""
    actor.require("audit.inspect")
    if not settings.EMAIL_HOST:
        raise Conflict("No mail is sent until an administrator sets SCANLEDGER_SMTP_URL.")
    if not actor.person.email:
        raise Conflict("You have no email address. Give one on your account page.")
    Subscription.objects.update_or_create(
        person=actor.person, defaults={"due_at": Now(), "trouble": ""}
    )
    wake("audit.sweep")
    ledger.append(actor, "checkpoint.subscribed", "ledger:")


@transaction.atomic
def unsubscribe(actor: Actor) -> None:
    if Subscription.objects.filter(person=actor.person).delete()[0]:
        ledger.append(actor, "checkpoint.unsubscribed", "ledger:")


class CheckpointMail(Outbox[Subscription]):
    """A subscription is never used up or given up. It only falls due again."""

    def send(self, notice: Subscription) -> str | None:
        return _mail(Actor(notice.person, "schedule"))

    def arrived(self, lease: Lease[Subscription]) -> None:
        lease.release(timedelta(days=1), trouble="", tries=0)

    def failed(self, lease: Lease[Subscription], trouble: str) -> None:
        lease.release(timedelta(hours=1), trouble=trouble)


OUTBOX = CheckpointMail(Subscription.objects.select_related("person"))
mail_due = OUTBOX.send_due


def _mail(actor: Actor) -> str | None:
    """Gives the reason if it did not go."""
    if not (actor.person.email and settings.EMAIL_HOST and actor.person.has_perm("audit.inspect")):
        return "It needs the auditor role, an email address and a mail server."
    kept = make(actor, mailed=True)
    text = _MAIL.format(
        site=settings.SITE_URL, number=kept.number, url=settings.SITE_URL + reverse("integrity")
    )
    message = EmailMessage(
        f"Scanledger: checkpoint at entry {kept.number}", text, to=[actor.person.email]
    )
    message.attach(f"{file_name(kept)}.json", kept.envelope.encode(), "application/json")
    try:
        message.send()
    except (OSError, ValueError) as error:
        return f"The mail server did not take it: {error}"
    return None
