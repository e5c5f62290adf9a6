"""API tokens. Each has 256 random bits, so one round of SHA-256 is enough to keep it from being recovered."""

import hashlib
import secrets
import uuid

from django.db import transaction
from django.db.models.functions import Now

from receipts import ledger
from receipts.actors import Actor, Route
from scanledger.accounts.models import Token, User


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@transaction.atomic
def issue(actor: Actor, user: User, name: str) -> str:
    text = f"slt_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(user=user, name=name, hash=_hash(text))
    ledger.append(actor, "token.issued", f"token:{token.id}", user=user.username, name=name)
    return text


@transaction.atomic
def revoke(actor: Actor, token_id: uuid.UUID) -> None:
    """People revoke their own tokens."""
    if Token.objects.filter(id=token_id, user=actor.person, revoked_at=None).update(revoked_at=Now()):
        ledger.append(actor, "token.revoked", f"token:{token_id}")


def actor_for(text: str, route: Route) -> Actor | None:
    token = Token.objects.select_related("user").filter(hash=_hash(text), revoked_at=None, user__is_active=True).first()
    return Actor(token.user, route, str(token.id)) if token else None
