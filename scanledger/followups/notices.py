"""Sending notices. One is tried until it arrives, so a crash can repeat it."""

import logging
from datetime import timedelta
from html import escape

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.mail import send_mail
from django.db.models.functions import Now

from scanledger.followups.models import Channel, Notice
from scanloop.errors import Fault, Refusal
from scanloop.jsondata import encode
from scanloop.secrets import Vault
from scanloop.web import MaybeSent, Receiver, origin_of, status_line

logger = logging.getLogger(__name__)

MAX_TRIES, TIMEOUT_SECONDS = 8, 10


def send_due() -> None:
    for notice in Notice.objects.filter(due_at__lte=Now()).select_related("person", "channel").order_by("pk"):
        # Put off first, so that no other worker sends it too, and so that a failure or a crash brings it back.
        later = {"due_at": Now() + timedelta(minutes=2**notice.tries), "tries": notice.tries + 1}
        if not Notice.objects.filter(pk=notice.pk, tries=notice.tries).update(**later):
            continue
        trouble = post(notice.channel, f"{notice.subject}\n{notice.text}") if notice.channel else _mail(notice)
        if trouble:
            logger.warning("A notice was not sent: %s", trouble)
        if not trouble or notice.tries + 1 >= MAX_TRIES:
            notice.delete()


def _mail(notice: Notice) -> str | None:
    try:
        send_mail(notice.subject, notice.text + "\n", None, [notice.person.email if notice.person else ""])
    except (OSError, ValueError) as error:
        return str(error) or type(error).__name__
    return None


def post(channel: Channel, text: str) -> str | None:
    """Gives the reason if it did not arrive."""
    # Slack reads < and > as links and mentions, and a contract's name must stay text.
    body = encode({"text": escape(text, quote=False), "mrkdwn": False})

    async def send(url: str) -> int:
        receiver = Receiver(origin_of(url), settings.GUARD, {}, TIMEOUT_SECONDS)
        try:
            return (await receiver.send("POST", url, {"content-type": "application/json"}, body)).status
        finally:
            await receiver.close()

    try:
        status = async_to_sync(send)(Vault(settings.SECRET_KEY).unlock(channel.locked_url)["url"])
        trouble = "" if 200 <= status < 300 else f"It answered {status_line(status)}."
    except (Fault, MaybeSent, Refusal) as error:
        trouble = str(error)
    Channel.objects.filter(pk=channel.pk).update(trouble=trouble)
    return trouble or None
