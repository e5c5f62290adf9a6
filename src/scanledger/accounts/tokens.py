"""API tokens.

Each has 256 random bits, so one round of SHA-256 is enough to keep it from being recovered.
"""

import secrets
import uuid
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.shortcuts import get_object_or_404

from approvals.models import RegisteredAction
from receipts import ledger
from receipts.models import LedgerEntry
from receipts.proofs import sha256
from scanbase import admission
from scanbase.actors import Actor, Conflict, Route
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
    token_id: uuid.UUID | None = None,
) -> str:
    """With any tool or action named, the token has only those that are named.

    A form gives `token_id`, so that sending it twice makes one token.
    """
    if user != actor.person:
        actor.require_or_command("accounts.manage")
    for key, names, known in (
        ("tools", tools, RegisteredTool),
        ("actions", actions, RegisteredAction),
    ):
        visible = list(known.objects.visible_to(user).values_list("name", flat=True))
        for wanted in sorted(set(names) - set(visible)):
            raise Refusal(f"There is no {key[:-1]} {wanted!r:.80}. {suggest(wanted, visible)}", key)
    if actions and not tools:
        raise Refusal(
            "A token with only actions could see no receipt to act on. Name a tool too.", "tools"
        )
    if metrics_only and (tools or not user.has_perm("operations.monitor")):
        raise Refusal("A token for the metrics is an administrator's, and has no tool.")
    narrowed = (
        {"tools": sorted(set(tools)), "actions": sorted(set(actions))}
        if tools or metrics_only
        else {}
    )
    scope = {"read_only": read_only or metrics_only} | narrowed
    token_id = token_id or uuid.uuid4()
    ledger.lock()  # So that no token slips past a switch-off, or a person taking the account over.
    _require_issuable(actor, User.objects.get(pk=user.pk), token_id)
    text = f"slt_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(id=token_id, user=user, name=name, hash=sha256(text), **scope)
    ledger.append(
        actor, "token.issued", f"token:{token.id}", user=user.username, name=name, **scope
    )
    return text


def _require_issuable(actor: Actor, user: User, token_id: uuid.UUID) -> None:
    if not user.is_active:
        raise Conflict(f"{user.username} is switched off. Switch them on first.")
    if user.signs_in and actor.person not in (None, user):
        raise Conflict(f"{user.username} signs in, so they make their own tokens.")
    if Token.objects.filter(id=token_id).exists():
        advice = "If you did not copy it, revoke it and make another."
        raise Conflict(f"This token was already made, and is not shown again. {advice}")


@transaction.atomic
def revoke(actor: Actor, token_id: uuid.UUID) -> None:
    """People revoke their own tokens, and an administrator anyone's."""
    found = Token.objects.all() if actor.person.has_perm("accounts.manage") else actor.person.tokens
    get_object_or_404(found, id=token_id)
    _revoke_each(actor, found.filter(id=token_id))


def revoke_all(actor: Actor, user: User) -> None:
    _revoke_each(actor, user.tokens.all(), because="switched_off")


@transaction.atomic
def revoke_made_by_others(actor: Actor, user: User, *, commands_too: bool = False) -> None:
    """Whoever made one could act in the name of the person who now has the account.

    A token from the command line is often the person's own. So those go only with `commands_too`,
    for when the person first arrives and cannot have asked for one.
    """
    by_subject = {f"token:{token.id}": token.id for token in live(user)}
    issued = LedgerEntry.objects.filter(action="token.issued", subject__in=by_subject)
    issued = issued.exclude(actor=user.username)
    if not commands_too:
        issued = issued.exclude(actor=None)
    theirs = [by_subject[entry.subject] for entry in issued]
    if theirs:
        _revoke_each(actor, user.tokens.filter(id__in=theirs), because="taken_over")


def _revoke_each(actor: Actor, found: QuerySet[Token], **detail: str) -> None:
    ledger.lock()
    for token in found.filter(revoked_at=None).order_by("created_at"):
        Token.objects.filter(id=token.id).update(revoked_at=Now())
        ledger.append(actor, "token.revoked", f"token:{token.id}", **detail)


def live(user: User | None = None) -> QuerySet[Token]:
    found = user.tokens.all() if user else Token.objects.select_related("user")
    return found.filter(revoked_at=None).order_by("-created_at")


def actor_for(text: str, route: Route) -> Actor | None:
    token = (
        Token.objects.select_related("user")
        .filter(hash=sha256(text), revoked_at=None, user__is_active=True)
        .first()
    )
    if token is None:
        return None
    admission.recognise(token.user_id)
    token.user.narrowing = token.narrowing
    return Actor(token.user, route, str(token.id), f"token {token.name}")
