"""Each rule of the gate, attacked through the services and then straight at the database."""

from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError, transaction
from django.utils import timezone

from approvals import actions, gate, proposals, reviews
from approvals.action import Action
from approvals.models import Decision, Request, Send
from scanbase.actors import Actor, Conflict
from scanledger.accounts.roles import ROLES
from scanloop.errors import Refusal
from tests.support.acting import (
    PAYLOAD,
    approve,
    arrivals,
    delivered,
    now,
    propose,
    register_action,
    states,
    strike,
    webhook,
)
from tests.support.api import Api
from tests.support.servers import past_the_triggers, person
from tests.support.sources import Reply


@pytest.fixture
def grave(admin, operator, receipt, receiver):
    """A proposal that needs two approvers."""
    return propose(
        operator,
        receipt,
        register_action(admin, webhook(receiver, name="close", effect="irreversible")),
    )


@pytest.fixture
def second(site):
    return person("second", "reviewer")


def forge_approval(request, person, route="page", **changes):
    fields = {
        "kind": "approved",
        "person": person,
        "route": route,
        "hash": now(request).hash,
        "comment": "x",
    }
    with transaction.atomic():
        Decision.objects.create(request=request, **fields | changes)


def test_nothing_is_sent_before_the_approval_and_exactly_the_payloads_after(
    proposal, reviewer, receiver
):
    assert (set(delivered(proposal).values()), receiver.calls) == ({"proposed"}, [])
    strike(reviewer, proposal, "9")
    approve(reviewer, proposal)
    assert delivered(proposal) == {"8": "sent", "9": "struck", "10": "sent"}
    assert arrivals(receiver) == [{"account": "10", "owed": "10"}, {"account": "8", "owed": "8"}]
    history = list(
        proposal.decisions.order_by("pk").values_list("kind", "person__username", "comment")
    )
    assert history == [
        ("proposed", "operator", "They are overdue."),
        ("struck", "reviewer", ""),
        ("approved", "reviewer", "Checked."),
    ]


def test_nobody_approves_their_own_proposal_whatever_their_roles(receipt, action):
    everything = person("everything", *ROLES)
    own = propose(everything, receipt, action, item_ids=["8"])
    body = {
        "receipt_id": str(receipt.public_id),
        "action": "notify",
        "reason": "r",
        "payload": PAYLOAD,
        "item_ids": [9],
    }
    by_token = Request.objects.get(pk=Api(everything).post("/proposals", body).json()["id"])
    for request in (own, by_token):
        with pytest.raises(PermissionDenied, match="their own"):
            approve(everything, request)
        with pytest.raises(DatabaseError, match="Cannot approve"):
            forge_approval(request, everything.person)
        with pytest.raises(DatabaseError, match="who proposed"):
            Request.objects.filter(pk=request.pk).update(proposer=receipt.started_by)


def test_only_a_reviewer_approves_and_never_by_token(proposal, admin, auditor, reviewer):
    for actor in (
        admin,
        auditor,
        Actor(reviewer.person, "api", "a token"),
        Actor(reviewer.person, "page", "a token"),
    ):
        with pytest.raises(PermissionDenied):
            approve(actor, proposal)
    with pytest.raises(DatabaseError, match="only_a_signed_in_person_approves"):
        forge_approval(proposal, reviewer.person, route="api")
    api = Api(reviewer)
    assert api.post(f"/proposals/{proposal.pk}/approve").status_code == 404
    api.client.post(
        proposal.get_absolute_url(), {"do": "approve", "seen": proposal.hash, "comment": "x"}
    )
    assert now(proposal).state == "pending"


def test_a_reviewer_cannot_write_a_payload_and_then_approve_it(proposal):
    with pytest.raises(PermissionDenied, match="Only the person who proposed"):
        proposals.edit(
            person("both", "operator", "reviewer"), proposal, "Mine now.", {"other": "{id}"}
        )


def test_an_irreversible_action_needs_two_different_people(grave, reviewer, second):
    approve(reviewer, grave)
    assert approve(reviewer, grave).state == "pending"
    with pytest.raises(DatabaseError, match="one_approval_per_person"):
        forge_approval(grave, reviewer.person)
    with pytest.raises(DatabaseError, match="without its approvers"):
        Request.objects.update(state="approved")
    with pytest.raises(DatabaseError, match="without voiding"):
        Request.objects.update(approvers_needed=1)
    assert approve(second, grave).state == "approved"


@pytest.mark.parametrize("edit", ["payload", "same again", "strike", "strike and restore"])
def test_any_edit_voids_an_approval(grave, operator, reviewer, second, edit):
    seen = approve(reviewer, grave).hash
    if edit.startswith("strike"):
        strike(second, grave, "8")
    else:
        proposals.edit(
            operator, grave, grave.reason, {"other": "{id}"} if edit == "payload" else PAYLOAD
        )
    if edit.endswith("restore"):
        strike(second, grave, "8", undo=True)
    with pytest.raises(Conflict, match="changed since you opened it"):
        approve(second, grave, seen)
    with pytest.raises(DatabaseError, match="Cannot approve"):
        forge_approval(grave, second.person, hash=seen)
    assert approve(second, grave).state == "pending"
    assert approve(reviewer, grave).state == "approved"


