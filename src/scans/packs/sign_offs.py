"""A reviewer's sign-off of a pack's run. It approves no action, and changes no verdict."""

from django.core.exceptions import PermissionDenied
from django.db import transaction

from receipts import ledger
from receipts.proofs import envelopes, new_salt, sha256
from receipts.proofs.packs import SignOffRecord
from scanbase.actors import Actor, Conflict
from scans.findings.triage import written
from scans.models import PackRun, SignOff
from scans.packs.running import wholly_seen


def why_not(actor: Actor, pack_run: PackRun) -> str | None:
    """For a reviewer who may see all of it."""
    if not pack_run.sealed_at:
        return "It has not ended."
    if pack_run.sign_offs.filter(person=actor.person).exists():
        return "You have signed it off."
    chain = PackRun.objects.filter(pack=pack_run.pack_id, chain_began_at=pack_run.chain_began_at)
    if chain.filter(started_by=actor.person).exists():
        return "It ran in your name, so another reviewer must sign it off."
    return None


@transaction.atomic
def sign_off(actor: Actor, pack_run: PackRun, comment: str) -> SignOff:
    actor.require("approvals.review")
    if actor.route != "page" or actor.token:
        raise PermissionDenied("Only a person who is signed in may do this. No token can.")
    pack_run = PackRun.objects.select_for_update(no_key=True).get(pk=pack_run.pk)
    wholly_seen(actor, pack_run)
    obstacle = why_not(actor, pack_run)
    if obstacle:
        raise Conflict(obstacle)
    made = SignOff.objects.create(
        pack_run=pack_run,
        person=actor.person,
        comment=written(comment, "comment", "Say what you checked. It goes in the report."),
        salt=new_salt(),
    )
    statement_hash = sha256(envelopes.read(pack_run.signature, "Its signature").payload)
    detail = record_of(made).ledger_detail(statement_hash)
    ledger.append(actor, "pack_run.signed_off", pack_run.subject, **detail)
    return made


def record_of(made: SignOff) -> SignOffRecord:
    return SignOffRecord(made.person.username, made.comment, made.salt)
