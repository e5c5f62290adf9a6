"""Sending notices. One is tried until it arrives, so a crash can repeat it."""

import logging
import re
from datetime import timedelta
from html import escape
from urllib.parse import unquote, urlsplit

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.mail import send_mail
from django.db.models.functions import Now

from approvals.senders.answers import AnswerReader
from approvals.senders.base import Arrived
from scanledger.followups.models import Channel, Notice
from scanloop.errors import Fault, Refusal
from scanloop.net.web import Answer, MaybeSent, Receiver, origin_of
from scanloop.records.jsondata import encode
from scanloop.secrets import Secrets, Vault

logger = logging.getLogger(__name__)

MAX_TRIES, TIMEOUT_SECONDS = 8, 10


def send_due() -> None:
    for notice in (
        Notice.objects.filter(due_at__lte=Now()).select_related("person", "channel").order_by("pk")
    ):
        # Put off first, so that no other worker sends it too, and so that a failure or a crash brings it back.
        later = {"due_at": Now() + timedelta(minutes=2**notice.tries), "tries": notice.tries + 1}
        if not Notice.objects.filter(pk=notice.pk, tries=notice.tries).update(**later):
            continue
        trouble = (
            post(notice.channel, f"{notice.subject}\n{notice.text}")
            if notice.channel
            else _mail(notice)
        )
        if trouble:
            logger.warning("A notice was not sent: %s", trouble)
        if not trouble or notice.tries + 1 >= MAX_TRIES:
            notice.delete()


def _mail(notice: Notice) -> str | None:
    try:
        send_mail(
            notice.subject, notice.text + "\n", None, [notice.person.email if notice.person else ""]
        )
    except (OSError, ValueError) as error:
        return str(error) or type(error).__name__
    return None


def post(channel: Channel, text: str) -> str | None:
    """Gives the reason if it did not arrive."""
    # Slack reads < and > as links and mentions, and a contract's name must stay text.
    body = encode({"text": escape(text, quote=False), "mrkdwn": False})

    async def send(url: str) -> Answer:
        receiver = Receiver(origin_of(url), settings.GUARD, {}, TIMEOUT_SECONDS)
        try:
            return await receiver.send("POST", url, {"content-type": "application/json"}, body)
        finally:
            await receiver.close()

    try:
        url = Vault(settings.SECRET_KEY).decrypt(channel.locked_url)["url"]
        result = AnswerReader(_secrets_in(url)).result_of(async_to_sync(send)(url))
        trouble = "" if isinstance(result, Arrived) else result.note
    except (Fault, MaybeSent, Refusal) as error:
        trouble = str(error)
    Channel.objects.filter(pk=channel.pk).update(trouble=trouble)
    return trouble or None


def _secrets_in(url: str) -> Secrets:
    """The address is the password, and an error page may quote any part of it."""
    address = urlsplit(url)
    parts = re.findall(r"[^/&=]{6,}", f"{address.path}/{address.query}")
    secrets = Secrets()
    for part in (url, address.path.strip("/"), *parts):
        secrets.hide(part)
        secrets.hide(unquote(part))
    return secrets
