"""Short ways to propose, approve and deliver."""

import json

import pytest
from django.db.models.functions import Now

from approvals import actions, proposals, reviews
from approvals.action import Action
from approvals.delivery.worker import take_turn
from approvals.models import Proposal, Request
from tests.support.scanning import register, start, worked
from tests.support.sources import Reply, Source

SIGNING_KEY = "whsec_c2FtcGxlIHNpZ25pbmcga2V5IGZvciB0ZXN0cw=="
PAYLOAD = {"account": "{id}", "owed": "{values.amount}"}
MAIL = {
    "to": "account{id}@example.com",
    "subject": "About {values.name}",
    "body": "You owe {values.amount}.",
}


def webhook(receiver, config=None, **changes):
    config = {"url": receiver.url + "/hooks/{id}", **(config or {})}
    secrets = {"signing_key": SIGNING_KEY}
    return {
        "name": "notify",
        "kind": "webhook",
        "config": config,
        "secrets": secrets,
        "effect": "reversible",
        **changes,
    }


def email(mailbox, config=None, **changes):
    server = {
        "host": "127.0.0.1",
        "port": mailbox.port,
        "security": "none",
        "sender": "Billing <billing@example.com>",
    }
    return {
        "name": "remind",
        "kind": "email",
        "config": server | (config or {}),
        "effect": "reversible",
        **changes,
    }


def register_action(admin, action):
    return actions.register(admin, Action.parse(action))


def propose(operator, receipt, action, template=PAYLOAD, item_ids=None):
    return proposals.propose(operator, receipt, action, "They are overdue.", template, item_ids)


def now(request):
    return Request.objects.get(pk=request.pk).specific


def approve(reviewer, request, seen=None, **options):
    reviews.approve(reviewer, request, seen or now(request).hash, "Checked.", **options)
    return now(request)


def strike(reviewer, proposal, item_id, **options):
    send = proposal.sends.current().get(item_id=item_id)
    reviews.strike(reviewer, proposal, now(proposal).hash, send.pk, **options)


def states(proposal):
    return dict(proposal.sends.current().values_list("item_id", "state"))


def note(proposal, item_id):
    return proposal.sends.current().get(item_id=item_id).note


def delivered(proposal):
    """Takes the delivery workers' turns in this process, without waiting out their pauses."""
    for _ in range(50):
        Proposal.objects.exclude(next_turn_at=None).update(next_turn_at=Now())
        if not take_turn():
            return states(proposal)
    raise AssertionError("The delivery did not end.")


def arrivals(receiver):
    return sorted((json.loads(call.body) for call in receiver.calls), key=str)


@pytest.fixture
def receiver():
    with Source() as receiver:
        receiver.default = lambda call: Reply(status=204)
        yield receiver


@pytest.fixture
def scan_now(source, admin, operator):
    """Gives receipts whose matches are 8, 9 and 10."""
    register(admin, source.tool())
    return lambda *arguments, **changes: worked(
        start(operator, *arguments, **{"fields": ["name", "amount"], "as_of": None, **changes})
    )


@pytest.fixture
def receipt(scan_now):
    return scan_now()


@pytest.fixture
def action(admin, receiver):
    return register_action(admin, webhook(receiver))


@pytest.fixture
def proposal(operator, receipt, action):
    return propose(operator, receipt, action)
