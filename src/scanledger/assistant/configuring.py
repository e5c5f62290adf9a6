"""Turning the assistant on and off."""

from django.conf import settings
from django.db import transaction

from receipts import ledger
from scanbase.actors import Actor
from scanledger.assistant.budgets import require_one_turn
from scanledger.assistant.models import Configuration
from scanledger.assistant.setup import Setup
from scanloop.errors import Refusal
from scanloop.secrets import Vault


def current() -> Configuration | None:
    return Configuration.objects.first()


def key_of(configuration: Configuration) -> str:
    return Vault(settings.SECRET_KEY).decrypt(configuration.locked_key)["key"]


@transaction.atomic
def configure(actor: Actor, setup: Setup, key: str = "") -> None:
    """With no key, the stored one is kept."""
    actor.require("assistant.configure")
    if not (key or current()):
        raise Refusal("Enter the API key.", "key")
    if not (key.isascii() and key.isprintable()) or " " in key or len(key) > 1_000:
        raise Refusal("A key is one word of plain letters, digits and signs. Copy it again.", "key")
    require_one_turn(setup)
    locked = {"locked_key": Vault(settings.SECRET_KEY).encrypt({"key": key})} if key else {}
    Configuration.objects.update_or_create(
        id=1, defaults={"document": setup.model_dump(), **locked}
    )
    ledger.append(
        actor, "assistant.configured", "assistant:", **setup.model_dump(), key_set=bool(key)
    )


@transaction.atomic
def turn_off(actor: Actor) -> None:
    """The key is erased. A conversation that is under way stops at its next step."""
    actor.require("assistant.configure")
    if Configuration.objects.all().delete()[0]:
        ledger.append(actor, "assistant.turned_off", "assistant:")