def test_a_new_version_of_the_action_voids_approvals_and_a_new_secret_does_not(
    admin, operator, reviewer, receipt, action, receiver
):
    waiting, approved = (propose(operator, receipt, action, item_ids=[item_id]) for item_id in "89")
    approve(reviewer, approved)
    actions.edit(
        admin, action, Action.parse(webhook(receiver, secrets={"signing_key": "whsec_" + "A" * 32}))
    )
    assert (now(waiting).state, states(approved)) == ("pending", {"9": "queued"})
    actions.edit(
        admin, action, Action.parse(webhook(receiver, {"url": receiver.url + "/elsewhere"}))
    )
    assert (now(waiting).state, delivered(approved), receiver.calls) == (
        "returned",
        {"9": "held"},
        [],
    )


def test_the_database_refuses_to_change_a_payload_or_to_send_what_is_not_approved(
    proposal, reviewer
):
    for change in ({"payload": "{}"}, {"state": "queued"}, {"state": "sent"}):
        with pytest.raises(DatabaseError, match="Cannot"):
            Send.objects.update(**change)
    strike(reviewer, proposal, "9")
    approve(reviewer, proposal)
    for state in ("proposed", "queued"):
        with pytest.raises(DatabaseError, match="Cannot"):
            Send.objects.filter(item_id="9").update(state=state)
    for model in (Send, Decision):
        with pytest.raises(DatabaseError, match="Cannot"):
            model.objects.all().delete()


@pytest.mark.rewrites_history
def test_a_payload_that_was_tampered_with_cannot_be_approved(proposal, reviewer):
    with past_the_triggers() as superuser:
        superuser.execute("UPDATE approvals_send SET payload = replace(payload, 'owed', 'paid')")
    with pytest.raises(Conflict, match="not what was proposed"):
        approve(reviewer, proposal)


def test_an_approval_is_used_once(proposal, operator, reviewer, second, receiver):
    approve(reviewer, proposal)
    delivered(proposal)
    approve(reviewer, proposal)
    for again in (
        lambda: approve(second, proposal),
        lambda: proposals.edit(operator, proposal, "Again.", PAYLOAD),
    ):
        with pytest.raises(Conflict, match="already been approved"):
            again()
    for model, state in ((Request, "pending"), (Send, "queued")):
        with pytest.raises(DatabaseError, match="Cannot"):
            model.objects.update(state=state)
    delivered(proposal)
    assert len(receiver.calls) == 3


def test_an_incomplete_scan_must_be_acknowledged(source, scan_now, operator, reviewer, action):
    source.replies["1"] = Reply(status=403)
    proposal = propose(operator, scan_now(), action)
    with pytest.raises(Refusal, match="incomplete"):
        approve(reviewer, proposal)
    assert approve(reviewer, proposal, gaps_acknowledged=True).approvals().get().gaps_acknowledged


@pytest.mark.rewrites_history
def test_an_expired_proposal_cannot_be_approved_even_before_the_sweeper_comes(proposal, reviewer):
    Request.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    with pytest.raises(Conflict, match="expired"):
        approve(reviewer, proposal)
    with pytest.raises(DatabaseError, match="Cannot approve"):
        forge_approval(proposal, reviewer.person)
    gate.expire_overdue()
    assert (now(proposal).state, set(states(proposal).values())) == ("expired", {"dropped"})


def test_a_verdict_needs_a_comment_and_something_to_approve(proposal, reviewer):
    for verdict in (reviews.approve, reviews.reject, reviews.send_back):
        with pytest.raises(Refusal, match=r"^comment: "):
            verdict(reviewer, proposal, proposal.hash, " ")
    for item_id in states(proposal):
        strike(reviewer, proposal, item_id)
    with pytest.raises(Conflict, match="nothing to approve"):
        approve(reviewer, proposal)


def test_sent_back_then_edited_then_rejected(proposal, operator, reviewer, receiver):
    reviews.send_back(reviewer, proposal, proposal.hash, "Leave out 10.")
    with pytest.raises(Conflict, match="sent back"):
        approve(reviewer, proposal)
    edited = proposals.edit(operator, proposal, "Without 10.", PAYLOAD, ["8", "9"])
    reviews.reject(reviewer, proposal, edited.hash, "Not after all.")
    assert (delivered(proposal), receiver.calls) == ({"8": "dropped", "9": "dropped"}, [])
    assert [line.kind for line in proposal.decisions.order_by("pk")] == [
        "proposed",
        "returned",
        "edited",
        "rejected",
    ]
