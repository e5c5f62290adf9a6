"""API tokens. Each has 256 random bits, so one round of SHA-256 is enough to keep it from being recovered."""

import secrets
import uuid
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.shortcuts import get_object_or_404

from approvals.models import RegisteredAction
from receipts import ledger
from receipts.actors import Actor, Route
from receipts.proofs import sha256
from scanledger.accounts.models import Token, User
from scanloop.errors import Refusal, suggest
from scans.models import RegisteredTool


@transaction.atomic
def issue(
    actor: Actor,
    user: User,
    name: str,
    *,
    read_only: bool = False,
    metrics_only: bool = False,
    tools: Collection[str] = (),
    actions: Collection[str] = (),
) -> str:
    """With any tool or action named, the token has only those that are named."""
    if user != actor.person:
        actor.require_or_command("accounts.manage")
    for key, names, known in (("tools", tools, RegisteredTool), ("actions", actions, RegisteredAction)):
        visible = list(known.objects.visible_to(user).values_list("name", flat=True))
        for wanted in sorted(set(names) - set(visible)):
            raise Refusal(f"There is no {key[:-1]} {wanted!r:.80}. {suggest(wanted, visible)}", key)
    if actions and not tools:
        raise Refusal("A token with only actions could see no receipt to act on. Name a tool too.", "tools")
    if metrics_only and (tools or not user.has_perm("operations.monitor")):
        raise Refusal("A token for the metrics is an administrator's, and has no tool.")
    narrowed = {"tools": sorted(set(tools)), "actions": sorted(set(actions))} if tools or metrics_only else {}
    scope = {"read_only": read_only or metrics_only} | narrowed
    text = f"slt_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(user=user, name=name, hash=sha256(text), **scope)
    ledger.append(actor, "token.issued", f"token:{token.id}", user=user.username, name=name, **scope)
    return text


@transaction.atomic
def revoke(actor: Actor, token_id: uuid.UUID) -> None:
    """People revoke their own tokens, and an administrator anyone's."""
    found = Token.objects.all() if actor.person.has_perm("accounts.manage") else actor.person.tokens
    get_object_or_404(found, id=token_id)
    if found.filter(id=token_id, revoked_at=None).update(revoked_at=Now()):
        ledger.append(actor, "token.revoked", f"token:{token_id}")


def live(user: User | None = None) -> QuerySet[Token]:
    found = user.tokens.all() if user else Token.objects.select_related("user")
    return found.filter(revoked_at=None).order_by("-created_at")


def actor_for(text: str, route: Route) -> Actor | None:
    token = (
        Token.objects.select_related("user").filter(hash=sha256(text), revoked_at=None, user__is_active=True).first()
    )
    if token is None:
        return None
    token.user.narrowing = token.narrowing
    return Actor(token.user, route, str(token.id), f"token {token.name}")
