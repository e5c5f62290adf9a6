"""The demo's actions, and a proposal that waits for review."""

from typing import Any

from approvals import actions, proposals
from approvals.action import Action
from approvals.models import RegisteredAction
from scanbase.actors import Actor
from scans import runs
from scans.models import SavedContract
from scans.work.worker import take_turn


def _definitions(receiver_url: str, smtp_port: int, signing_key: str) -> list[dict[str, Any]]:
    signed = {"kind": "webhook", "secrets": {"signing_key": signing_key}}
    mailbox = {
        "host": "127.0.0.1",
        "port": smtp_port,
        "security": "none",
        "sender": "Billing <billing@example.com>",
    }
    return [
        {
            "name": "suspend_account",
            "description": (
                "Sample action. Suspends an account until it pays. Billing can lift the suspension."
            ),
            "config": {"url": f"{receiver_url}/suspend"},
            "effect": "reversible",
            **signed,
        },
        {
            "name": "close_account",
            "description": "Sample action. Closes an account and deletes its data.",
            "config": {"url": f"{receiver_url}/close"},
            "effect": "irreversible",
            **signed,
        },
        {
            "name": "send_reminder",
            "description": "Sample action. Mails the customer a reminder to pay.",
            "kind": "email",
            "config": mailbox,
            "effect": "irreversible",
            "approvers": 1,
        },
        {
            "name": "mail_owner",
            "description": "Sample action. Mails a team about the invoices that it looks after.",
            "kind": "email",
            "config": mailbox,
            "effect": "irreversible",
            "approvers": 1,
        },
        {
            "name": "open_ticket",
            "description": "Sample action. Opens a ticket, and keeps its key and address.",
            "config": {"url": f"{receiver_url}/tickets", "keep": {"key": "key", "address": "url"}},
            "effect": "reversible",
            **signed,
        },
    ]


def plant(
    admin: Actor, operator: Actor, receiver_url: str, smtp_port: int, signing_key: str
) -> None:
    first_start = not RegisteredAction.objects.exists()
    for action in map(Action.parse, _definitions(receiver_url, smtp_port, signing_key)):
        registered = RegisteredAction.objects.filter(name=action.name).first()
        if registered is None:
            actions.register(admin, action)
        elif (
            registered.current.definition.settings.destinations() != action.settings.destinations()
        ):
            # The sample receiver has had to move to another port.
            actions.edit(admin, registered, action)
    overdue = SavedContract.objects.filter(name="Overdue accounts", listed=True).first()
    if first_start and overdue:
        _propose(operator, overdue)


def _propose(operator: Actor, overdue: SavedContract) -> None:
    run = runs.start(operator, overdue)
    while take_turn():  # The workers have not started yet.
        pass
    run.receipt.refresh_from_db()
    if run.receipt.matched:
        reason = (
            "These accounts are more than 30 days overdue, "
            "and have had two reminders (sample data)."
        )
        payload = {"account": "{id}", "customer": "{values.name}", "owed": "{values.balance}"}
        proposals.propose(
            operator, run.receipt, actions.find(operator, "suspend_account"), reason, payload
        )
