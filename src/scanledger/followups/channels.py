"""Registering, testing and removing the webhooks that notices go to."""

from django.conf import settings
from django.db import IntegrityError, transaction

from receipts import ledger
from scanbase.actors import Actor, Conflict
from scanledger.followups import notices
from scanledger.followups.models import Channel
from scanloop.errors import Fault, Refusal
from scanloop.net.web import origin_of
from scanloop.secrets import Vault

_NEEDS = "followups.register_channels"


@transaction.atomic
def register(actor: Actor, name: str, url: str) -> Channel:
    actor.require(_NEEDS)
    try:
        host = origin_of(url).host
        settings.GUARD.check_literal(host)
        channel = Channel.objects.create(
            name=name, host=host, locked_url=Vault(settings.SECRET_KEY).encrypt({"url": url})
        )
    except (ValueError, Fault) as error:
        raise Refusal(str(error), "url") from None
    except IntegrityError:
        raise Conflict(f"A channel called {name} exists. Choose another name.", "name") from None
    ledger.append(actor, "channel.registered", f"channel:{name}", host=host)
    return channel


@transaction.atomic
def remove(actor: Actor, channel: Channel) -> None:
    actor.require(_NEEDS)
    channel.delete()
    ledger.append(actor, "channel.removed", f"channel:{channel.name}")


def try_out(actor: Actor, channel: Channel) -> None:
    actor.require(_NEEDS)
    ledger.note(actor, "channel.tested", f"channel:{channel.name}")
    trouble = notices.post(channel, "This is a test from Scanledger.")
    if trouble:
        raise Refusal(trouble)
