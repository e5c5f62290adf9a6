"""Sending a schedule's notices, by mail and to channels."""

import re
from html import escape
from urllib.parse import unquote, urlsplit

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.mail import send_mail

from approvals.senders.answers import AnswerReader
from approvals.senders.base import Arrived
from scanbase.outbox import Outbox
from scanledger.followups.models import Channel, Notice
from scanloop.errors import Fault, Refusal
from scanloop.net.web import Answer, MaybeSent, Receiver, origin_of
from scanloop.records.jsondata import encode
from scanloop.secrets import Secrets, Vault

TIMEOUT_SECONDS = 10


class ScheduleNotices(Outbox[Notice]):
    def send(self, notice: Notice) -> str | None:
        if notice.channel:
            return post(notice.channel, f"{notice.subject}\n{notice.text}")
        assert notice.person
        try:
            send_mail(notice.subject, notice.text + "\n", None, [notice.person.email])
        except (OSError, ValueError) as error:
            return str(error) or type(error).__name__
        return None


OUTBOX = ScheduleNotices(Notice.objects.select_related("person", "channel"))
send_due = OUTBOX.send_due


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
